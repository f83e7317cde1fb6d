format: 1
summary: JAX, array computing with automatic differentiation and compilation
homepage: https://docs.jax.dev
module: apps/gcc/jax/{label}
overview: >-
  JAX differentiates and compiles Python functions that work on NumPy-like arrays. These modules hold
  the official wheels, for a node's cores or for NVIDIA GPUs.
help: The module puts a Python on your PATH that can import jax. $JAX_DIR is where it is installed.
env:
  JAX_DIR: "{prefix}"
compute: true
imports: jax
# XLA sizes its pools by this.
thread_variables: NPROC
# Only NVSHMEM's plug-ins for each kind of network use these.
optional_libraries: [libfabric.so.*, libmlx5.so.*, libmpi.so.*, liboshmem.so.*, libpmix.so.*, "libuc[ps].so.*"]
example: gradient
multi_node:
  run: python "$JAX_DIR/share/jax/multi_node.py"
  expect: counted {tasks} tasks
checks:
  - name: gradient
    run: python "$JAX_DIR/share/jax/example.py"
    expect: &gradient ["JAX {version}", "[2.0, 4.0, 6.0]"]
    needs_gpu: false
  # Left to choose, JAX falls back on the CPU.
  - name: gradient on the GPU
    run: JAX_PLATFORMS=cuda python "$JAX_DIR/share/jax/example.py"
    expect: *gradient
    when: +cuda
flavours:
  cpu:
    requires: "jax=={version}"
  gpu:
    variant: cuda
    description: Run on NVIDIA GPUs
    requires: "jax[cuda12]=={version}"
    # The kernels of the lock's cuDNN start at 75.
    needs: {gpu: {cuda: "12.9", arch: [75, 80, 90], newer: true}}
builds:
  - {version: "0.10.2", python: "3.12", machines: &both [x86_64, aarch64], needs: {cpu: avx, glibc: "2.27"}}
  - {version: "0.10.2", python: "3.12", flavour: gpu, machines: *both, needs: {cpu: avx, glibc: "2.27"}}
