-- What every modulefile of this tree does with its facts. Written by Stackyard.
-- The file is named by its content, so a modulefile always meets the code that it was written for.
local site = {
  login_nodes = {"^login.*$"},
  usage_log = "",
  month_seconds = 2629746,
  gpu_models = {
    {"Tesla K20", 35}, {" Blackwell ", 120}, {" Ada ", 89}, {"Quadro RTX", 75}, {"RTX A", 86},
    {"RTX 50", 120}, {"RTX 40", 89}, {"RTX 30", 86}, {"RTX 20", 75}, {"GTX 10", 61}, {"Tesla K40", 35},
    {"Tesla K80", 37}, {"P100-", 60}, {"V100", 70}, {" T4 ", 75}, {" A100", 80}, {" A30 ", 80},
    {" A10 ", 86}, {" A40 ", 86}, {" L4 ", 89}, {" L40", 89}, {"H100", 90}, {"H200", 90}, {"B200", 100},
  },
  sentences = {
    cpu = "the CPU lacks %s",
    glibc = "it needs glibc 2.%s, and this node has 2.%s",
    no_gpu = "there is no NVIDIA GPU with a driver",
    old_driver = "CUDA %s needs NVIDIA driver %s, and this node has %s",
    partial_driver = "some features of CUDA %s need NVIDIA driver %s, and this node has %s",
    gpu_model = "it is built for GPU architecture %s, and this node has %s",
    card = "it needs %s, and %s is missing",
  },
  tried = {["8.6"] = 19, ["8.7"] = 60},
}

local mode = mode()
local series, patch = LmodVersion():match("^(%d+%.%d+)%.?(%d*)")
local is_tried_lmod = (tonumber(patch or "") or 0) <= (site.tried[series or ""] or -1)

-- While Lmod holds little, a load is over before collecting garbage could pay.
if is_tried_lmod and mode == "load" then
  local collector = require("_G").collectgarbage
  if collector("count") < 5000 then collector("stop") end
end

local function read(path, size)
  local file = io.open(path, "rb")
  local text = file and file:read(size or "*a")
  if file then file:close() end
  return text or ""
end

-- Changes to the environment, and the record of them: ACTION=SUBJECT=VALUE, joined by commas.

local function push(variable, value)
  -- Lmod keeps an earlier value in base64, and damages it by tidying its slashes as a path.
  -- Encoded byte by byte, the value has no slash that could be tidied away.
  local earlier, stack = os.getenv(variable), "__LMOD_STACK_" .. variable
  if is_tried_lmod and mode == "load" and earlier and not os.getenv(stack) then
    require("posix").setenv(stack, (earlier:gsub(".", require("base64").encode64)), true)
  end
  -- Lmod's output for csh loses braces and escapes ! twice, so such a value follows in octal.
  if mode == "load" and value:find("[!{}]") and myShellType() == "csh" then
    local octal = value:gsub(".", function(char) return ("\\%03o"):format(char:byte()) end)
    execute{cmd = ("setenv %s \"`printf '%s'`\""):format(variable, octal), modeA = {"load"}}
    value = value:gsub("[!{}]", "_")
  end
  pushenv(variable, value)
end

-- An empty entry makes man search the system's pages. Lmod does not count who wants it, and would
-- unload the user's own too, so only the first of our modules adds it and the last removes it.
local function append(variable, value, name)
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
  set = push,
  append = append,
  prepend = function(variable, value) prepend_path(variable, value) end,
  mark = function(variable, value) setenv(variable, value) end,
  load = function(other) depends_on(other) end,
}

local function escape(char) return ("%%%02X"):format(char:byte()) end
local function unescape(hex) return string.char(tonumber(hex, 16)) end

-- Makes the changes, and returns their record.
local function apply(changes, name)
  local record = {}
  for index, change in ipairs(changes) do
    -- One joined change for each variable: Lmod is three times slower folder by folder.
    local action, subject, value = change[1], change[2], table.concat(change, ":", 3)
    actions[action](subject, value, name)
    -- Lmod itself remembers what a `set` replaced.
    if action == "set" then value = "" end
    record[index] = action .. "=" .. subject .. "=" .. value:gsub("[^%w/:._-]", escape)
  end
  return table.concat(record, ",")
