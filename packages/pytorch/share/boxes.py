"""Drops a box that overlaps a better one. This fails if torchvision was built for another torch."""

import torch
from torchvision.ops import nms

boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]])
scores = torch.tensor([0.9, 0.8, 0.7])
print("Kept:", nms(boxes, scores, iou_threshold=0.5).tolist())
