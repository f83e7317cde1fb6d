format: 1
summary: OneFlow, a deep-learning framework for one node or many
homepage: https://oneflow.org
module: apps/gcc/oneflow/{label}
overview: >-
  OneFlow trains neural networks through an interface like PyTorch's, and spreads tensors over
  processes and nodes. These modules hold the official wheels, which run on CPUs and use an NVIDIA
  GPU where there is one. They add oneflow.config, which these releases had lost.
help: |
  The module puts a Python on your PATH that can import oneflow. Machines, devices and threads
  follow your job. To see which oneflow.config functions this release can honour:
    python -c 'import oneflow; print(oneflow.config.describe())'
env:
  ONEFLOW_DIR: "{prefix}"
compute: true
imports: oneflow
thread_variables: ONEFLOW_CONFIG_COMPUTE_THREAD_POOL_SIZE
example: matrix product
checks:
  - name: matrix product
    run: python "$ONEFLOW_DIR/share/oneflow/example.py"
    expect: ["OneFlow {version}", "[[22, 28], [49, 64]]"]
multi_node:
  run: python "$ONEFLOW_DIR/share/oneflow/multi_node.py"
  expect: counted {tasks} tasks

flavours:
  cpu:
    # The wheels were compiled against NumPy 1.
    requires: ["oneflow=={version}", numpy<2]

builds:
  # It links to cuDNN 8 without declaring it.
  - {version: "0.9.0", python: "3.10", requires: ["oneflow=={version}", numpy<2, nvidia-cudnn-cu11==8.5.0.96]}
  # It uses numpy.bool, which NumPy 1.24 removed.
  - {version: "0.8.0", python: "3.10", requires: ["oneflow=={version}", numpy<1.24]}
