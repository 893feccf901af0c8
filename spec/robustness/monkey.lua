-- Calls the API at random, with right and wrong arguments, from finalizers, handlers, captures and coroutines.
-- It passes if nothing crashes, every failure is a proper error, and all memory comes back.   monkey.lua SEED CALLS
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"
local legacy = require "cuda.legacy"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"
local workload = require "spec.robustness.workload"

local seed, wanted = tonumber(arg[1]), tonumber(arg[2])
math.randomseed(seed)

local POOL_SIZE, DEEPEST, SHORT_RUN = 6, 3, 20000
local pools, calls, successes, depth = {}, 0, {}, 0
local random = math.random

local function pick(list) return list[random(#list)] end
local function maybe(value) return random(2) == 1 and value or nil end

local function keep(value)
  local kind = type(value) == "thread" and "thread" or (cuda.type(value) or ""):gsub("^closed ", "")
  if kind == "" or kind == "error" or calls > wanted then return end
  pools[kind] = pools[kind] or {}
  local pool = pools[kind]
  pool[math.min(random(POOL_SIZE), #pool + 1)] = value
end

-- Mostly an open object, and mostly of one context, or few calls would get past their checks.
local home
local function any(kind)
  if not home or home.closed then
    home = cuda.context { device = random(0, #cuda.devices() - 1), interruptible = maybe(true) }
    keep(home)
  end
  if kind == "context" and random(8) > 1 then return home end
  local value = pools[kind] and pick(pools[kind])
  for _ = 1, value and random(10) > 1 and type(value) ~= "thread" and 6 or 0 do
    if not value.closed and (value.context or home) == home then break end
    value = pick(pools[kind])
  end
  return value
end

local step

local function nested()
  if depth == DEEPEST then return end
  depth = depth + 1
  local _ <close> = setmetatable({}, { __close = function() depth = depth - 1 end })
  for _ = 1, random(4) do
    step()
  end
  if random(10) == 1 then error "on purpose" end
end

local TYPES = { "u8", "u32", "u32", "f32", "f32", "i16x2", "u8x3", "f16x4", "f64x3", "f32x2", "i64" }
local WRONG =
  { 0, -1, 1.5, 0 / 0, math.huge, math.maxinteger, math.mininteger, 1 << 40, 7, "", "u8", "\0", ("x"):rep(64) }
for _, value in ipairs { true, false, {}, { 1, 2 }, { stream = 1 }, { pitch = 1 << 55 }, type, io.stdout } do
  WRONG[#WRONG + 1] = value
end
local KINDS = { "context", "device", "buffer", "stream", "event", "graph", "guard", "module", "kernel", "texture" }
table.move({ "surface", "texref", "attachment", "range" }, 1, 4, #KINDS + 1, KINDS)

local function size() return random(40) == 1 and 0 or random(4) end
local function shape() return pick(TYPES), table.unpack({ size(), size(), size() }, 1, random(3)) end
local function on() return maybe { stream = any "stream" } end
local function launch_options() return { threads = size(), stream = maybe(any "stream") } end
local function limit() return random(4) == 1 and { timeout = pick { 0, 1e-4, 10 } } or nil end

local function coordinates(buffer)
  local at = { random(0, buffer.width - 1), random(0, buffer.height - 1), random(0, buffer.depth - 1) }
  return table.move(at, 1, buffer.rank, 1, {})
end

local function window(buffer)
  local at = coordinates(buffer)
  for axis, extent in ipairs { table.unpack({ buffer.width, buffer.height, buffer.depth }, 1, buffer.rank) } do
    at[buffer.rank + axis] = random(2) == 1 and 1 or random(extent - at[axis])
  end
  return table.unpack(at)
end

local function counter() return home:alloc("u32", 1) end
local function with_buffer(make)
  return function()
    local buffer = any "buffer" or counter()
    return buffer, make(buffer)
  end
end

local doubler = gpu.kernel(function(line) line[gpu.index()] = 2 end)
local failing = gpu.kernel(function(line) line[line.width] = 2 end)
local gatherer = gpu.kernel(function(job)
  gpu.sync_grid()
  job.out[0] = job.offsets[2] + gpu.sample(job.source, 0.5)
end)
local bound = { print }
local uses = setmetatable({}, { __mode = "k" }) -- guards that would last as long as their coroutine

local function add(a, b) return a + b end
local function first(value) return value end

-- Each entry is a method's name or a function, then the kind it is called on or what gives all of its arguments.
-- `own` keeps the arguments from being spoilt, `rare` makes the call less often, and `result` takes what it returns.
local ACTIONS = {
  { cuda.context, function() return { device = maybe(any "device") } end, rare = true },
  { cuda.primary_context, function() return any "device" end, rare = true },
  { cuda.current_context },
  { cuda.device },
  { cuda.poll },
  { cuda.pollfd },
  { cuda.range, function() return "monkey" end },
  { cuda.elapsed, function() return any "event", any "event" end },
  { cuda.copy, with_buffer(function(buffer) return pick { buffer, any "buffer" }, on() end) },
  {
    cuda.memcpy2d,
    function()
      local src = pick { "abcdefghijklmnop", any "buffer" }
      return {
        dst = any "buffer",
        src = src,
        dst_y = maybe(1),
        src_pitch = maybe(4),
        width_in_bytes = size(),
        height = size(),
      }
    end,
  },
  { "close", function() return any(pick(KINDS)) end, rare = true },
  { "close", function() return any(pick { "buffer", "guard", "stream", "event", "texture", "module" }) end },
  { tostring, function() return any(pick(KINDS)) end },
  {
    function(object, key) return object[key] end,
    function()
      return any(pick(KINDS)) or {},
        pick { "context", "address", "device", "buffer", "handle", "size", "signature", "channels" }
    end,
    own = true,
  },
  { "properties", "device" },
  { "push", "context", rare = true },
  { "pop", "context" },
  { "use", "stream", rare = true, result = function(guard) uses[guard] = keep(guard) or true end },
  { "memory_info", "context" },
  { "enable_peer_access", function() return any "context", any "context" end },
  {
    "disable_peer_access",
    function()
      local ctx, peer = any "context", cuda.context { device = 1 - home.device.ordinal }
      ctx:enable_peer_access(peer)
      return ctx, peer
    end,
    rare = true,
  },
  { "interrupt", function() return pick { any "context", cuda.context { interruptible = true } } end, rare = true },
  { "alloc", function() return any "context", pick(TYPES), size(), on() end },
  { "alloc", function() return any "context", shape() end },
  { "upload", function() return any "context", pick(TYPES), pick { {}, { 1 }, { { 1, 2 }, { 3, 4 } } }, on() end },
  { "like", with_buffer(function() return maybe(pick(TYPES)), on() end) },
  { "clone", with_buffer(on) },
  { "slice", with_buffer(function() return random(0, 1) end) },
  { "reshape", with_buffer(function(buffer) return buffer.height, buffer.width * buffer.depth, maybe(1) end) },
  { "synchronize", "buffer" },
  { "alloc_pitch", function() return any "context", pick(TYPES), size(), size(), maybe(size()) end },
  { "alloc_host", function() return any "context", shape() end },
  { "alloc_managed", function() return any "context", shape() end },
  { "alloc_array", function() return any "context", pick(TYPES), size(), maybe(2), nil, { surface = true } end },
  {
    "wrap",
    function()
      local memory = any("context"):alloc("u8", 256)
      return home, memory.address, "u8", size(), size(), { pitch = maybe(8), owner = pick { memory, { memory } } }
    end,
  },
  { "view", with_buffer(window) },
  { "cast", with_buffer(function() return pick(TYPES) end) },
  { "flat", "buffer" },
  { "read", "buffer" },
  { "totable", "buffer" },
  { "ipc_handle", "buffer" },
  { "array_descriptor", "buffer" },
  { "write", with_buffer(function(buffer) return ("x"):rep(math.min(buffer.size, 1 << 16)), on() end) },
  { "fill", with_buffer(function() return pick { 1, { 1, 2 }, { 1, 2, 3 } }, on() end) },
  { "get", with_buffer(function(buffer) return table.unpack(coordinates(buffer)) end) },
  {
    "set",
    with_buffer(
      function(buffer) return table.unpack(table.move({ 1 }, 1, 1, buffer.rank + 1, coordinates(buffer))) end
    ),
  },
  {
    workload.through_dlpack,
    with_buffer(function() end),
    own = true,
  },
  { "stream", function() return any "context", { non_blocking = maybe(true), priority = maybe(-1) } end },
  { "event", function() return any "context", { interprocess = random(8) == 1 } end },
  { "synchronize", function() return any(pick { "context", "stream", "event" }), limit() end },
  { cuda.set_waiter, function() return maybe(nested) end, rare = true },
  {
    function(...) return cuda.is_error(select(2, pcall(cuda.raise, ...)), "timeout") end,
    function() return "timeout", "monkey", "on purpose", maybe "log" end,
  },
  { "time", function() return any "context", nested, { repeats = 1 } end, rare = true },
  { "update", function() return any "graph", nested end },
  { "query", function() return any(pick { "stream", "event" }) end },
  { "await", function() return any(pick { "stream", "event" }) end },
  { "record", function() return any "stream", maybe(any "event") end },
  { "record", function() return any "event", maybe(any "stream") end },
  { "wait", function() return any "stream", any(pick { "stream", "event" }) end },
  { "on_done", function() return any "stream", nested end },
  { "capture", function() return any "stream", nested end },
  { "capture", function() return any "context", nested end },
  {
    "capture",
    function()
      local buffer = any "buffer" or counter()
      return any "stream", function(stream) buffer:fill(1, { stream = stream }) end
    end,
  },
  { "launch", function() return any "graph", maybe(any "stream") end },
  { "load_module", function() return any "context", workload.PTX end },
  { "link", function() return any "context", { workload.PTX } end, rare = true },
  { "kernel", function() return any "module", "add", "u32*, u32, f32" end },
  { "global", function() return any "module", "counter", "u32" end },
  { "occupancy", "kernel" },
  { "launch", function() return any "kernel", launch_options(), pick { counter(), any "buffer" }, 1, 2 end },
  { legacy.launch, function() return any "kernel", launch_options(), pick { counter(), any "buffer" }, 1, 2 end },
  { "launch", function() return any "kernel", { threads = size(), cooperative = true }, counter(), 1, 2 end },
  { "launch", function() return failing, launch_options(), counter() end, rare = true },
  {
    "launch",
    function()
      local source = any("context"):alloc_array("f32", 2):fill(1)
      local job = { out = counter(), offsets = { 1, 2 }, source = source.context:texture(source) }
      return gatherer, launch_options(), job
    end,
    rare = true,
  },
  { "launch", function() return doubler, { threads = size(), stream = maybe(any "stream") }, counter() end },
  {
    "bind",
    function() return any "kernel", launch_options() end,
    result = function(value) bound[random(2)] = value end,
  },
  { function(...) return bound[1] ~= print and pick(bound)(...) end, function() return counter(), 1, 2 end },
  { "texture", function() return any "context", any "buffer" end },
  { "surface", function() return any "context", any "buffer" end },
  { legacy.texref, function() return any "module", "samples" end },
  { legacy.texref, "context" },
  { "bind", function() return any "texref", any "buffer" end },
  { "state", "texref" },
  { "unbind", "texref" },
  { legacy.attach, "context", rare = true },
  { legacy.detach, "attachment" },
  { function() return coroutine.create(nested) end, own = true },
  { function(thread) return thread and coroutine.resume(thread) end, function() return any "thread" end, own = true },
  {
    function() collectgarbage(pick { "step", "step", "step", "collect", "incremental", "generational" }) end,
    own = true,
  },
  { -- a finalizer that makes calls, and brings an object back from the dead
    function(kind)
      setmetatable({ pools[kind] and table.remove(pools[kind]) }, {
        __gc = function(box)
          keep(box[1])
          pcall(nested)
        end,
      })
    end,
    function() return pick(KINDS) end,
    own = true,
  },
}

local function alike(buffer) return pick { buffer, buffer, any "buffer" } end
local function operand(buffer) return pick { 2, 0.5, { 1, 2 }, buffer, any "buffer" } end
local function axis() return maybe(pick { "x", "y", "z" }) end

-- Options that have a stream or an output at times.
local function into(options, buffer)
  options.stream, options.out = maybe(any "stream"), buffer and random(3) == 1 and alike(buffer) or nil
  return options
end

-- These compile a kernel for each new list of types, or write to the disk. Each gives the arguments after the buffer.
local SLOW = {
  astype = function(b) return pick(TYPES):match "^%a+%d+", into({ round = maybe(true), saturate = maybe(true) }, b) end,
  channel = function(b) return 1, into({}, b) end,
  format = on,
  where = function(b) return operand(b), operand(b), into({}, b) end,
  allclose = function(b) return operand(b), into { atol = maybe(1) } end,
  dot = function(b) return alike(b), into({ axis = axis() }, b) end,
  fill_random = function() return into { seed = maybe(1), distribution = maybe "normal" } end,
  cumsum = function(b) return into({ axis = axis(), exclusive = maybe(true) }, b) end,
  sort = function(b) return into({ descending = maybe(true) }, b) end,
  argsort = function(b) return into({}, b) end,
  select = function(b) return alike(b), into({}, b) end,
  take = function(b) return pick { counter():fill(size()), any "buffer" }, into({}, b) end,
  histogram = function(b) return size(), into({ min = maybe(0), max = maybe(9) }, b) end,
  transpose = function(b) return into({}, b) end,
  matmul = function(b) return alike(b), into({ transpose_a = maybe(true), transpose_b = maybe(true) }, b) end,
  fft = function(b) return into({ axis = axis(), inverse = maybe(true) }, b) end,
}
for name in ("lt le gt ge eq ne"):gmatch "%S+" do
  SLOW[name] = function(b) return operand(b), into({}, b) end
end
for name in ("sum mean min max argmin argmax"):gmatch "%S+" do
  SLOW[name] = function(b) return into({ axis = axis() }, b) end
end

local names = {}
for name in pairs(SLOW) do
  names[#names + 1] = name
end
table.sort(names) -- so that a seed always gives the same calls

local function slow(callee, source) ACTIONS[#ACTIONS + 1] = { callee, source, slow = true } end

for _, name in ipairs(names) do
  slow(name, with_buffer(SLOW[name]))
end
for _, operators in ipairs { "a+b a-b a*b a/b a//b a%b a^b -a", "a&b a|b a~b a<<b a>>b ~a" } do
  local functions = {}
  for text in operators:gmatch "%S+" do
    functions[#functions + 1] = assert(load("local a, b = ... return " .. text))
  end
  slow(function(...) return pick(functions)(...) end, with_buffer(operand))
end
slow(gpu.map, function() return add, maybe(any "buffer"), any "buffer", pick { 1, any "buffer" }, on() or {} end)
slow(gpu.generate, function() return first, any "buffer", on() or {} end)
slow(gpu.reduce, function() return add, 0, any "buffer", into({ axis = axis(), map = maybe(first) }, any "buffer") end)
slow(function(buffer, path, options)
  file.save(tostring(path):find "npz$" and { a = buffer } or buffer, path, options)
  return file.load(any "context", path)
end, with_buffer(function() return scratch.path("monkey." .. pick { "npy", "npz", "pnm", "png", "jpg" }) end))

if wanted > SHORT_RUN and tools.nvrtc() then
  local TEXT = 'extern "C" __global__ void add(unsigned *total, unsigned n, float x) { atomicAdd(total, n + x); }'
  slow("compile", function() return any "context", TEXT end)
  slow(cuda.source, function() return TEXT, maybe { checked = true } end)
  slow("module", function() return any "source", any "context" end)
  slow("ptx", function() return any "kernel", maybe(any "buffer") end)
  ACTIONS[#ACTIONS + 1] = { "kernel", function() return any "source", "add" end }
  KINDS[#KINDS + 1] = "source"
end

local function spoil(arguments)
  local at = random(arguments.n + 1)
  arguments[at] = ({ pick(WRONG), any(pick(KINDS)), nil })[random(3)]
  arguments.n = math.max(arguments.n, at)
end

-- Only a wrap that was given no owner, which has 256 bytes, may outlive its memory.
local function is_stale_use(err) return err.message:find "has been freed" and not err.message:find "256%-byte" end

-- An error from inside our own Lua files, such as indexing nil, is a check that is missing.
local function check_error(err)
  if cuda.is_error(err) and not is_stale_use(err) then return err.fatal and pcall(home.close, home) end
  if type(err) == "string" and not err:find "lua/cuda/[%w_/]+%.lua:%d+:" then return end
  -- A C function that was passed as a callback has raised, and Lua gives it the position of our call.
  if type(err) == "string" and err:find "bad argument #%d to 'fn'" then return end
  io.stderr:write(("seed %d, call %d: %s\n"):format(seed, calls, tostring(err)))
  os.exit(1)
end

function step()
  local number = random(#ACTIONS)
  local action = ACTIONS[number]
  if action.rare and random(8) > 1 then return end
  if action.slow and random(wanted > SHORT_RUN and 4 or 200) > 1 then return end
  local callee, source = action[1], action[2] or function() end
  local arguments = table.pack(pcall(type(source) == "string" and any or source, source))
  if not arguments[1] then return check_error(arguments[2]) end
  arguments = table.pack(table.unpack(arguments, 2, arguments.n))
  if type(callee) == "string" then callee = arguments[1] and arguments[1][callee] end
  if not callee then return end
  if not action.own and random(4) == 1 then spoil(arguments) end
  calls = calls + 1
  local ok, result = pcall(callee, table.unpack(arguments, 1, arguments.n))
  if not ok then return check_error(result) end
  successes[number] = (successes[number] or 0) + 1
  (action.result or keep)(result)
end

local function free_memory()
  local total = 0
  for _, device in ipairs(cuda.devices()) do
    local ctx <close> = cuda.context { device = device }
    total = total + ctx:memory_info()
  end
  return total
end

local free = free_memory()
while calls <= wanted do
  step()
  if depth > 0 and random(50) == 1 then depth = 0 end -- coroutines that were abandoned halfway
end

depth, pools, bound, doubler, failing, gatherer, home = DEEPEST, {}, nil, nil, nil, nil, nil
cuda.set_waiter(nil)
scratch.remove_all()
for guard in pairs(uses) do
  guard:close()
end
-- A chain of DLPack tensors comes apart one link in each collection.
for _ = 1, 100 do
  repeat
    local current = cuda.current_context()
  until not current or not pcall(current.pop, current)
  pcall(cuda.poll)
  pcall(cuda.context().alloc, cuda.context(), "u8", 1 << 50) -- running out makes the binding let go of all it can
  collectgarbage()
  if free_memory() == free then break end
end
assert(free_memory() == free, "device memory leaked")

local succeeded = 0
for number, action in ipairs(ACTIONS) do
  local may_not = wanted < SHORT_RUN or action.slow and wanted == SHORT_RUN
  succeeded = succeeded + assert(successes[number] or may_not and 0, ("action %d never succeeded"):format(number))
end
print(("%d calls, %d of which succeeded"):format(calls, succeeded))
