-- apps/binapps/python/3.12.13, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-f9de67624fbb.lua.inc", "t", _ENV))()
whatis("Version: 3.12.13")
whatis("Description: The Python interpreter, as built by conda-forge")
help([[
The Python interpreter, as built by conda-forge

Applications load this module for themselves. It holds the standard library and pip.

Examples and job scripts: /opt/apps/docs/apps_python.html
More: https://www.python.org]])
stackyard.module{
  name = "apps/binapps/python/3.12.13",
  id = "803756a9aace",
  slots = {["apps/python"] = "635795119627"},
  changes = {
    {"prepend", "PATH", "/opt/apps/store/conda-python-3.12.13-1d9216155096/bin"},
  },
}
