-- Written by Stackyard.
module_version("apps/gcc/tensorflow/2.22.0-py312-cpu", "default")