end

local function undo(record, name)
  for action, subject, value in record:gmatch("(%a+)=([^=]*)=([^,]*)") do
    actions[action](subject, (value:gsub("%%(%x%x)", unescape)), name)
  end
end

local function check_dependencies(record)
  if record:sub(1, 5) ~= "load=" then return end
  for other in record:gmatch("load=([^=]*)=,") do depends_on(other) end
end

-- Each probe returns what keeps a build off this node, and then what merely deserves a warning.
local probes, says = {}, site.sentences

function probes.cpu(need)
  local cpuinfo, missing = "\n" .. read("/proc/cpuinfo", 8192), {}
  local flags = cpuinfo:match("\nflags%s*:([^\n]*)") or cpuinfo:match("\nFeatures%s*:([^\n]*)")
  flags = (flags or "") .. " "
  for _, flag in ipairs(need.flags) do
    if not flags:find(" " .. flag .. " ", 1, true) then table.insert(missing, flag) end
  end
  if #missing > 0 then return says.cpu:format(table.concat(missing, ", ")) end
end

function probes.glibc(need)
  local path = read("/proc/self/maps"):match(" (/%S*/libc[.-][%d.]*so[%d.]*)\n") or ""
  local minor = path:match("libc%-2%.(%d+)")
  -- The releases of its symbols are near its start, which spares reading 2 MB.
  if not minor and not read(path, 262144):find("GLIBC_2." .. need.minor .. "\0", 1, true) then
    local libc = read(path)
    local _, last = libc:find("release version 2.", 1, true)
    minor = last and libc:match("^%d+", last + 1)
  end
  if minor and tonumber(minor) < need.minor then return says.glibc:format(need.minor, minor) end
end

-- A model that is not known by name passes.
local function runs_on_model(need, model)
  for _, known in ipairs(need.runs_on and site.gpu_models or {}) do
    if (" " .. model .. " "):find(known[1], 1, true) then
      for _, arch in ipairs(need.runs_on) do
        if arch == known[2] then return true end
      end
      return false
    end
  end
  return true
end

function probes.gpu(need)
  local driver = tonumber(read("/proc/driver/nvidia/version"):match(" (%d+)%.%d") or "")
  local cards, model, fits = "/proc/driver/nvidia/gpus/", nil, false
  if not (driver and isDir(cards)) then return says.no_gpu end
  for card in require("lfs").dir(cards) do
    local found = read(cards .. card .. "/information"):match("^Model:%s*([^\n]*)")
    model, fits = found or model, fits or (found and runs_on_model(need, found))
  end
  if not model then return says.no_gpu end
  if need.cuda and driver < need.oldest_driver then
    return says.old_driver:format(need.cuda, need.oldest_driver, driver)
  elseif not fits then
    return says.gpu_model:format(need.built_for, model)
  elseif need.cuda and driver < need.full_driver then
    return nil, says.partial_driver:format(need.cuda, need.full_driver, driver)
  end
end

function probes.card(need)
  if not require("lfs").attributes(need.device) then
    return says.card:format(need.wanted, need.device)
  end
end

