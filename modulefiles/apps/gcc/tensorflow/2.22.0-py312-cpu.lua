-- apps/gcc/tensorflow/2.22.0-py312-cpu, written by Stackyard. To change it, edit the site file and deploy.
whatis("Version: 2.22.0")
whatis("Description: TensorFlow, a library for numerical computation and machine learning")
help("TensorFlow, a library for numerical computation and machine learning\n\nThe module puts a Python on your PATH that can import tensorflow. It uses as many threads as your job has cores. $TFDIR is where it is installed.\n\napps/gcc/tensorflow/2.22.0-py312-cpu\n  Needs: a CPU with avx; glibc 2.27\n  Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell\n  Loads: apps/binapps/python/3.12.13, compilers/gcc/system\n\nExamples and job scripts: /opt/apps/docs/apps_tensorflow.html\nMore: https://www.tensorflow.org")

local mode = mode()
-- While Lmod holds little, a load is over before collecting garbage could pay.
local collector = require("_G").collectgarbage
if mode == "load" and collector("count") < 5000 then collector("stop") end
local name = "apps/gcc/tensorflow/2.22.0-py312-cpu"
local undo_variable = "__STACKYARD_UNDO_a0ee39051a97"
local builds = {
  {
    cpu = {"avx"},
    glibc = {minor = 27, refusal = "it needs glibc 2.27, and this node has 2."},
    advice = "Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell",
    record = "load=apps/binapps/python/3.12.13=,load=compilers/gcc/system=,set=TFDIR=,mark=__STACKYARD_START_0f20e3090adf=/opt/apps/store/launch-950df6f1b272,prepend=PATH=/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef/bin,mark=__STACKYARD_SLOT_0f20e3090adf=apps/gcc/tensorflow/2.22.0-py312-cpu,mark=__STACKYARD_SLOT_4b7f63a354bd=apps/gcc/tensorflow/2.22.0-py312-cpu",
    changes = {
      {"load", "apps/binapps/python/3.12.13", ""},
      {"load", "compilers/gcc/system", ""},
      {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef"},
      {"mark", "__STACKYARD_START_0f20e3090adf", "/opt/apps/store/launch-950df6f1b272"},
      {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef/bin"},
      {"mark", "__STACKYARD_SLOT_0f20e3090adf", "apps/gcc/tensorflow/2.22.0-py312-cpu"},
      {"mark", "__STACKYARD_SLOT_4b7f63a354bd", "apps/gcc/tensorflow/2.22.0-py312-cpu"},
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

local function read(path, size)
  local file = io.open(path, "rb")
  local text = file and file:read(size or "*a")
  if file then file:close() end
  return text or ""
end

-- What keeps a build off this node, and what merely deserves a warning.
local function examine(needs)
  local problems, missing, warning = {}, {}, nil
  local cpuinfo = "\n" .. read("/proc/cpuinfo", 8192)
  local flags = cpuinfo:match("\nflags%s*:([^\n]*)") or cpuinfo:match("\nFeatures%s*:([^\n]*)")
  flags = (flags or "") .. " "
  for _, flag in ipairs(needs.cpu) do
    if not flags:find(" " .. flag .. " ", 1, true) then table.insert(missing, flag) end
  end
  if #missing > 0 then table.insert(problems, "the CPU lacks " .. table.concat(missing, ", ")) end
  if needs.glibc then
    local path = read("/proc/self/maps"):match(" (/%S*/libc[.-][%d.]*so[%d.]*)\n") or ""
    local minor = path:match("libc%-2%.(%d+)")
    if not minor then
      -- The releases of its symbols are near its start, which spares reading 2 MB.
      local has_release = read(path, 262144):find("GLIBC_2." .. needs.glibc.minor .. "\0", 1, true)
      local libc = has_release and "" or read(path)
      local _, last = libc:find("release version 2.", 1, true)
      minor = last and libc:match("^%d+", last + 1)
    end
    if minor and tonumber(minor) < needs.glibc.minor then
      table.insert(problems, needs.glibc.refusal .. minor)
    end
  end
  return table.concat(problems, "; "), warning
end

local problems, warning
if mode == "load" or mode == "show" then
  for _, candidate in ipairs(builds) do
    build, problems, warning = candidate, examine(candidate)
    if problems == "" then break end
  end
end
if mode == "load" and os.getenv("STACKYARD_IGNORE_GUARDS") ~= "1" then
  if warning then LmodMessage("Warning from " .. name .. ": " .. warning) end
  if problems ~= "" then
    local host, on_login_node = read("/proc/sys/kernel/hostname"):match("%S*"), false
    for _, pattern in ipairs({"^login.*$"}) do
      on_login_node = on_login_node or host:match(pattern) or host:match("[^.]*"):match(pattern)
    end
    -- People load on a login node and carry the environment into a job.
    local report = on_login_node and LmodMessage or LmodError
    local verdict = on_login_node and " is loaded for jobs, but cannot run on " or " cannot run on "
    report(name .. verdict .. host .. ": " .. problems .. ".\n" .. build.advice)
  end
end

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
