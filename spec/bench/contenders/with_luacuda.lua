-- luacuda as a contender; support/contest.lua describes the requests. Each case gives a function that repeats it.
local array_cases = require "spec.bench.array_cases"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local kernels = require "spec.bench.lua_kernels_cases"

local now = assert(package.loadlib(arg[1], "luaopen_clock"))()
local ctx <close> = cuda.context()
local stream = ctx:stream()
local cases = {}

local function saxpy() return ctx:load_module_file(arg[2]):kernel("saxpy", "i32, f32, f32*, f32*") end

local function one_block() return { grid = 1, block = 256, stream = stream } end

local function vector() return ctx:alloc("f32", 256):fill(0) end

local function repeat_bound(launch)
  local x, y = vector(), vector()
  return function(count)
    for _ = 1, count do
      launch(256, 2.0, x, y)
    end
  end
end

function cases.launch() return repeat_bound(saxpy():bind(one_block())) end

function cases.lua_launch()
  local kernel = gpu.kernel(function(n, a, x, y)
    local i = gpu.index()
    if i < n then y[i] = a * x[i] + y[i] end
  end)
  return repeat_bound(kernel:bind(one_block()))
end

-- Each launch must see that the globals which the function reads have not changed.
function cases.lua_launch_with_globals()
  local kernel = gpu.kernel(function(n, a, x, y)
    local i = gpu.index()
    if i < n then y[i] = math.min(255, math.floor(a * x[i] + y[i])) end
  end)
  return repeat_bound(kernel:bind(one_block()))
end

local function repeat_unbound(options)
  local kernel, x, y = saxpy(), vector(), vector()
  return function(count)
    for _ = 1, count do
      kernel:launch(options, 256, 2.0, x, y)
    end
  end
end

function cases.unbound_launch() return repeat_unbound(one_block()) end

function cases.unbound_launch_2d() return repeat_unbound { grid = { 2, 2 }, block = { 16, 16 }, stream = stream } end

function cases.copy_2d()
  local dst, src = ctx:alloc_pitch("u8", 640, 480), ctx:alloc_pitch("u8", 640, 480)
  return function(count)
    for _ = 1, count do
      cuda.copy(dst, src)
    end
  end
end

function cases.alloc()
  return function(count)
    for _ = 1, count do
      ctx:alloc_pitch("u8", 640, 480):close()
    end
  end
end

function cases.operator()
  local a, b = vector(), vector()
  return function(count)
    for _ = 1, count do
      local _ = a + b
    end
  end
end

local function repeated(action)
  return function(count)
    for _ = 1, count do
      action()
    end
  end
end

function cases.replay(nodes)
  local launch = cases.launch()
  local graph = stream:capture(function() launch(nodes) end)
  return repeated(function() graph:launch(stream) end)
end

function cases.lua_kernel(number, side)
  local options, out, arguments = kernels[number].prepare(ctx, side)
  out:fill(0)
  options.stream = stream
  local launch = gpu.kernel(kernels[number].lua, { unchecked = true }):bind(options)
  return repeated(function() launch(table.unpack(arguments)) end)
end

local function device_and_pinned(layout, width, height)
  if layout == "linear" then
    return ctx:alloc("u8", width * height):fill(1), ctx:alloc_host("u8", width * height):fill(1)
  end
  return ctx:alloc_pitch("u8", width, height):fill(1), ctx:alloc_host("u8", width, height):fill(1)
end

function cases.write(layout, width, height)
  local device, bytes = device_and_pinned(layout, width, height), ("\1"):rep(width * height)
  return repeated(function() device:write(bytes) end)
end

function cases.upload(...)
  local device, pinned = device_and_pinned(...)
  return repeated(function() cuda.copy(device, pinned) end)
end

function cases.download(...)
  local device, pinned = device_and_pinned(...)
  return repeated(function() cuda.copy(pinned, device) end)
end

local inputs_by_size = {}

function cases.array(name, width, height)
  local size, run = width .. " " .. height, array_cases.named(name).run
  local inputs = inputs_by_size[size] or array_cases.inputs(ctx, width, height)
  inputs_by_size[size] = inputs
  return function(count)
    local _ <close> = stream:use()
    for _ = 1, count do
      run(inputs)
    end
  end
end

local function set_up(request)
  local fields = {}
  for field in request:gmatch "[^\t]+" do
    fields[#fields + 1] = tonumber(field) or field
  end
  return cases[fields[1]](table.unpack(fields, 2))
end

local ready = {}
for line in io.lines() do
  local count, request = line:match "^(%d+)\t(.*)"
  ready[request] = ready[request] or set_up(request)
  local run = ready[request]
  ctx:synchronize()
  local start = now()
  run(tonumber(count))
  ctx:synchronize()
  io.stdout:write(now() - start, "\n"):flush()
end
