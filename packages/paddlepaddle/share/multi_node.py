"""Adds up one number from each of a job's tasks."""

import paddle

# This joins the tasks.
paddle.distributed.init_parallel_env()
total = paddle.ones([1])
paddle.distributed.all_reduce(total)
print(f"Task {paddle.distributed.get_rank()}: the all-reduce counted {float(total):.0f} tasks")
