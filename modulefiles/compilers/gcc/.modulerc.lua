-- Written by Stackyard.
module_version("compilers/gcc/system", "default")
