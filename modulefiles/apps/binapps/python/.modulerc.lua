-- Written by Stackyard.
module_version("apps/binapps/python/3.12.13", "default")
