-- tex, tld4 and txq against the programming guide's formulas. The tolerances leave room for a GPU's arithmetic.
local cuda = require "cuda"
local needs = require "spec.support.needs"
local probe = require "spec.support.probe"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local sampling = require "spec.support.sampling"
local scratch = require "spec.support.scratch"

local SIZES = { { 7 }, { 5, 3 }, { 3, 4, 5 } }

local function random_values(size)
  local values = {}
  for i = 1, size[1] * (size[2] or 1) * (size[3] or 1) do
    values[i] = math.random(0, 1024) / 1024
  end
  return values
end

-- From three sizes before the texture to three after it, and never on the edge between two texels.
local function random_points(size, normalized)
  local points = {}
  for i = 1, 256 do
    points[i] = {}
    for axis, n in ipairs(size) do
      local reach = i % 4 == 0 and 3 * n or 1
      points[i][axis] = (math.random(-16 * reach, 16 * (n + reach)) / 16 + 1 / 32) / (normalized and n or 1)
    end
  end
  return points
end

describe("a texture fetch", function()
  local ctx
  local forms = {}

  local function run(code, ...)
    forms[code] = true
    return probe.run(ctx, code, ...)
  end

  local function column(code, texture, points, type) return probe.column(run(code, texture, points, type or "f32")) end

  local function array(type, values, ...) return ctx:alloc_array(type, ...):write(values) end

  local function check_against_guide(buffer, size, options)
    local model = setmetatable({ size = size, values = random_values(size) }, { __index = options })
    local points = random_points(size, options.normalized)
    local results = column(probe.fetch(#size, "f32", "f32"), ctx:texture(buffer:write(model.values), options), points)
    local tolerance = options.filter == "linear" and #size / 256 or 0
    for i, point in ipairs(points) do
      local expected = sampling.fetch(model, point)
      if not (math.abs(results[i] - expected) <= tolerance) then -- luacheck: ignore 581 (a NaN must fail too)
        error(("at (%s): got %g, expected %g"):format(table.concat(point, ", "), results[i], expected))
      end
    end
  end

  before_each(function()
    math.randomseed(1)
    ctx = cuda.context()
  end)

  after_each(function() ctx:close() end)

  for _, filter in ipairs { "point", "linear" } do
    for _, mode in ipairs { "clamp", "border", "normalized clamp", "normalized border", "wrap", "mirror" } do
      it(("follows the guide with %s filtering and %s, in arrays and pitched memory"):format(filter, mode), function()
        local address = mode:match "%a+$"
        local function options(rank)
          return {
            filter = filter,
            normalized = mode ~= "clamp" and mode ~= "border",
            address = { table.unpack({ address, address, address }, 1, rank) },
            border = address == "border" and 0.75 or nil,
          }
        end
        for rank, size in ipairs(SIZES) do
          check_against_guide(ctx:alloc_array("f32", table.unpack(size)), size, options(rank))
        end
        check_against_guide(ctx:alloc_pitch("f32", 5, 3), SIZES[2], options(2))
      end)
    end
  end

  it("gives each axis its own address mode", function()
    local options = { filter = "linear", normalized = true, address = { "mirror", "border", "wrap" } }
    check_against_guide(ctx:alloc_array("f32", table.unpack(SIZES[3])), SIZES[3], options)
  end)

  it("weighs neighbours in steps of 1/256", function()
    local points = {}
    for i = 1, 1000 do
      points[i] = { 0.5 + i / 1001 }
    end
    local ramp = ctx:texture(array("f32", { 0, 256 }, 2), { filter = "linear" })
    for i, value in ipairs(column(probe.fetch(1, "f32", "f32"), ramp, points)) do
      assert.is_true(value % 1 == 0 and math.abs(value - 256 * i / 1001) <= 1, value)
    end
  end)

  it("clamps coordinates that are huge or infinite", function()
    for _, filter in ipairs { "point", "linear" } do
      local texture = ctx:texture(array("f32", { 1, 2, 3 }, 3), { filter = filter })
      local points = { { -math.huge }, { -1e30 }, { 1e30 }, { math.huge } }
      assert.same({ 1, 1, 3, 3 }, column(probe.fetch(1, "f32", "f32"), texture, points))
    end
  end)

  it("stays inside the texture at coordinates that mean nothing", function()
    for _, address in ipairs { "clamp", "wrap", "mirror" } do
      local options = { filter = "linear", normalized = true, address = address }
      local texture = ctx:texture(array("f32", { 2, 2, 2 }, 3), options)
      assert.same({ 2, 2, 2 }, column(probe.fetch(1, "f32", "f32"), texture, { { 0 / 0 }, { math.huge }, { -3e38 } }))
    end
  end)

  for type, case in pairs {
    u8 = { "u32", { 0, 1, 128, 255 } },
    i8 = { "i32", { -128, -1, 0, 127 } },
    u16 = { "u32", { 0, 1, 32768, 65535 } },
    i16 = { "i32", { -32768, -1, 0, 32767 } },
    u32 = { "u32", { 0, 1, 1 << 31, (1 << 32) - 1 } },
    i32 = { "i32", { -(1 << 31), -1, 0, (1 << 31) - 1 } },
    f16 = { "f32", { -65504, 2 ^ -24, 1 + 2 ^ -10, math.huge } },
    f32 = { "f32", { -2 ^ 127, 2 ^ -126, 1 + 2 ^ -23, math.huge } },
  } do
    it(("reads %s exactly, with 1, 2 and 4 channels"):format(type), function()
      local result, values = case[1], case[2]
      for _, channels in ipairs { 1, 2, 4 } do
        local name, count = channels > 1 and type .. "x" .. channels or type, 4 // channels
        local function fetched(buffer, rank, coordinate, at)
          local points, flat = {}, {}
          for i = 1, count do
            points[i] = { i - 1 + at, at }
          end
          local code = probe.fetch(rank, (result:gsub("i", "s")), coordinate)
          for _, texel in ipairs(run(code, ctx:texture(buffer:write(values)), points, result)) do
            table.move(texel, 1, channels, #flat + 1, flat)
          end
          return flat
        end
        assert.same(values, fetched(ctx:alloc(name, count), 1, "s32", 0))
        assert.same(values, fetched(ctx:alloc_pitch(name, count, 1), 2, "f32", 0.5))
        assert.same(values, fetched(ctx:alloc_array(name, count, 1), 2, "s32", 0))
      end
    end)
  end

  it("normalises small integers to 0..1 or -1..1", function()
    for type, max in pairs { u8 = 255, i8 = 127, u16 = 65535, i16 = 32767 } do
      local values = type:find "u" and { 0, 1, 100, max } or { -max - 1, -max, -100, max }
      local texture = ctx:texture(ctx:alloc(type, 4):write(values), { read = "normalized" })
      for i, value in ipairs(column(probe.fetch(1, "f32", "s32"), texture, { { 0 }, { 1 }, { 2 }, { 3 } })) do
        assert.near(math.max(-1, values[i] / max), value, 1e-6)
      end
    end
  end)

  it("filters each channel of normalised integers", function()
    local texture = ctx:texture(array("u8x2", { 0, 255, 255, 51 }, 2), { filter = "linear" })
    local texel = run(probe.fetch(1, "f32", "f32"), texture, { { 0.75 } }, "f32")[1]
    assert.near(0.25, texel[1], 1 / 255)
    assert.near(0.8, texel[2], 1 / 255)
  end)

  it("keeps every bit of a float", function()
    local texture = ctx:texture(ctx:alloc("u32", 2):write({ 0x7f800001, 0x80000000 }):cast "f32")
    assert.same({ 0x7f800001, 0x80000000 }, column(probe.fetch(1, "f32", "s32"), texture, { { 0 }, { 1 } }, "u32"))
  end)

  it("gives an integer border for each channel", function()
    local texture = ctx:texture(array("i16x2", { 1, 2 }, 1), { address = "border", border = { -7, 300 } })
    local texel = run(probe.fetch(1, "s32", "f32"), texture, { { 1.5 } }, "i32")[1]
    assert.same({ -7, 300 }, { texel[1], texel[2] })
  end)

  it("gives zero outside linear memory", function()
    local texture = ctx:texture(ctx:alloc("u32", 4):fill(9):view(0, 2))
    assert.same({ 0, 9, 0 }, column(probe.fetch(1, "u32", "s32"), texture, { { -1 }, { 1 }, { 2 } }, "u32"))
  end)

  it("takes a handle for each thread", function()
    local textures, points, expected = {}, {}, {}
    for i = 1, 40 do
      textures[i] = ctx:texture(array("u32", { i }, 1))
      points[i], expected[i] = { 0.5, textures[i].handle, textures[i].handle >> 32 }, i
    end
    assert.same(expected, column("mov.b64 h, {y, z};" .. probe.fetch(1, "u32", "f32"), 0, points, "u32"))
    assert.equal(40, #textures)
  end)

  describe("on a grid of numbers", function()
    local grid

    before_each(function() grid = ctx:texture(array("f32", { 0, 1, 2, 10, 11, 12, 20, 21, 22 }, 3, 3)) end)

    it("adds an offset in texels", function()
      local code = "tex.2d.v4.f32.f32 {a, b, c, d}, [h, {x, y}], {z, w};"
      assert.same({ 2, 20, 22 }, column(code, grid, { { 1.5, 1.5, 1, -1 }, { 1.5, 1.5, -1, 1 }, { 1.5, 1.5, 7, 7 } }))
    end)

    it("finds the one level whichever is asked for", function()
      for _, code in ipairs {
        "tex.base.2d.v4.f32.f32 {a, b, c, d}, [h, {x, y, z, w}];",
        "tex.level.2d.v4.f32.f32 {a, b, c, d}, [h, {x, y}], z;",
        "tex.grad.2d.v4.f32.f32 {a, b, c, d}, [h, {x, y}], {z, w}, {w, z};",
      } do
        assert.same({ 12 }, column(code, grid, { { 2.5, 1.5, 3.0, 0.0 } }))
      end
    end)

    it("reports the texel as resident", function()
      local code = "tex.2d.v4.f32.f32 {a, b, c, d}|p, [h, {x, y}]; selp.f32 a, a, 0f00000000, p;"
      assert.same({ 11 }, column(code, grid, { { 1.5, 1.5 } }))
    end)
  end)

  it("gives halves, singly and in pairs", function()
    local texture = ctx:texture(array("f32x4", { 1, -2, 0.5, 65504 }, 1))
    for _, code in ipairs {
      "tex.1d.v4.f16.f32 {s0, s1, s2, s3}, [h, {x}]; mov.b32 a, {s0, s1}; mov.b32 b, {s2, s3};",
      "tex.1d.v2.f16x2.f32 {a, b}, [h, {x}];",
    } do
      assert.same({ { 0xc0003c00, 0x7bff3800, 0, 0 } }, run(code, texture, { { 0.5 } }, "u32"))
    end
  end)

  it("gathers one channel of four texels, counter-clockwise from the lower left", function()
    local texture = ctx:texture(array("u8x2", { 1, 11, 2, 12, 3, 13, 4, 14 }, 2, 2))
    local code, points = "tld4.%s.2d.v4.u32.f32 {a, b, c, d}, [h, {x, y}];", { { 1.0, 1.0 }, { 0.25, 1.0 } }
    assert.same({ { 3, 4, 2, 1 }, { 3, 3, 1, 1 } }, run(code:format "r", texture, points, "u32"))
    assert.same({ 13, 14, 12, 11 }, run(code:format "g", texture, points, "u32")[1])
  end)

  it("can ask for the texture's size", function()
    local code = "txq.width.b32 a, [h]; txq.height.b32 b, [h]; txq.depth.b32 c, [h];"
    assert.same({ { 3, 4, 5, 0 } }, run(code, ctx:texture(ctx:alloc_array("u8x4", 3, 4, 5)), { {} }, "u32"))
  end)

  it("can ask whether coordinates are normalised", function()
    needs.cpu_driver "NVIDIA documents the answer only for texture references"
    for normalized, expected in pairs { [true] = 1, [false] = 0 } do
      local texture = ctx:texture(ctx:alloc_array("u8", 1), { normalized = normalized })
      assert.same({ expected }, column("txq.normalized_coords.b32 a, [h];", texture, { {} }, "u32"))
    end
  end)

  it("is written here as ptxas takes it", function()
    local codes = { probe.fetch(2, "u32", "f32") }
    for code in pairs(forms) do
      codes[#codes + 1] = code
    end
    local path = scratch.file("forms.ptx", probe.source(table.concat(codes, "\n")))
    local result = process.run { needs.ptxas(), "-arch=sm_75", path, "-o", scratch.path "forms.cubin" }
    assert.equal(0, result.status, result.stderr)
  end)

  describe("that a GPU would answer with meaningless bits", function()
    local function faults(name, text, code, handle)
      needs.cpu_driver "it checks fetches"
      local err = raises.cuda(name, probe.run, ctx, code, handle, { { 0 } }, "u32")
      assert.truthy(err.message:find(text, 1, true), err.message)
      assert.truthy(err.message:find("probe", 1, true), err.message)
    end

    for text, case in pairs {
      ["floats from a texture that gives integers"] = { "alloc_array", "u8", 1, "f32", "f32" },
      ["integers from a texture that gives floats"] = { "alloc_array", "f16", 1, "u32", "f32" },
      ["a 2D access to a 1D texture"] = { "alloc_array", "f32", 2, "f32", "f32" },
      ["by coordinate from 1D linear memory"] = { "alloc", "f32", 1, "f32", "f32" },
    } do
      it("faults: " .. text, function()
        local texture = ctx:texture(ctx[case[1]](ctx, case[2], 4))
        faults("illegal_instruction", text, probe.fetch(table.unpack(case, 3)), texture)
      end)
    end

    local FETCH = probe.fetch(1, "f32", "f32")

    it("faults on a made-up handle", function() faults("illegal_address", "0x0 does not exist", FETCH, 0) end)

    it("faults on a destroyed texture", function()
      local texture = ctx:texture(ctx:alloc_array("f32", 1))
      local handle = texture.handle
      texture:close()
      faults("illegal_address", "was destroyed", FETCH, handle)
    end)

    it("faults on another context's texture", function()
      local other <close> = cuda.context()
      local texture <close> = other:texture(other:alloc_array("f32", 1))
      faults("illegal_address", "belongs to another context", FETCH, texture.handle)
    end)

    it(
      "faults on a surface",
      function()
        faults("illegal_address", "is a surface", FETCH, ctx:surface(ctx:alloc_array("f32", 1, { surface = true })))
      end
    )

    it(
      "faults on a reference that is unbound",
      function() faults("illegal_address", "bound to nothing", probe.fetch(1, "f32", "f32", "first"), 0) end
    )
  end)

  it("that the CPU driver lacks fails the load, by name", function()
    needs.cpu_driver "a GPU has these"
    for code, text in pairs {
      ["tex.a2d.v4.f32.f32 {a, b, c, d}, [h, {x, y, z, w}];"] = "tex.a2d.v4.f32.f32",
      ["tex.cube.v4.f32.f32 {a, b, c, d}, [h, {x, y, z, w}];"] = "tex.cube.v4.f32.f32",
      ["tex.2d.v2.f32.f32 {a, b}, [h, {x, y}];"] = "tex.2d.v2.f32.f32",
      ["tex.2d.v4.f32.f32 {a, b, c, d}, [h, {x, y}], z;"] = "depth comparison",
      ["tex.1d.v4.f32.f32 {a, b, c, d}, [h, {x}], z;"] = "depth comparison",
      ["tex.2d.v4.f32.f32 {a, b, c, d}, [h];"] = "expected [handle, coordinates]",
      ["txq.channel_order.b32 a, [h];"] = "txq.channel_order.b32",
      ["sust.p.2d.b32.trap [h, {x, y}], {z};"] = "sust.p.2d.b32.trap",
      ["suld.b.1d.v4.b64.trap {l0, l1, l0, l1}, [h, {x}];"] = "suld.b.1d.v4.b64.trap",
    } do
      local err = raises.cuda("invalid_ptx", ctx.load_module, ctx, probe.source(code))
      assert.truthy(err.log:find(text, 1, true), err.log)
    end
  end)
end)
