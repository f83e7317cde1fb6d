"""Shows that the Keras interface and the library behind it load. It needs no GPU."""

import flexflow.keras
from flexflow.core.flexflowlib import flexflow_library
from legion_cffi import ffi

ffi.dlopen(flexflow_library.get_shared_library())
print("imported", flexflow.keras.__name__)
