-- Written by Stackyard.
module_version("apps/tensorflow/2.22.0", "default")
