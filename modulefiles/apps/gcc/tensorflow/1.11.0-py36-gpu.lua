-- apps/gcc/tensorflow/1.11.0-py36-gpu, written by Stackyard. To change it, edit the site file and deploy.
whatis("Version: 1.11.0")
whatis("Description: TensorFlow, a library for numerical computation and machine learning")
help("TensorFlow, a library for numerical computation and machine learning\n\nThe module puts a Python on your PATH that can import tensorflow. It uses as many threads as your job has cores. $TFDIR is where it is installed.\n\napps/gcc/tensorflow/1.11.0-py36-gpu\n  Needs: a CPU with avx; an NVIDIA GPU of architecture 30, 35, 52, 60, 70; a driver for CUDA 9.0\n  Ask the scheduler for a suitable node with: -l nvidia_k20\n  Loads: apps/binapps/python/3.6.15, libs/cuda/9.0.176, libs/cudnn/7.3.0, compilers/gcc/system\n\nExamples and job scripts: /opt/apps/docs/apps_tensorflow.html\nMore: https://www.tensorflow.org")

local mode = mode()
-- While Lmod holds little, a load is over before collecting garbage could pay.
local collector = require("_G").collectgarbage
if mode == "load" and collector("count") < 5000 then collector("stop") end
local name = "apps/gcc/tensorflow/1.11.0-py36-gpu"
local undo_variable = "__STACKYARD_UNDO_77e0e19cd4e4"
local builds = {
  {
    cpu = {"avx"},
    gpu = {
      oldest = 384,
      matching = 384,
      driver_refusal = "CUDA 9.0 needs NVIDIA driver 384, and this node has ",
      driver_warning = "some features of CUDA 9.0 need NVIDIA driver 384, and this node has ",
      model_refusal = "it is built for GPU architecture 30, 35, 52, 60, 70, and this node has ",
      models = {
        {"Tesla K20", true}, {" Blackwell ", false}, {" Ada ", false}, {"Quadro RTX", true},
        {"RTX A", false}, {"RTX 50", false}, {"RTX 40", false}, {"RTX 30", false},
        {"RTX 20", true}, {"GTX 10", true}, {"Tesla K40", true}, {"Tesla K80", true},
        {"P100-", true}, {"V100", true}, {" T4 ", true}, {" A100", false},
        {" A30 ", false}, {" A10 ", false}, {" A40 ", false}, {" L4 ", false},
        {" L40", false}, {"H100", false}, {"H200", false}, {"B200", false},
      },
    },
    advice = "Ask the scheduler for a suitable node with: -l nvidia_k20",
    record = "load=apps/binapps/python/3.6.15=,load=libs/cuda/9.0.176=,load=libs/cudnn/7.3.0=,load=compilers/gcc/system=,set=TFDIR=,mark=__STACKYARD_START_0f20e3090adf=/opt/apps/store/launch-a70ca0b089c8,prepend=PATH=/opt/apps/store/tensorflow-1.11.0-py36-gpu-91cf1592f75e/bin,mark=__STACKYARD_SLOT_0f20e3090adf=apps/gcc/tensorflow/1.11.0-py36-gpu,mark=__STACKYARD_SLOT_4b7f63a354bd=apps/gcc/tensorflow/1.11.0-py36-gpu",
    changes = {
      {"load", "apps/binapps/python/3.6.15", ""},
      {"load", "libs/cuda/9.0.176", ""},
      {"load", "libs/cudnn/7.3.0", ""},
      {"load", "compilers/gcc/system", ""},
      {"set", "TFDIR", "/opt/apps/store/tensorflow-1.11.0-py36-gpu-91cf1592f75e"},
      {"mark", "__STACKYARD_START_0f20e3090adf", "/opt/apps/store/launch-a70ca0b089c8"},
      {"prepend", "PATH", "/opt/apps/store/tensorflow-1.11.0-py36-gpu-91cf1592f75e/bin"},
      {"mark", "__STACKYARD_SLOT_0f20e3090adf", "apps/gcc/tensorflow/1.11.0-py36-gpu"},
      {"mark", "__STACKYARD_SLOT_4b7f63a354bd", "apps/gcc/tensorflow/1.11.0-py36-gpu"},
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
