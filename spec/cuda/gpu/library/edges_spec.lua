local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

describe("a read at a buffer's edge", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  -- Checks `fn(buffer, i)` for i from 0, both in a kernel and in the interpreter.
  local function gives(wanted, type, buffer, fn)
    local channels = tonumber(type:match "x(%d)" or 1)
    local count, interpreted = #wanted // channels, {}
    local out = ctx:alloc(type, count)
    gpu.kernel(function(dst, src) dst[gpu.index()] = fn(src, (gpu.index())) end):launch({ block = count }, out, buffer)
    assert.same(wanted, out:totable())
    for i = 0, count - 1 do
      local value = fn(buffer, i)
      table.move(channels > 1 and value or { value }, 1, channels, #interpreted + 1, interpreted)
    end
    assert.same(wanted, interpreted)
  end

  -- These are numpy.pad([1, 2, 3], 5) in its modes "edge", "wrap", "symmetric" and "constant".
  for mode, wanted in pairs {
    clamp = { 1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3 },
    wrap = { 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2 },
    mirror = { 2, 3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1, 2 },
    zero = { 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0 },
  } do
    it(("follows the mode %q on each axis"):format(mode), function()
      local row = device.buffer(ctx, "i32", { 1, 2, 3 })
      local column, pile = ctx:alloc_pitch("f32", 1, 3):write { 1, 2, 3 }, ctx:alloc_pitch("u8", 1, 1, 3)
      gives(wanted, "i32", row, function(src, i) return gpu.at(src, i - 5, mode) end)
      gives(wanted, "i32", column, function(src, i) return gpu.at(src, 0, i - 5, mode) end)
      gives(wanted, "i32", pile:write { 1, 2, 3 }, function(src, i) return gpu.at(src, 0, 0, i - 5, mode) end)
    end)
  end

  it("clamps by default, however far out it is", function()
    local row = device.buffer(ctx, "i32", { 1, 2, 3 })
    gives({ 3, 1 }, "i32", row, function(src, i) return gpu.at(src, math.maxinteger + i) end)
  end)

  it("gives zero for every channel, even beside an infinity", function()
    local row = device.buffer(ctx, "f32x2", { math.huge, 5 })
    gives({ math.huge, 5, 0, 0 }, "f32x2", row, function(src, i) return gpu.at(src, i, "zero") end)
  end)

  it("interpolates between the centres of elements, and clamps beyond them", function()
    local row = device.buffer(ctx, "u8x2", { 10, 200, 20, 100 })
    local wanted = { 10, 200, 10, 200, 15, 150, 20, 100, 20, 100 }
    gives(wanted, "f32x2", row, function(src, i) return gpu.sample(src, i / 2) end)
    gives({ 10, 200, 20, 100 }, "f32x2", row, function(src, i) return gpu.sample(src, i / 0) end)
    -- Linear interpolation reproduces x + 2 y + 4 z exactly.
    local plane = ctx:alloc_pitch("f32", 2, 2):write { 0, 1, 2, 3 }
    gives({ 0.25, 0.75, 1.25 }, "f32", plane, function(src, i) return gpu.sample(src, 0.75, 0.5 + i / 4) end)
    local volume = ctx:alloc_pitch("f64", 2, 2, 2):write { 0, 1, 2, 3, 4, 5, 6, 7 }
    gives({ 1.25, 2.25 }, "f64", volume, function(src, i) return gpu.sample(src, 0.75, 1, 0.5 + i / 4) end)
  end)

  it("ignores a neighbour that has no weight", function()
    gives({ 7 }, "f32", device.buffer(ctx, "f32", { 7, 0 / 0 }), function(src) return gpu.sample(src, 0.5) end)
  end)

  it("is refused at the caller's line if it is malformed", function()
    local line = debug.getinfo(1, "l").currentline
    for offset, case in ipairs {
      { function(out) out[0] = gpu.at(out, 0, "reflect") end, "the mode of gpu.at must be" },
      { function(out) out[0] = gpu.at(out, 0, 0) end, "gpu.at and gpu.sample need one number for each" },
      { function(out) out[0] = gpu.sample(out) end, "gpu.at and gpu.sample need one number for each" },
      { function(out) out[0] = gpu.sample(1, 0) end, "the first argument of gpu.at" },
    } do
      local where = ("edges_spec.lua:%d: "):format(line + 1 + offset)
      raises.text(where .. case[2], case[1], ctx:alloc("f32", 1))
      raises.text(where .. "cannot compile for the GPU: " .. case[2], device.run, ctx, "f32", 1, case[1])
    end
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
