local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

local function identity(x) return x end

describe("a kernel's view of memory", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("indexes a view of a 3D buffer from 0, and leaves the rest alone", function()
    local volume = ctx:alloc_pitch("i16", 5, 4, 3):fill(-1)
    local label = gpu.kernel(function(box)
      local x, y, z = gpu.index()
      box[z][y][x] = 100 * z + 10 * y + x + 1000 * (box.width + box.height + box.depth + box.rank)
    end)
    label:launch({ block = { 3, 2, 2 } }, volume:view(1, 2, 1, 3, 2, 2))
    for i, value in ipairs(volume:totable()) do
      local x, y, z = (i - 1) % 5 - 1, (i - 1) // 5 % 4 - 2, (i - 1) // 20 - 1
      assert.equal(x >= 0 and x < 3 and y >= 0 and z >= 0 and 10000 + 100 * z + 10 * y + x or -1, value)
    end
  end)

  it("lets a variable hold a row, or either of two buffers", function()
    local a, b = ctx:alloc_pitch("i32", 2, 2):write { 1, 2, 3, 4 }, ctx:alloc_pitch("i32", 3, 2):fill(10)
    local function sum(out, this, that, rounds)
      for _ = 1, rounds do
        local row = this[1]
        out[0] = out[0] + row[row.width - 1]
        this, that = that, this
      end
      out[1] = (rounds > 2 and this or that).pitch
    end
    assert.same({ 18, b.pitch }, device.run(ctx, "i32", 2, sum, a, b, 3))
  end)

  it("reads and writes channels by name, by number and whole", function()
    local image = device.buffer(ctx, "u8x3", { 1, 2, 3, 10, 20, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 })
    gpu
      .kernel(function(p)
        local r, g, b = table.unpack(p[0])
        p[2] = { b, g, r }
        p[3] = math.min(p[1] * 10 + p[0], 255)
        p[4] = #p[0]
        p[5].y = p[1].r + p[1].z + p[1][2] + 256
        p[5][3] = p[5].g // 2
      end)
      :launch({ threads = 1 }, image)
    assert.same({ 3, 2, 1, 101, 202, 255, 3, 3, 3, 0, 60, 30 }, image:view(2, 4):totable())
  end)

  it("changes only the copy when a variable's channel is assigned, in a loop too", function()
    local source = device.buffer(ctx, "i32x2", { 1, 2 })
    local function count_up(out, from, n)
      local p = from[0]
      for i = 1, n do
        if i > 1 then p.x = p.x + p.y end
      end
      out[0] = p
    end
    assert.same({ 9, 2 }, device.run(ctx, "i32x2", 1, count_up, source, 5))
    assert.same({ 1, 2 }, source:totable())
  end)

  it("keeps a changed copy that is returned, captured, or read on only some paths and trips", function()
    local function without_y(p)
      p.y = 0
      return p
    end
    local function change(out, n)
      local p = { 1, 2 }
      for i = 0, 1 do
        out[i] = without_y(p)
        p.x = p.x + 1
      end
      local q = p
      q.y = 9
      local function store() out[2] = q end
      if n > 0 then store() end
    end
    assert.same({ 1, 0, 2, 0, 3, 9 }, device.run(ctx, "i32x2", 3, change, 1))
  end)

  it("assigns a buffer's channel in stripped code, and refuses what only a name could tell from that", function()
    local function stripped(source) return load(string.dump(load(source), true)) end
    assert.same({ 0, 7 }, device.run(ctx, "u8x2", 1, stripped "local out = ...; out[0].y = 7"))
    local ambiguous = stripped "local out = ...; local p = out[0]; p.y = 7; out[1] = p"
    raises.text("an element changed in stripped code", device.run, ctx, "u8x2", 2, ambiguous)
  end)

  it("carries an element's channels around a loop", function()
    local function total(out, pixels)
      local sum = { 0, 0 }
      for i = 0, pixels.width - 1 do
        sum = pixels[i].x > 0 and sum + pixels[i] or -sum
      end
      out[0] = sum
    end
    assert.same({ 3.5, 4 }, device.run(ctx, "f32x2", 1, total, device.buffer(ctx, "f32x2", { 1.5, 2, 0, 0, 5, 6 })))
  end)

  for type, bounds in pairs { u8 = "I1", i8 = "i1", u16 = "I2", i16 = "i2", u32 = "I4", i32 = "i4", i64 = "i8" } do
    local bits = 8 * string.packsize(bounds)
    local lo = bounds:find("i") and -1 << bits - 1 or 0
    local hi = lo + (1 << bits) - 1

    local function stores_and_casts(from, inputs, wanted)
      local cast = gpu[type]
      assert.same(wanted, device.apply(ctx, identity, type, { from, inputs }))
      assert.same(wanted, device.apply(ctx, function(x) return cast(x) end, "i64", { from, inputs }))
      for i, input in ipairs(inputs) do
        assert.equal(wanted[i], cast(input))
      end
    end

    it(("wraps an integer, and truncates and clamps a float, into %s"):format(type), function()
      local inputs, wanted = { -1, 300, 1 << 31, math.mininteger + 200, 0x123456789abc }, {}
      for i, input in ipairs(inputs) do
        wanted[i] = string.unpack("<" .. bounds, string.pack("<i8", input))
      end
      stores_and_casts("i64", inputs, wanted)
      for _, from in ipairs { "f32", "f64" } do
        stores_and_casts(from, { 2.75, -2.75, 1e30, -1 / 0, 0 / 0 }, { 2, math.max(lo, -2), hi, lo, 0 })
      end
    end)
  end

  it("treats u64 as Lua's 64 bits", function()
    local inputs, wanted = { -5.5, 7.9, 2 ^ 63, 1e30, 0 / 0 }, { 0, 7, math.mininteger, -1, 0 }
    assert.same(wanted, device.apply(ctx, identity, "u64", { "f64", inputs }))
    for i, input in ipairs(inputs) do
      assert.equal(wanted[i], gpu.u64(input))
    end
    assert.same({ 1 }, device.apply(ctx, function(n) return n >> 63 end, "u64", { "u64", { -1 } }))
  end)

  for type, digits in pairs { f16 = 11, bf16 = 8, f32 = 24 } do
    it(("rounds to the nearest %s, once, with ties to even"):format(type), function()
      local unit, cast = 2.0 ^ (1 - digits), gpu[type]
      local inputs = { 1 + unit / 2, 1 + unit / 2 + 2 ^ -40, -1 - 1.5 * unit, 1e300, -0.0, 2 ^ -24, 1e-300, 0 / 0 }
      local wanted = { 1, 1 + unit, -1 - 2 * unit, 1 / 0, -0.0, 2 ^ -24, 0.0, 0 / 0 }
      local stored = device.apply(ctx, identity, type, { "f64", inputs })
      local loaded = device.apply(ctx, identity, "f64", { type, wanted })
      local converted = device.apply(ctx, function(x) return cast(x) end, "f64", { "f64", inputs })
      for i, value in ipairs(wanted) do
        for _, got in ipairs { stored[i], loaded[i], converted[i], cast(inputs[i]) } do
          assert.message(("%a gave %a"):format(inputs[i], got)).is_true(device.same(value, got))
        end
      end
      assert.same(
        { -3, 1 + unit },
        device.apply(
          ctx,
          function(n, x) return n < 0 and n or x end,
          type,
          { "i8", { -3, 0 } },
          { "f32", { 0, 1 + unit } }
        )
      )
    end)
  end

  it("reaches past 2^30 elements and 2^32 bytes", function()
    local ok, huge = pcall(ctx.alloc, ctx, "u8", (1 << 32) + 16)
    if not ok then return pending("needs 4 GiB of device memory: " .. tostring(huge)) end
    local _ <close> = huge
    gpu
      .kernel(function(bytes, at)
        bytes[at + 1], bytes[1] = bytes.width >> 30, 9
      end)
      :launch({ threads = 1 }, huge, 1 << 32)
    assert.same({ 4, 9 }, { huge:get((1 << 32) + 1), (huge:get(1)) })
  end)

  it("works on pinned and managed memory", function()
    local pinned, managed = ctx:alloc_host("f32", 3):write { 1, 2, 3 }, ctx:alloc_managed("f32", 3)
    assert.same({ 2, 4, 6 }, gpu.map(function(x) return 2 * x end, managed, pinned):totable())
  end)

  it("refuses a cast of something that is no number, and an intrinsic outside a kernel", function()
    raises.argument("number expected, got string", gpu.f32, "1")
    raises.text("gpu.index can only be called inside a kernel", gpu.index)
  end)

  it("becomes PTX that ptxas accepts", device.assemble)
end)
