-- apps/gcc/tensorflow/2.22.0-py312-cpu, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-84bc482be82f.lua.inc", "t", _ENV))()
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
stackyard.packages(table.concat{
  "absl-py/2.5.1, astunparse/1.6.3, certifi/2026.10.19.post1, charset-normalizer/3.5.3, ",
  "flatbuffers/26.12.11, gast/0.7.0, google-pasta/0.2.0, grpcio/1.86.1, h5py/3.14.0, idna/3.22, ",
  "keras/3.16.0, libclang/18.1.1, markdown-it-py/4.4.0, mdurl/0.1.2, ml-dtypes/0.7.0, namex/0.1.0, ",
  "numpy/2.5.5, opt-einsum/3.4.0, optree/0.20.0, packaging/26.4, protobuf/7.37.1, pygments/2.21.1, ",
  "requests/2.34.2, rich/15.0.0, six/1.17.0, termcolor/3.4.0, typing-extensions/4.16.0, ",
  "urllib3/2.8.1, wheel/0.48.0, wrapt/2.5.2",
})
stackyard.module{
  name = "apps/gcc/tensorflow/2.22.0-py312-cpu",
  id = "a0ee39051a97",
  slots = {["apps/tensorflow"] = "0f20e3090adf", python = "4b7f63a354bd"},
  python = "3.12",
  needs = {
    {probe = "cpu", flags = {"avx"}},
    {probe = "glibc", minor = 27},
  },
  advice = "Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell",
  changes = {
    {"load", "apps/binapps/python/3.12.13"},
    {"load", "compilers/gcc/system"},
    {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-ed551f8abe2f"},
    {"mark", "__STACKYARD_START_apps__tensorflow", "/opt/apps/store/launch-e69f373380e8"},
    {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-ed551f8abe2f/bin"},
  },
}
