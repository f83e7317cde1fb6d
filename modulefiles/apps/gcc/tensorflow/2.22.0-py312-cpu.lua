-- apps/gcc/tensorflow/2.22.0-py312-cpu, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-1152464b570d.lua.inc", "t", _ENV))()
whatis("Version: 2.22.0")
whatis("Description: TensorFlow, a library for numerical computation and machine learning")
help([[
TensorFlow, a library for numerical computation and machine learning

The module puts a Python on your PATH that can import tensorflow. It uses as many threads as your job has cores. $TFDIR is where it is installed.

apps/gcc/tensorflow/2.22.0-py312-cpu
  Needs: a CPU with avx; glibc 2.27
  Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell
  Loads: apps/binapps/python/3.12.13, compilers/gcc/system

Examples and job scripts: /opt/apps/docs/apps_tensorflow.html
More: https://www.tensorflow.org]])
stackyard.module{
  name = "apps/gcc/tensorflow/2.22.0-py312-cpu",
  id = "a0ee39051a97",
  slots = {["apps/tensorflow"] = "0f20e3090adf", python = "4b7f63a354bd"},
  needs = {
    {probe = "cpu", flags = {"avx"}},
    {probe = "glibc", minor = 27},
  },
  advice = "Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell",
  changes = {
    {"load", "apps/binapps/python/3.12.13"},
    {"load", "compilers/gcc/system"},
    {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef"},
    {"mark", "__STACKYARD_START_apps__tensorflow", "/opt/apps/store/launch-707d5a7d5f98"},
    {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef/bin"},
  },
}
