-- Does one job, named by the first argument, and prints its CPU seconds and how far it raised the resident memory at
-- its peak. Each case sets its job up, unmeasured, and returns it. A job may return the seconds that are to count.
local cases = {}

local function context() return require("cuda").context() end

function cases.require()
  return function() require "cuda" end
end

local function floats(bytes) return context():alloc("f32", bytes // 4):fill(1) end

local function after_upload(buffer, job)
  buffer.context:synchronize()
  return job
end

function cases.write_string(bytes)
  local buffer, text = floats(bytes), ("\0"):rep(bytes)
  return after_upload(buffer, function() buffer:write(text) end)
end

function cases.write_table(bytes)
  local buffer = floats(bytes)
  local numbers = buffer:totable()
  return function() buffer:write(numbers) end
end

function cases.read(bytes)
  local buffer = floats(bytes)
  return after_upload(buffer, function() assert(#buffer:read() == bytes) end)
end

function cases.totable(bytes)
  local buffer = floats(bytes)
  return after_upload(buffer, function() assert(#buffer:totable() == bytes // 4) end)
end

function cases.load_file()
  local ctx, file = context(), require "cuda.file"
  assert(file.available(arg[3]))
  return function() file.load(ctx, arg[3]) end
end

-- The job with the number arg[3], at the given size. A first, tiny run loads the modules and compiles the kernels.
function cases.growth(size)
  local run = require("spec.bench.growth_cases")[math.tointeger(arg[3])].run
  run(context(), 2)
  local ctx = context()
  return function() run(ctx, size) end
end

-- The memory includes the inputs, but the time does not. A quick operation is repeated, and its best time counts.
function cases.array(height)
  local array_cases, ctx, width = require "spec.bench.array_cases", context(), math.tointeger(arg[3])
  local run, cpu_time = array_cases.named(arg[4]).run, require "spec.bench.support.cpu_time"
  local function seconds_of(inputs)
    collectgarbage()
    local start = cpu_time()
    run(inputs)
    ctx:synchronize()
    return cpu_time() - start
  end
  seconds_of(array_cases.inputs(ctx, width, 10)) -- loads the modules
  return function()
    local inputs, best, spent = array_cases.inputs(ctx, width, height), math.huge, 0
    seconds_of(inputs)
    for _ = 1, 5 do
      local seconds = seconds_of(inputs)
      best, spent = math.min(best, seconds), spent + seconds
      if spent > 0.2 then break end
    end
    return best
  end
end

-- The seconds of one `a + b` on the driver arg[3], with the collection of its result: the best of several batches.
function cases.operator(count)
  require("cuda").load(arg[3])
  local ctx = context()
  local a, b = ctx:alloc("f32", 256), ctx:alloc("f32", 256)
  return function()
    local best = math.huge
    for _ = 1, 10 do
      local start = os.clock()
      for _ = 1, count do
        local _ = a + b
      end
      best = math.min(best, os.clock() - start)
    end
    return best / count
  end
end

local function status_bytes(field)
  local status <close> = assert(io.open "/proc/self/status")
  return 1024 * tonumber(status:read("a"):match(field .. ":%s*(%d+)"))
end

local function forget_peak()
  local control <close> = assert(io.open("/proc/self/clear_refs", "w"))
  assert(control:write "5")
end

local job = cases[arg[1]](math.tointeger(tonumber(arg[2] or 0)))
collectgarbage()
forget_peak()
local before, start = status_bytes "VmRSS", os.clock()
local seconds = job() or os.clock() - start
print(seconds, math.max(status_bytes "VmHWM" - before, 0))
