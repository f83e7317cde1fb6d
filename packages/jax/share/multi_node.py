"""Adds up one number from each of a job's tasks."""

import jax

# This joins the tasks, and has to come before any other use of JAX.
jax.distributed.initialize()
ones = jax.numpy.ones(jax.local_device_count()) / jax.local_device_count()
total = jax.pmap(lambda part: jax.lax.psum(part, "tasks"), axis_name="tasks")(ones)
count = total.addressable_data(0).item()
print(f"Task {jax.process_index()}: the all-reduce counted {count:.0f} tasks")
