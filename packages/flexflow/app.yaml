format: 1
summary: FlexFlow, a deep-learning framework that searches for fast ways to train in parallel
homepage: https://flexflow.ai
module: apps/{compiler}/flexflow/{version}-sm{cuda_arch}
overview: >-
  FlexFlow trains neural networks on one or many NVIDIA GPUs, and searches for a fast way to divide
  the work between them. Models are written in C++, or in Python through a Keras-like interface.
help: |
  Build a C++ model into your current folder:
    ffcompile.sh examples/cpp/InceptionV3
  Run a Python model on a GPU node:
    flexflow_python $FF_HOME/share/flexflow/example.py -ll:py 1 -ll:gpu 1 -ll:fsize 2048 -ll:zsize 2048
# The CUDA release and the architecture come from the spec.
needs: {gpu: true}
compute: true
mpi: network=ucx
guarded_programs: flexflow_python
example: training on the GPU
checks:
  - name: Keras interface
    run: flexflow_python "$FF_HOME/share/flexflow/import_keras.py"
    expect: imported flexflow.keras
    when: +python
    needs_gpu: false
  - name: C++ model links
    run: ffcompile.sh examples/cpp/InceptionV3
    expect: Built ./InceptionV3
    needs_gpu: false
  - name: training on the GPU
    run: >-
      flexflow_python "$FF_HOME/share/flexflow/example.py"
      -ll:py 1 -ll:gpu 1 -ll:fsize 2048 -ll:zsize 2048
    expect: training finished
    when: +python
  - name: substitution tool
    run: substitution_tool "$FF_HOME/substitutions/graph_subst_3_v2.pb" rules.json && grep -c srcOp rules.json
    when: +protobuf
    needs_gpu: false
