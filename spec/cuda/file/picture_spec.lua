local cuda = require "cuda"
local file = require "cuda.file"
local needs = require "spec.support.needs"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local NAN, INF = 0 / 0, math.huge

describe("a picture of a buffer", function()
  local ctx
  lazy_setup(function() ctx = cuda.context() end)
  lazy_teardown(function() ctx:close() end)

  local function draw(buf, options, name)
    needs.library "libpng"
    local path = scratch.path(name or "a.png")
    file.save(buf, path, options)
    return file.load(ctx, path)
  end

  local function row(type, values)
    local channels = tonumber(type:match "x(%d)") or 1
    return ctx:alloc(type, #values // channels):write(values)
  end

  for name, case in pairs {
    ["runs from the least finite value to the greatest"] = {
      "f32",
      { -1, 0, 4, -INF, INF },
      "u8",
      { 0, 51, 255, 0, 255 },
    },
    ["has NaN in magenta"] = { "f16", { 1, NAN, 2 }, "u8x3", { 0, 0, 0, 255, 0, 255, 255, 255, 255 } },
    ["has a constant in mid grey"] = { "bf16", { 7, 7 }, "u8", { 128, 128 } },
    ["spans the whole range of doubles"] = { "f64", { -1.5e308, 0.9e308, 1.5e308 }, "u8", { 0, 204, 255 } },
    ["takes u64 as unsigned"] = { "u64", { 0, -1 }, "u8", { 0, 255 } },
    ["keeps three channels as colours"] = { "f32x3", { 0, 0.2, 1, 1, NAN, 1 }, "u8x3", { 0, 51, 255, 255, 0, 255 } },
    ["keeps alpha out of the range"] = { "f32x4", { 0, 1, 5, 0.2 }, "u8x4", { 0, 51, 255, 51 } },
    ["is opaque if the fourth channel is padding"] = { "f32x4", { 0, 1, 5, 0 }, "u8x4", { 0, 51, 255, 255 } },
    ["shows a complex number's magnitude"] = { "f32x2", { 0, 0, 0, -1, 3, 4 }, "u8", { 0, 51, 255 } },
    ["clamps to min and max"] = { "i32", { -9, 1, 9 }, "u8", { 0, 51, 255 }, { min = 0, max = 5 } },
    ["finds the bound that is not given"] = { "u8", { 1, 5 }, "u8", { 51, 255 }, { min = 0 } },
    ["is black below a min that no value reaches"] = { "f32", { 1, 5 }, "u8", { 0, 0 }, { min = 6 } },
  } do
    it(name, function()
      local image = draw(row(case[1], case[2]), case[5])
      assert.same({ case[3], case[4] }, { image.type, image:totable() })
    end)
  end

  -- Matplotlib's colours 0, 64, 128, 192 and 255.
  for colormap, expected in pairs {
    viridis = { 68, 1, 84, 59, 82, 139, 33, 145, 140, 94, 201, 98, 253, 231, 37 },
    coolwarm = { 59, 76, 192, 141, 176, 254, 221, 220, 220, 244, 152, 122, 180, 4, 38 },
  } do
    it("has the colours of " .. colormap, function()
      local found = draw(row("u8", { 0, 64, 128, 192, 255 }), { colormap = colormap }):totable()
      for i, level in ipairs(expected) do
        assert.near(level, found[i], 1)
      end
    end)
  end

  it("has a volume's slices one below another", function()
    local image = draw(ctx:alloc_pitch("f32", 1, 2, 2):write { 0, 1, 2, 5 })
    assert.same({ 1, 4, { 0, 51, 102, 255 } }, { image.width, image.height, image:totable() })
  end)

  it("can be a PPM or a JPEG", function()
    assert.same({ 0, 0, 0, 51, 51, 51 }, draw(row("f32", { 0, 1 }), { max = 5 }, "a.ppm"):totable())
    needs.library "TurboJPEG"
    assert.near(51, draw(ctx:alloc("f32", 8, 8):fill(1), { min = 0, max = 5 }, "a.jpg"):get(3, 3), 1)
    assert.near(51, draw(ctx:alloc("u16", 8, 8):fill(51 * 257), nil, "a.jpg"):get(3, 3), 1)
  end)

  it("refuses options that make no sense", function()
    local buf = row("f32", { 1 })
    raises.argument("'gray', 'viridis' or 'coolwarm', got 'jet'", draw, buf, { colormap = "jet" })
    raises.argument("min must be a finite number", draw, buf, { min = NAN })
    raises.argument("min must not be greater", draw, buf, { min = 2, max = 1 })
    raises.argument("quality does not apply to a .png file", draw, buf, { quality = 50 })
    raises.argument("colormap does not apply to a .npy file", draw, buf, { colormap = "gray" }, "a.npy")
  end)
end)
