local cuda = require "cuda"
local ffmpeg = require "spec.support.ffmpeg"
local file = require "cuda.file"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"
local support = require "spec.cuda.file.support"

local chunk, png = support.chunk, support.png

-- The stored pixel format, the buffer's type, and FFmpeg's name for that type.
local FORMATS = {
  { "gray", "u8", "gray" },
  { "ya8", "u8x2", "ya8" },
  { "rgb24", "u8x3", "rgb24" },
  { "rgba", "u8x4", "rgba" },
  { "gray16be", "u16", "gray16le" },
  { "ya16be", "u16x2", "ya16le" },
  { "rgb48be", "u16x3", "rgb48le" },
  { "rgba64be", "u16x4", "rgba64le" },
}

describe("a PNG image", function()
  local ctx
  lazy_setup(function() ctx = cuda.context() end)
  lazy_teardown(function() ctx:close() end)

  local function load(bytes, options)
    needs.library "libpng"
    return file.load(ctx, scratch.file("image", bytes), options)
  end

  it("of each type has FFmpeg's samples, read plain or interlaced, and written", function()
    needs.library "libpng"
    local dir, program = scratch.dir(), needs.program "ffmpeg"
    local encode, decode, noise = { program, "-v", "error" }, { program, "-v", "error" }, {}
    local function append(list, ...) table.move({ ... }, 1, select("#", ...), #list + 1, list) end
    math.randomseed(1)
    for i, format in ipairs(FORMATS) do
      local _, type, native = table.unpack(format)
      local view = ctx:alloc_pitch(type, 40, 30):view(1, 2, 37, 23)
      noise[i] = (" "):rep(view.size):gsub(".", function() return string.char(math.random(0, 255)) end)
      file.save(view:write(noise[i]), ("%s/ours%d.PNG"):format(dir, i))
      scratch.write(("%s/in%d"):format(dir, i), noise[i])
      append(encode, "-f", "rawvideo", "-pix_fmt", native, "-s", "37x23", "-i", "in" .. i)
      append(decode, "-i", ("ours%d.PNG"):format(i))
    end
    for i, format in ipairs(FORMATS) do
      local stored, _, native = table.unpack(format)
      append(encode, "-map", i - 1, "-pix_fmt", stored, "-pred", "mixed", i .. "plain.png")
      append(encode, "-map", i - 1, "-pix_fmt", stored, "-flags", "+ildct", i .. "interlaced.png")
      append(decode, "-map", i - 1, "-pix_fmt", native, "-f", "rawvideo", "out" .. i)
    end
    process.output(encode, { cwd = dir })
    process.output(decode, { cwd = dir })
    for i, format in ipairs(FORMATS) do
      assert.message(format[2]).is_true(scratch.read(dir .. "/out" .. i) == noise[i])
      for interlace, name in pairs { [0] = "plain.png", "interlaced.png" } do
        local bytes = scratch.read(dir .. "/" .. i .. name)
        local image = load(bytes)
        assert.same({ interlace, format[2], 37, 23 }, { bytes:byte(29), image.type, image.width, image.height })
        assert.message(format[2] .. name).is_true(image:read() == noise[i])
      end
    end
  end)

  it("of several strips has FFmpeg's samples, in a stream too", function()
    local path = ffmpeg.photograph("large.png", "rgb24", "scale=701:600")
    local expected = ffmpeg.pixels(path, "rgb24")
    assert.is_true(load(scratch.read(path)):read() == expected)
    local _ <close> = ctx:stream():use()
    assert.is_true(load(scratch.read(path)):read() == expected)
  end)

  local PALETTE = chunk("PLTE", "\1\2\3\4\5\6\7\8\9")
  for name, case in pairs {
    ["1-bit grey"] = { png(3, 1, 1, 0, "\0\xa0"), "u8", { 255, 0, 255 } },
    ["2-bit grey"] = { png(3, 1, 2, 0, "\0\x6c"), "u8", { 85, 170, 255 } },
    ["4-bit grey with a transparent value"] = {
      png(2, 1, 4, 0, "\0\x1e", chunk("tRNS", "\0\1")),
      "u8x2",
      { 17, 0, 238, 255 },
    },
    ["a 2-bit palette"] = { png(2, 1, 2, 3, "\0\x80", PALETTE), "u8x3", { 7, 8, 9, 1, 2, 3 } },
    ["a palette with alpha"] = {
      png(2, 1, 8, 3, "\0\0\1", PALETTE .. chunk("tRNS", "\99")),
      "u8x4",
      { 1, 2, 3, 99, 4, 5, 6, 255 },
    },
    ["a transparent colour"] = {
      png(1, 1, 16, 2, "\0\1\0\0\2\0\3", chunk("tRNS", "\1\0\0\2\0\3")),
      "u16x4",
      { 256, 2, 3, 0 },
    },
    ["a gamma, which is not applied"] = { png(1, 1, 8, 0, "\0\100", chunk("gAMA", "\0\1\x86\xa0")), "u8", { 100 } },
    ["a colour profile that is nonsense"] = { png(1, 1, 8, 0, "\0\100", chunk("iCCP", "x\0\0y")), "u8", { 100 } },
  } do
    it("loads with " .. name, function()
      local image = load(case[1])
      assert.same({ case[2], case[3] }, { image.type, image:totable() })
    end)
  end

  it(
    "keeps grey samples of under 8 bits unscaled on request",
    function() assert.same({ 1, 2, 3 }, load(png(3, 1, 2, 0, "\0\x6c"), { scale = false }):totable()) end
  )

  it("is refused if its transparency would be lost", function()
    for _, chunks in ipairs { PALETTE .. chunk("tRNS", ("\99"):rep(200)), chunk("tRNS", "\99") .. PALETTE } do
      assert.matches("tRNS", raises.cuda("invalid_value", load, png(2, 1, 8, 3, "\0\0\1", chunks)).message)
    end
    assert.equal("\1\2", load(png(1, 1, 8, 4, "\0\1\2", chunk("tRNS", "\0\1"))):read()) -- it has its own alpha
  end)

  it("is refused wherever it is cut off, and whichever byte is damaged", function()
    local whole = png(2, 1, 8, 3, "\0\0\1", PALETTE .. chunk("tRNS", "\99"))
    load(whole):close()
    local free = ctx:memory_info()
    for at = 3, #whole do
      assert.matches("cut off", raises.cuda("invalid_value", load, whole:sub(1, at - 1)).message)
      raises.cuda("invalid_value", load, whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 4) .. whole:sub(at + 1))
    end
    needs.cpu_driver "other programs change a GPU's free memory"
    assert.is_true(ctx:memory_info() >= free)
  end)

  it(
    "names converted line ends",
    function() raises.text("line ends", load, (png(1, 1, 8, 0, "\0\1"):gsub("\r\n", "\n"))) end
  )

  it("is not written from a volume or an empty buffer", function()
    needs.library "libpng"
    raises.argument("no depth", file.save, ctx:alloc("u8", 2, 2, 2), scratch.path("a.png"))
    raises.argument("cannot be empty", file.save, ctx:alloc("f32", 0, 2), scratch.path("a.png"))
  end)
end)
