local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

local function kernel(body, name, options)
  return gpu.kernel(
    assert(load("local gpu = ...\nreturn function(data, n)\n" .. body .. "\nend", name or "@user.lua"))(gpu),
    options
  )
end

describe("a failed check in a Lua kernel", function()
  local ctx, data
  before_each(function()
    ctx = cuda.context()
    data = ctx:alloc("i32", 10):fill(0)
  end)
  after_each(function() ctx:close() end)

  local function fault(text, wait, ...)
    local err = raises.cuda("invalid_value", wait or ctx.synchronize, ... or ctx)
    assert.matches(text, err.message, 1, true)
    assert.is_false(err.fatal)
  end

  it("gives the file, line, index, extent and thread at the next read, and spares the context", function()
    kernel("local i = gpu.index()\ndata[i] = i"):launch({ block = 11 }, data, 0)
    fault(
      "user.lua:4: index 10 is out of bounds for 'data', whose width is 10 (block 0, 0, 0; thread 10, 0, 0)",
      data.read,
      data
    )
    assert.same({ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 }, data:totable())
  end)

  -- stylua: ignore
  for _, case in ipairs {
    { "data[n] = 1", -1, "index -1 is out of bounds" },
    { "data[0] = data[n]", 1 << 32, "index 4294967296 is out of bounds" },
    { "data[-1] = 1", 0, "index -1 is out of bounds" },
    { "gpu.atomic_add(data, n, 1)", 10, "index 10 is out of bounds" },
    { "gpu.shared('f32', 4, 2)[n][0] = 1", 2, "index 2 is out of bounds for a shared array, whose height is 2" },
    { "gpu.shared('f32', 4, 2, 3)[n][0][0] = 1", 3, "index 3 is out of bounds for a shared array, whose depth is 3" },
    { "data[0] = 1 // n", 0, "integer division by zero" },
    { "data[0] = n % 0", 5, "integer division by zero" },
    { "data[n] = 1", 0.5, "number has no integer representation" },
    { "data[0] = n | 1", 2.0 ^ 63, "number has no integer representation" },
    { "data[0] = math.floor(n)", 0 / 0, "number has no integer representation" },
    { "local v; if n > 0 then v = 1 end data[0] = v", 0, "a store needs a number, not nil" },
    { "local v = n > 0 and { x = 1 }; data[0] = v.x", 0, "a boolean cannot be indexed" },
    { "data[0] = ({ 1, 2, 3 })[n] + 1", 4, "arithmetic needs a number, not nil" },
    { "local t = { 1, 2, 3 }; t[n] = 1; data[0] = t[1]", 4, "index 4 is out of bounds for a table that has room" },
    { "local t = { 1, 2, 3 }; t[n] = nil; data[0] = #t", 2, "the length of a table with holes is not defined" },
    { "gpu.atomic_min(data, 0, n)", 1 << 31, "gpu.atomic_min was given a number that i32 cannot hold" },
    { "gpu.atomic_add(data, 0, n)", 0.5, "gpu.atomic_add was given a number that i32 cannot hold" },
    { "for i = 1, 2, n do data[0] = i end", 0, "'for' step is zero" },
    { "assert(n > 0, 'n must be 100% positive') data[0] = 1", 0, "n must be 100% positive" },
    { "assert(n > 0) data[0] = 1", 0, "assertion failed!" },
    { "if n == 0 then error('no input') end data[0] = 1", 0, "no input" },
  } do
    it(("stops the thread in `%s` for %s"):format(case[1], case[2]), function()
      kernel(case[1]):launch({ threads = 1 }, data, case[2])
      fault("user.lua:3: " .. case[3])
      assert.equal(("\0"):rep(40), data:read())
    end)
  end

  it("keeps a kernel inside a view, although the parent's memory lies beyond", function()
    local image = ctx:alloc_pitch("u8", 8, 8):fill(0)
    kernel("data[0][n] = 1"):launch({ threads = 1 }, image:view(0, 0, 4, 4), 4)
    fault("whose width is 4")
    assert.equal(0, image:get(4, 0))
  end)

  it("is reported once, however many threads fail, and does not hang a barrier", function()
    kernel("data[gpu.index()] = 1\ngpu.sync_threads()"):launch({ grid = 20, block = 64 }, data, 0)
    fault("is out of bounds")
    ctx:synchronize()
  end)

  it("is raised by a stream, by an event and by each replay of a graph", function()
    local stream, bad = ctx:stream(), kernel("data[n] = 1")
    local function launch() bad:launch({ threads = 1, stream = stream }, data, 12) end
    local graph = stream:capture(launch)
    for _ = 1, 2 do
      graph:launch(stream)
      fault("index 12", stream.synchronize, stream)
    end
    launch()
    local event = stream:record()
    fault("index 12", event.synchronize, event)
  end)

  it("reaches an on_done handler, and is still raised by the wait", function()
    local stream, heard = ctx:stream(), {}
    local function run(index)
      kernel("data[n] = 1"):launch({ threads = 1, stream = stream }, data, index)
      stream:on_done(function(err) heard[#heard + 1] = err and err.message or "success" end)
    end
    run(12)
    fault("index 12", stream.synchronize, stream)
    run(0)
    stream:synchronize()
    assert.matches("^user.lua:3: index 12", heard[1])
    assert.equal("success", heard[2])
  end)

  it("outlives its kernel, and stays in its own context", function()
    local other <close> = cuda.context()
    kernel("data[n] = 1"):launch({ threads = 1 }, other:alloc("i32", 1), 0)
    kernel("data[n] = 1"):launch({ threads = 1 }, data, 10)
    collectgarbage()
    collectgarbage()
    other:synchronize()
    fault("user.lua:3: index 10")
  end)

  it("names any file exactly, and keeps the end of a very long name", function()
    local odd = 'dir "é"\\;\n} .entry x() {%s/\r.lua'
    kernel("data[n] = 1", "@" .. odd):launch({ threads = 1 }, data, 10)
    fault(odd .. ":3: index 10")
    kernel("data[n] = 1", "@" .. ("long/"):rep(200) .. "end.lua"):launch({ threads = 1 }, data, 10)
    fault("long/long/end.lua:3: index 10")
  end)

  it("is left out by `unchecked`", function()
    local parent = ctx:alloc("i32", 4):fill(0)
    local unchecked = kernel("data[n] = 12 // n", nil, { unchecked = true })
    unchecked:launch({ threads = 1 }, parent:view(0, 2), 3)
    assert.same({ 0, 0, 0, 4 }, parent:totable())
    assert.not_matches("fault", unchecked:ptx(parent, 3))
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
