format: 1
summary: FINN, a compiler from quantised neural networks to FPGA designs
homepage: https://github.com/eki-project/finn-plus
module: apps/gcc/finn/{label}
overview: >-
  FINN turns a quantised network in an ONNX file into a dataflow design for a Xilinx FPGA. This is
  FINN+, the fork from Paderborn. Estimates need no Xilinx tools; synthesis and the driver run as jobs.
help: |
  Make a project folder with a build.py, and estimate it without Vivado:
    finn-project create model.onnx
    finn-project estimate model
  Download the HLS libraries, once:
    finn-project fetch
  Submit the synthesis (--from STEP resumes), and then the driver:
    finn-project build model
    finn-project run model
env:
  FINN_DIR: "{prefix}"
imports: finn
thread_variables: NUM_DEFAULT_WORKERS
commands: {finn-project: finn_project}
submits_jobs: true
example: estimates for a tiny model
checks:
  - name: estimates for a tiny model
    run: |-
      python "$FINN_DIR/share/finn/example.py" tiny.onnx
      finn-project create tiny.onnx
      finn-project estimate tiny
    expect: [MVAU, cycles, LUTs]

# The index has only the CUDA build of torch, which is several gigabytes that FINN never uses.
conda: "pytorch 2.9.1.* cpu_generic*"
excludes: torch
# Only tkinter uses it.
optional_libraries: libX11.so.6
flavours:
  cpu:
    # FINN imports psutil without declaring it.
    requires: ["finn-plus=={version}", psutil]

builds:
  - {version: "1.6.1", python: "3.11", needs: {glibc: "2.28"}}
