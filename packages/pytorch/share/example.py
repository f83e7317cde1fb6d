"""Trains a model to fit a straight line. Give a device, such as cuda, to train there."""

import sys

import torch

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
x = torch.linspace(-1, 1, 64, device=device).unsqueeze(1)
y = 2 * x + 1

model = torch.nn.Linear(1, 1).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
for _ in range(200):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), y).backward()
    optimizer.step()

print("PyTorch", torch.__version__)
print("Threads:", torch.get_num_threads())
print(f"y = {model.weight.item():.1f} x + {model.bias.item():.1f}")
