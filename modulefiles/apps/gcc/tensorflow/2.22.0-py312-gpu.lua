-- apps/gcc/tensorflow/2.22.0-py312-gpu, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-1152464b570d.lua.inc", "t", _ENV))()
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
stackyard.module{
  name = "apps/gcc/tensorflow/2.22.0-py312-gpu",
  id = "0f811506bd50",
  slots = {["apps/tensorflow"] = "0f20e3090adf", python = "4b7f63a354bd"},
  needs = {
    {probe = "cpu", flags = {"avx"}},
    {probe = "glibc", minor = 27},
    {probe = "gpu", cuda = "12.9", oldest_driver = 525, full_driver = 575, built_for = "75, 80, 89, 90", runs_on = {75, 80, 86, 89, 90, 100, 120}},
  },
  advice = "No node type of this cluster can run it.",
  changes = {
    {"load", "apps/binapps/python/3.12.13"},
    {"load", "compilers/gcc/system"},
    {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-gpu-e5ae4c9b1064"},
    {"mark", "__STACKYARD_START_apps__tensorflow", "/opt/apps/store/launch-0596e6f4debd"},
    {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-gpu-e5ae4c9b1064/bin"},
  },
}
