local cuda = require "cuda"
local ffmpeg = require "spec.support.ffmpeg"
local file = require "cuda.file"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"
local support = require "spec.cuda.file.support"

describe("a JPEG image", function()
  local ctx, photo
  lazy_setup(function() ctx = cuda.context() end)
  lazy_teardown(function() ctx:close() end)

  local function load(bytes)
    needs.library "TurboJPEG"
    return file.load(ctx, scratch.file("image", bytes))
  end

  local function photograph()
    photo = photo or ffmpeg.photograph("photo.ppm", "rgb24", "scale=601:403") -- of more than one strip
    return photo
  end

  local function cjpeg(options)
    return process.output(("%s %s %s"):format(needs.program "cjpeg", options, process.quote(photograph())))
  end

  local function djpeg(bytes) return process.output({ needs.program "djpeg" }, { stdin = bytes }) end

  local function as_netpbm(image)
    return ("P%d\n%d %d\n255\n"):format(image.type == "u8" and 5 or 6, image.width, image.height) .. image:read()
  end

  for _, options in ipairs {
    "-sample 1x1",
    "-sample 2x1",
    "-sample 1x2",
    "-sample 4x1",
    "-sample 3x2",
    "-sample 2x2,2x1,1x2",
    "-sample 2x2 -restart 1",
    "-progressive",
    "-grayscale",
    "-grayscale -progressive",
    "-rgb",
    "-arithmetic",
  } do
    it(("from cjpeg %s equals djpeg's"):format(options), function()
      local bytes = cjpeg(options)
      assert.is_true(as_netpbm(load(bytes)) == djpeg(bytes))
    end)
  end

  it("is written as cjpeg writes it", function()
    needs.library "TurboJPEG"
    local image, path = file.load(ctx, photograph()), scratch.path("a.JPEG")
    for quality, options in pairs { [90] = {}, [35] = { quality = 35 } } do
      file.save(image, path, options)
      assert.is_true(djpeg(scratch.read(path)) == djpeg(cjpeg("-baseline -sample 1x1 -quality " .. quality)))
    end
  end)

  it("is turned upright as jpegtran turns it, for each EXIF orientation", function()
    local TURNS = {
      "",
      "-flip horizontal",
      "-rotate 180",
      "-flip vertical",
      "-transpose",
      "-rotate 90",
      "-transverse",
      "-rotate 270",
    }
    local function jpegtran(options, bytes)
      return process.output(needs.program "jpegtran" .. " " .. options, { stdin = bytes })
    end
    for _, options in ipairs { "-sample 1x1", "-grayscale" } do
      -- With only the mean of each block kept, turning before and after decoding give the same samples.
      local tables = scratch.file("tables", ("1" .. (" 32767"):rep(63) .. "\n"):rep(2))
      local stored = jpegtran("-crop 600x400+0+0", cjpeg(options .. " -qtables " .. process.quote(tables)))
      for orientation, turn in ipairs(TURNS) do
        local tagged = support.with_exif(stored, support.tiff(orientation % 3 == 0 and "<" or ">", orientation))
        assert.message(turn).is_true(as_netpbm(load(tagged)) == djpeg(jpegtran(turn, stored)))
      end
    end
  end)

  it("stays as it is stored if its EXIF data cannot be read", function()
    local tiff = support.tiff("<", 6)
    assert.equal(8, load(support.with_exif(support.jpeg(16, 8), tiff)).width)
    for _, broken in ipairs { "", tiff:sub(1, 30), support.tiff("<", 9), "II*\0\255\255\255\255" } do
      assert.equal(16, load(support.with_exif(support.jpeg(16, 8), broken)).width)
    end
  end)

  it(
    "loads with other data after it",
    function() assert.equal(128, load(support.jpeg(16, 8) .. "a film"):get(15, 7)) end
  )

  it("loads with the harmless oddities of cameras and phones", function()
    for _, options in ipairs { "", "-progressive" } do
      local whole = cjpeg(options)
      local odd = {
        ["zeros before the end"] = whole:sub(1, -3) .. ("\0"):rep(500) .. "\xff\xd9" .. "a film",
        ["zeros between segments"] = whole:gsub("\xff\xdb", "\0\0\0%0", 1),
        ["an unknown JFIF version"] = whole:gsub("JFIF\0\1", "JFIF\0\2", 1),
        ["an empty range in its scan"] = options == "" and whole:gsub("(\xff\xda\0\12.......)...", "%1\0\0\0", 1)
          or nil,
      }
      local want = djpeg(whole)
      for name, bytes in pairs(odd) do
        assert.message(name).is_true(bytes ~= whole and as_netpbm(load(bytes)) == want)
      end
    end
  end)

  it("is refused if data is left over after the last block", function()
    local whole = cjpeg ""
    local longer = whole:sub(1, -3) .. ("left over"):rep(20) .. "\xff\xd9"
    assert.matches("damaged", raises.cuda("invalid_value", load, longer).message)
  end)

  it("is refused wherever it is cut off", function()
    for _, whole in ipairs { cjpeg "", cjpeg "-progressive" } do
      for _, length in ipairs { 2, 3, 100, 620, #whole // 2, #whole - 100 } do
        assert.matches("cut off", raises.cuda("invalid_value", load, whole:sub(1, length)).message)
      end
    end
  end)

  it("is refused if part of its data is missing", function()
    local whole = cjpeg ""
    assert.matches("damaged", raises.cuda("invalid_value", load, whole:sub(1, 3000) .. whole:sub(9000)).message)
  end)

  it(
    "in CMYK is refused by name",
    function() assert.matches("CMYK", raises.cuda("not_supported", load, support.jpeg(16, 8, 4)).message) end
  )

  it("is not written from a buffer that it cannot hold", function()
    needs.library "TurboJPEG"
    raises.argument("no alpha", file.save, ctx:alloc("u8x4", 4), scratch.path("a.jpg"))
    raises.argument("at most 65500", file.save, ctx:alloc("u8", 65501), scratch.path("a.jpg"))
  end)
end)