-- Returns the first build that this node can run, or else the last with its problems.
local function choose(builds)
  if mode ~= "load" and mode ~= "show" then return builds[#builds] end
  for index, build in ipairs(builds) do
    local problems, warning, is_last = {}, nil, index == #builds
    local needs = build.needs or {}
    -- Accelerators are listed last, and rule out a build soonest.
    for position = #needs, 1, -1 do
      local problem, doubt = probes[needs[position].probe](needs[position])
      warning = warning or doubt
      if problem then table.insert(problems, 1, problem) end
      if problem and not is_last then break end
    end
    if #problems == 0 or is_last then return build, problems, warning end
  end
end

local function report(name, build, problems, warning)
  if warning then LmodMessage("Warning from " .. name .. ": " .. warning) end
  if #problems == 0 then return end
  local host, on_login_node = read("/proc/sys/kernel/hostname"):match("%S*"), false
  for _, pattern in ipairs(site.login_nodes) do
    on_login_node = on_login_node or host:match(pattern) or host:match("[^.]*"):match(pattern)
  end
  -- People load on a login node and carry the environment into a job.
  local say = on_login_node and LmodMessage or LmodError
  local verdict = on_login_node and " is loaded for jobs, but cannot run on " or " cannot run on "
  say(name .. verdict .. host .. ": " .. table.concat(problems, "; ") .. ".\n" .. build.advice)
end

local function is_member(group_id)
  local status = read("/proc/self/status")
  local groups = status:match("\nGid:%s*(%d+)") .. " " .. status:match("\nGroups:%s*([%d ]*)")
  return (" " .. groups .. " "):find(" " .. group_id .. " ", 1, true)
end

-- Refuses a build that is retired, or that is not for this user.
local function admit(name, build)
  if build.retires and os.time() >= build.retires then
    LmodError(name .. " is retired. " .. build.deprecated)
  end
  local group = build.group
  if group and not is_member(group.id) then
    LmodError(name .. " is only for members of the group " .. group.name .. ". " .. group.terms)
  end
end

-- Anyone can write to the log's folder, so append only to a plain file that is this user's own.
local function log_load(build_name)
  local fcntl, unistd, files = require("posix.fcntl"), require("posix.unistd"), require("posix.sys.stat")
  local uid = unistd.getuid()
  local month = math.floor(os.time() / site.month_seconds)
  local path = ("%s/v1-%d-%d-%02d"):format(site.usage_log, uid, 1970 + math.floor(month / 12), month % 12 + 1)
  local found = files.lstat(path)
  if found and (found.st_uid ~= uid or files.S_ISREG(found.st_mode) == 0) then
    path, found = ("%s-%d-%d"):format(path, os.time(), unistd.getpid()), nil
  end
  local flags = fcntl.O_WRONLY + fcntl.O_APPEND + (found and 0 or fcntl.O_CREAT + fcntl.O_EXCL)
  local mode = tonumber("640", 8)
  local descriptor = fcntl.open(path, flags, mode)
  if descriptor and not found then files.chmod(path, mode) end
  unistd.write(descriptor, os.time() .. " " .. build_name .. "\n")
  unistd.close(descriptor)
end

-- A slot is a variable that names the one module of its kind that is loaded.
local function vacate(slot, name)
  local holder = os.getenv(slot)
  if holder and holder ~= name and isloaded(holder) then
    LmodMessage("Replacing " .. holder .. " with " .. name)
    unload(holder)
  end
end

local function load_build(facts, build, record_variable)
  local name, changes, slots = facts.name, build.changes, {}
  if build.deprecated then LmodMessage(name .. " is deprecated: " .. build.deprecated) end
  for _, id in pairs(facts.slots) do table.insert(slots, "__STACKYARD_SLOT_" .. id) end
  table.sort(slots)
  for _, slot in ipairs(slots) do
    vacate(slot, name)
    table.insert(changes, {"mark", slot, name})
  end
  setenv(record_variable, apply(changes, name))
  if site.usage_log ~= "" and not os.getenv("__STACKYARD_CHECKING") then
    pcall(log_load, build.build or name)
  end
end

local stackyard = {}

function stackyard.module(facts)
  -- The modulefile may have changed since the load, so follow the record that the load left.
  local record_variable = "__STACKYARD_UNDO_" .. facts.id
  local record = os.getenv(record_variable)
  if record and mode == "dependencyCk" then return check_dependencies(record) end
  if record and mode == "unload" then
    undo(record, facts.name)
    return setenv(record_variable, record)
  end
  if facts.refusal then
    if mode == "load" then LmodError(facts.refusal) end
    return
  end

  local build, problems, warning = choose(facts.builds or {facts})
  if mode ~= "load" then return apply(build.changes, facts.name) end
  if os.getenv("STACKYARD_IGNORE_GUARDS") ~= "1" then
    report(facts.name, build, problems, warning)
    admit(facts.name, build)
  end
  load_build(facts, build, record_variable)
end

-- For help with a backslash, which Lmod's own cache doubles in any text of several lines.
function stackyard.help(text)
  help(mode == "spider" and (text:gsub("%s+", " ")) or text)
end

return stackyard
