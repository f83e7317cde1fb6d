"""Adds up one number from each of a job's tasks."""

# The import joins the tasks.
import oneflow as flow

total = flow.ones(1)
flow.comm.all_reduce(total)
print(f"Task {flow.env.get_rank()}: the all-reduce counted {total.item():.0f} tasks")
