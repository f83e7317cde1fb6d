-- apps/gcc/tensorflow/0.10.0-py34-cpu, written by Stackyard. To change it, edit the site file and deploy.
whatis("Version: 0.10.0")
whatis("Description: TensorFlow, a library for numerical computation and machine learning")
help("TensorFlow, a library for numerical computation and machine learning\n\nThe module puts a Python on your PATH that can import tensorflow. It uses as many threads as your job has cores. $TFDIR is where it is installed.\n\napps/gcc/tensorflow/0.10.0-py34-cpu\n  Needs: nothing special\n  Loads: apps/binapps/python/3.4.5, compilers/gcc/system\n\nExamples and job scripts: /opt/apps/docs/apps_tensorflow.html\nMore: https://www.tensorflow.org")

local mode = mode()
-- While Lmod holds little, a load is over before collecting garbage could pay.
local collector = require("_G").collectgarbage
if mode == "load" and collector("count") < 5000 then collector("stop") end
local name = "apps/gcc/tensorflow/0.10.0-py34-cpu"
local undo_variable = "__STACKYARD_UNDO_79b0fe9bd615"
local builds = {
  {
    record = "load=apps/binapps/python/3.4.5=,load=compilers/gcc/system=,set=TFDIR=,mark=__STACKYARD_START_0f20e3090adf=/opt/apps/store/launch-2f351bb1b011,prepend=PATH=/opt/apps/store/tensorflow-0.10.0-py34-cpu-3d806c0bfd4c/bin,mark=__STACKYARD_SLOT_0f20e3090adf=apps/gcc/tensorflow/0.10.0-py34-cpu,mark=__STACKYARD_SLOT_4b7f63a354bd=apps/gcc/tensorflow/0.10.0-py34-cpu",
    changes = {
      {"load", "apps/binapps/python/3.4.5", ""},
      {"load", "compilers/gcc/system", ""},
      {"set", "TFDIR", "/opt/apps/store/tensorflow-0.10.0-py34-cpu-3d806c0bfd4c"},
      {"mark", "__STACKYARD_START_0f20e3090adf", "/opt/apps/store/launch-2f351bb1b011"},
      {"prepend", "PATH", "/opt/apps/store/tensorflow-0.10.0-py34-cpu-3d806c0bfd4c/bin"},
      {"mark", "__STACKYARD_SLOT_0f20e3090adf", "apps/gcc/tensorflow/0.10.0-py34-cpu"},
      {"mark", "__STACKYARD_SLOT_4b7f63a354bd", "apps/gcc/tensorflow/0.10.0-py34-cpu"},
    },
  },
}

-- Lmod keeps an earlier value in base64, and damages it by tidying its slashes as a path.
-- Encoded byte by byte, the value has no slash that could be tidied away.
local function push(variable, value)
  local earlier, stack = os.getenv(variable), "__LMOD_STACK_" .. variable
  if mode == "load" and earlier and not os.getenv(stack) then
    posix.setenv(stack, (earlier:gsub(".", require("base64").encode64)), true)
  end
  pushenv(variable, value)
end

-- An empty entry makes man search the system's pages. Lmod does not count who wants it, and would
-- unload the user's own too, so only the first of our modules adds it and the last removes it.
local function append(variable, value)
  if value == "" then
    local register, earlier = "__STACKYARD_EMPTY_" .. variable, os.getenv(variable) or ""
    local holders = os.getenv(register)
    local has_one = earlier ~= "" and (":" .. earlier .. ":"):find("::", 1, true)
    if not holders and (has_one or mode == "unload") then return end
    prepend_path(register, name)
    if holders and holders ~= name then return end
  end
  append_path(variable, value)
end

-- While unloading, Lmod reverses each of these.
local actions = {
  set = push, prepend = prepend_path, append = append, mark = setenv,
  load = function(other) depends_on(other) end,
}

-- This file may have changed since the load, so follow the record that the load left.
local record = os.getenv(undo_variable)
if record and mode == "dependencyCk" then
  if record:sub(1, 5) == "load=" then
    for other in record:gmatch("load=([^=]*)=,") do depends_on(other) end
  end
  return
elseif record and mode == "unload" then
  for action, subject, value in record:gmatch("(%a+)=([^=]*)=([^,]*)") do
    value = value:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
    actions[action](subject, value)
  end
  setenv(undo_variable, record)
  return
end

local build = builds[#builds]

if mode == "load" then
  if build.deprecated then LmodMessage(name .. " is deprecated: " .. build.deprecated) end
  for _, slot in ipairs({"__STACKYARD_SLOT_0f20e3090adf", "__STACKYARD_SLOT_4b7f63a354bd"}) do
    local holder = os.getenv(slot)
    if holder and holder ~= name and isloaded(holder) then
      LmodMessage("Replacing " .. holder .. " with " .. name)
      unload(holder)
    end
  end
end

for _, change in ipairs(build.changes) do actions[change[1]](change[2], change[3]) end
if mode == "load" then setenv(undo_variable, build.record) end
