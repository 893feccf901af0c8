local ffmpeg = require "spec.support.ffmpeg"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local function demo(image, with_libpng)
  local folder, env = scratch.dir(), { LUACUDA_NVRTC = "none" }
  env.LUACUDA_PNG = with_libpng and needs.library "libpng" or "none"
  return process.script("examples/demo.lua", { args = { folder, image }, env = env }), folder
end

describe("the demo", function()
  it("reverses and outlines the tiles of a photograph as FFmpeg's filters do", function()
    local photo = ffmpeg.photograph("my photo.png", "rgb24", "crop=448:300")
    local result, folder = demo(photo, true)
    assert.matches("output  " .. folder .. "/demo.png", process.succeeded(result), 1, true)
    local outline = "'if(X * Y * (W - 1 - X) * (H - 1 - Y), p(X, Y), floor(p(X, Y) / 2))'"
    local filter = ("untile=4x4,geq=i=nearest:r=%s:g=%s:b=%s,reverse,tile=4x4"):format(outline, outline, outline)
    local expected = ffmpeg.pixels(photo, "rgb24", filter)
    assert.is_true(ffmpeg.pixels(folder .. "/demo.png", "rgb24") == expected)
  end)

  it("draws a test card as PPM when it has no image and no libpng, and reports the driver, device and pitch", function()
    local result, folder = demo()
    local pitch = process.succeeded(result):match("^driver  %a+ %(.+%)\ndevice  .+\npitch   (%d+) bytes")
    assert.is_true(tonumber(pitch) >= 640 * 3)
    assert.matches("^P6\n640 480\n255\n", scratch.read(folder .. "/demo.ppm"):sub(1, 20))
  end)

  it("takes a JPEG", function()
    needs.library "TurboJPEG"
    local result = demo(ffmpeg.photograph("photo.JPG", "yuvj420p", "scale=64:48"))
    assert.matches("photo.JPG, 64 x 48 u8x3", process.succeeded(result), 1, true)
  end)

  it("takes a grey image smaller than its grid", function()
    local result, folder = demo(scratch.file("tiny.pgm", "P5 2 1 65535 \2\4\6\8"))
    process.succeeded(result)
    assert.equal("P5\n2 1\n65535\n\3\4\1\2", scratch.read(folder .. "/demo.pgm"))
  end)

  it("says in one line what is wrong with its image", function()
    local result = demo(scratch.file("photo.png", "\x89PNG"))
    assert.equal(1, result.status)
    assert.matches("^demo: [^\n]*photo.png: a PNG file needs libpng[^\n]*\n$", result.stderr)
  end)
end)
