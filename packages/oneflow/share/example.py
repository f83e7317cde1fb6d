"""Multiplies two matrices. Started as several processes, it also sums their ranks."""

import oneflow as flow

left = flow.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
right = flow.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
print("OneFlow", flow.__version__)
print(flow.matmul(left, right).int().tolist())

if flow.env.get_world_size() > 1:
    total = flow.tensor([flow.env.get_rank() + 1.0])
    flow.comm.all_reduce(total)
    print(f"All-reduce over {flow.env.get_world_size()} processes: {total.item():.0f}")
