-- apps/tensorflow/2.22.0, written by Stackyard. To change it, edit the site file and deploy.
whatis("Version: 2.22.0")
whatis("Description: TensorFlow, a library for numerical computation and machine learning")
help("TensorFlow, a library for numerical computation and machine learning\n\nThe module puts a Python on your PATH that can import tensorflow. It uses as many threads as your job has cores. $TFDIR is where it is installed.\n\nThis name gives the first of these builds that the node can run.\napps/gcc/tensorflow/2.22.0-py312-gpu\n  Needs: a CPU with avx; glibc 2.27; an NVIDIA GPU of architecture 75, 80, 89, 90 or newer; a driver for CUDA 12.9\n  No node type of this cluster can run it.\n  Loads: apps/binapps/python/3.12.13, compilers/gcc/system\napps/gcc/tensorflow/2.22.0-py312-cpu\n  Needs: a CPU with avx; glibc 2.27\n  Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell\n  Loads: apps/binapps/python/3.12.13, compilers/gcc/system\n\nExamples and job scripts: /opt/apps/docs/apps_tensorflow.html\nMore: https://www.tensorflow.org")

local mode = mode()
-- While Lmod holds little, a load is over before collecting garbage could pay.
local collector = require("_G").collectgarbage
if mode == "load" and collector("count") < 5000 then collector("stop") end
local name = "apps/tensorflow/2.22.0"
local undo_variable = "__STACKYARD_UNDO_b238eaeb3bfa"
local builds = {
  {
    cpu = {"avx"},
    glibc = {minor = 27, refusal = "it needs glibc 2.27, and this node has 2."},
    gpu = {
      oldest = 525,
      matching = 575,
      driver_refusal = "CUDA 12.9 needs NVIDIA driver 525, and this node has ",
      driver_warning = "some features of CUDA 12.9 need NVIDIA driver 575, and this node has ",
      model_refusal = "it is built for GPU architecture 75, 80, 89, 90, and this node has ",
      models = {
        {"Tesla K20", false}, {" Blackwell ", true}, {" Ada ", true}, {"Quadro RTX", true},
        {"RTX A", true}, {"RTX 50", true}, {"RTX 40", true}, {"RTX 30", true},
        {"RTX 20", true}, {"GTX 10", false}, {"Tesla K40", false}, {"Tesla K80", false},
        {"P100-", false}, {"V100", false}, {" T4 ", true}, {" A100", true},
        {" A30 ", true}, {" A10 ", true}, {" A40 ", true}, {" L4 ", true},
        {" L40", true}, {"H100", true}, {"H200", true}, {"B200", true},
      },
    },
    advice = "No node type of this cluster can run it.",
    record = "load=apps/binapps/python/3.12.13=,load=compilers/gcc/system=,set=TFDIR=,mark=__STACKYARD_START_0f20e3090adf=/opt/apps/store/launch-e1e68949bd26,prepend=PATH=/opt/apps/store/tensorflow-2.22.0-py312-gpu-e5ae4c9b1064/bin,mark=__STACKYARD_SLOT_0f20e3090adf=apps/tensorflow/2.22.0,mark=__STACKYARD_SLOT_4b7f63a354bd=apps/tensorflow/2.22.0",
    changes = {
      {"load", "apps/binapps/python/3.12.13", ""},
      {"load", "compilers/gcc/system", ""},
      {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-gpu-e5ae4c9b1064"},
      {"mark", "__STACKYARD_START_0f20e3090adf", "/opt/apps/store/launch-e1e68949bd26"},
      {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-gpu-e5ae4c9b1064/bin"},
      {"mark", "__STACKYARD_SLOT_0f20e3090adf", "apps/tensorflow/2.22.0"},
      {"mark", "__STACKYARD_SLOT_4b7f63a354bd", "apps/tensorflow/2.22.0"},
    },
  },
  {
    cpu = {"avx"},
    glibc = {minor = 27, refusal = "it needs glibc 2.27, and this node has 2."},
    advice = "Ask the scheduler for a suitable node with: -l sandybridge  or  -l ivybridge  or  -l haswell  or  -l broadwell",
    record = "load=apps/binapps/python/3.12.13=,load=compilers/gcc/system=,set=TFDIR=,mark=__STACKYARD_START_0f20e3090adf=/opt/apps/store/launch-950df6f1b272,prepend=PATH=/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef/bin,mark=__STACKYARD_SLOT_0f20e3090adf=apps/tensorflow/2.22.0,mark=__STACKYARD_SLOT_4b7f63a354bd=apps/tensorflow/2.22.0",
    changes = {
      {"load", "apps/binapps/python/3.12.13", ""},
      {"load", "compilers/gcc/system", ""},
      {"set", "TFDIR", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef"},
      {"mark", "__STACKYARD_START_0f20e3090adf", "/opt/apps/store/launch-950df6f1b272"},
      {"prepend", "PATH", "/opt/apps/store/tensorflow-2.22.0-py312-cpu-9e01f3f23aef/bin"},
      {"mark", "__STACKYARD_SLOT_0f20e3090adf", "apps/tensorflow/2.22.0"},
      {"mark", "__STACKYARD_SLOT_4b7f63a354bd", "apps/tensorflow/2.22.0"},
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
  if needs.gpu then
    local driver = tonumber(read("/proc/driver/nvidia/version"):match(" (%d+)%.%d") or "")
    local cards, model, fits = "/proc/driver/nvidia/gpus/", nil, false
    if isDir(cards) then
      for card in lfs.dir(cards) do
        local found = read(cards .. card .. "/information"):match("^Model:%s*([^\n]*)")
        local verdict = found
        for _, known in ipairs(found and needs.gpu.models or {}) do
          if (" " .. found .. " "):find(known[1], 1, true) then verdict = known[2] break end
        end
        model, fits = found or model, fits or verdict
      end
    end
    if not (driver and model) then
      table.insert(problems, "there is no NVIDIA GPU with a driver")
    elseif driver < needs.gpu.oldest then
      table.insert(problems, needs.gpu.driver_refusal .. driver)
    elseif not fits then
      table.insert(problems, needs.gpu.model_refusal .. model)
    elseif driver < needs.gpu.matching then
      warning = needs.gpu.driver_warning .. driver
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
