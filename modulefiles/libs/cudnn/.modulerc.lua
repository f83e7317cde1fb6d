-- Written by Stackyard.
module_version("libs/cudnn/7.3.0", "default")
