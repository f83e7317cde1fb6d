-- apps/binapps/python/2.7.15, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-f9de67624fbb.lua.inc", "t", _ENV))()
whatis("Version: 2.7.15")
whatis("Description: The Python interpreter, as built by conda-forge")
help([[
The Python interpreter, as built by conda-forge

Applications load this module for themselves. It holds the standard library and pip.

Examples and job scripts: /opt/apps/docs/apps_python.html
More: https://www.python.org]])
stackyard.module{
  name = "apps/binapps/python/2.7.15",
  id = "b731f114167a",
  slots = {["apps/python"] = "635795119627"},
  changes = {
    {"prepend", "PATH", "/opt/apps/store/conda-python-2.7.15-360d1ed46848/bin"},
  },
}
