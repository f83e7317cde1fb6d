-- apps/gcc/tensorflow/2.22.0-py312-gpu, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-84bc482be82f.lua.inc", "t", _ENV))()
whatis("Version: 2.22.0")
whatis("Description: TensorFlow, a library for numerical computation and machine learning")
help([[
TensorFlow, a library for numerical computation and machine learning

The module puts a Python on your PATH that can import tensorflow. It uses as many threads as your job has cores. $TFDIR is where it is installed.

apps/gcc/tensorflow/2.22.0-py312-gpu
  Needs: a CPU with avx; glibc 2.27; an NVIDIA GPU of architecture 75, 80, 89, 90 or newer; a driver for CUDA 12.9
  No node type of this cluster can run it.
  Loads: apps/binapps/python/3.12.13, compilers/gcc/system

Examples and job scripts: /opt/apps/docs/apps_tensorflow.html
More: https://www.tensorflow.org]])
stackyard.packages(table.concat{
  "absl-py/2.5.1, astunparse/1.6.3, certifi/2026.10.19.post1, charset-normalizer/3.5.3, ",
  "flatbuffers/26.12.11, gast/0.7.0, google-pasta/0.2.0, grpcio/1.86.1, h5py/3.14.0, idna/3.22, ",
  "keras/3.16.0, libclang/18.1.1, markdown-it-py/4.4.0, mdurl/0.1.2, ml-dtypes/0.7.0, namex/0.1.0, ",
  "numpy/2.5.5, nvidia-cublas-cu12/12.9.3.13, nvidia-cuda-cccl-cu12/12.9.27, ",
  "nvidia-cuda-cupti-cu12/12.9.79, nvidia-cuda-nvcc-cu12/12.9.86, nvidia-cuda-nvrtc-cu12/12.9.86, ",
  "nvidia-cuda-runtime-cu12/12.9.79, nvidia-cudnn-cu12/9.29.0.40, nvidia-cufft-cu12/11.4.1.4, ",
  "nvidia-curand-cu12/10.3.10.19, nvidia-cusolver-cu12/11.7.5.82, nvidia-cusparse-cu12/12.5.10.65, ",
  "nvidia-nccl-cu12/2.32.7, nvidia-nvjitlink-cu12/12.9.86, nvidia-nvshmem-cu12/3.9.1, ",
  "opt-einsum/3.4.0, optree/0.20.0, packaging/26.4, protobuf/7.37.1, pygments/2.21.1, ",
  "requests/2.34.2, rich/15.0.0, six/1.17.0, termcolor/3.4.0, typing-extensions/4.16.0, ",
  "urllib3/2.8.1, wheel/0.48.0, wrapt/2.5.2",
})
stackyard.module{
  name = "apps/gcc/tensorflow/2.22.0-py312-gpu",
  id = "0f811506bd50",
  slots = {["apps/tensorflow"] = "0f20e3090adf", python = "4b7f63a354bd"},
  python = "3.12",
  needs = {
    {probe = "cpu", flags = {"avx"}},
    {probe = "glibc", minor = 27},
    {probe = "gpu", cuda = "12.9", oldest_driver = 525, full_driver = 575, built_for = "75, 80, 89, 90", runs_on = {75, 80, 86, 89, 90, 100, 120}},
  },
  advice = "No node type of this cluster can run it.",
  changes = {
    {"load", "apps/binapps/python/3.12.13"},
    {"load", "compilers/gcc/system"},
    {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-gpu-3409e01ddf0f"},
    {"mark", "__STACKYARD_START_apps__tensorflow", "/opt/apps/store/launch-3b27868a72ff"},
    {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-gpu-3409e01ddf0f/bin"},
  },
}
