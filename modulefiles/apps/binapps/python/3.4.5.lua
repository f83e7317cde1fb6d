-- apps/binapps/python/3.4.5, written by Stackyard. To change it, edit the site file and deploy.
local stackyard = assert(loadfile(dirname(myFileName()) .. "/../../../.stackyard/runtime-f9de67624fbb.lua.inc", "t", _ENV))()
whatis("Version: 3.4.5")
whatis("Description: The Python interpreter, as built by conda-forge")
help([[
The Python interpreter, as built by conda-forge

Applications load this module for themselves. It holds the standard library and pip.

Examples and job scripts: /opt/apps/docs/apps_python.html
More: https://www.python.org]])
stackyard.module{
  name = "apps/binapps/python/3.4.5",
  id = "9c80edcb6549",
  slots = {["apps/python"] = "635795119627"},
  changes = {
    {"prepend", "PATH", "/opt/apps/store/conda-python-3.4.5-e259d95d4b0d/bin"},
  },
}
