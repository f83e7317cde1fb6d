-- Written by Stackyard.
module_version("libs/cuda/9.0.176", "default")
