-- Compares file.load with the decoding library alone, on a photograph of 5 megapixels, on the CPU driver.
-- `make bench-files` runs it. With the argument "quick" it only shows that the programs run.
local cc = require "spec.support.cc"
local ffmpeg = require "spec.support.ffmpeg"
local footprint = require "spec.bench.support.footprint"
local process = require "spec.support.process"
local report = require "spec.bench.support.report"
local scratch = require "spec.support.scratch"
local support = require "spec.cuda.file.support"

local TRIES, WIDTH, HEIGHT = 5, 2560, 1920
if arg[1] == "quick" then
  TRIES, WIDTH, HEIGHT = 1, 512, 384
end

local decode = cc.program { files = { "spec/bench/support/decode.c" }, libs = { "-lpng", "-lturbojpeg" } }
-- The noise stands in for the detail that enlarging cannot give.
local ppm = ffmpeg.photograph("a.ppm", "rgb24", ("scale=%d:%d,noise=alls=8"):format(WIDTH, HEIGHT))

local function png()
  local path = scratch.path("a.png")
  process.output { "ffmpeg", "-i", ppm, "-pred", "mixed", "-compression_level", "3", path }
  return path
end

local function jpeg(...) return process.output { "cjpeg", "-quality", "90", ... } end

report.heading(("Loading %d x %d RGB pixels, on the CPU driver"):format(WIDTH, HEIGHT))
for _, job in ipairs {
  { "PNG", "png", png() },
  { "JPEG", "jpeg", scratch.file("a.jpg", jpeg(ppm)) },
  { "JPEG, turned", "jpeg", scratch.file("a.jpg", support.with_exif(jpeg(ppm), support.tiff("<", 6))) },
  { "JPEG, progressive", "jpeg", scratch.file("a.jpg", jpeg("-progressive", ppm)) },
} do
  local label, kind, path = table.unpack(job)
  local ours, theirs, peak = math.huge, math.huge, math.huge
  for _ = 1, TRIES do
    local cost = footprint.measure(1, { "load_file", 0, path })
    ours, peak = math.min(ours, cost.seconds), math.min(peak, cost.bytes)
    theirs = math.min(theirs, tonumber(process.output { decode, kind, path }))
  end
  report.row(
    label .. ": ms, ours and the library's",
    report.cell("%.0f", ours * 1e3),
    report.cell("%.0f", theirs * 1e3)
  )
  report.target(label .. ": time / the library's", ours / theirs, "at most", 1.2)
  report.target(label .. ": copies beyond the buffer", peak / (3 * WIDTH * HEIGHT) - 1, "at most", 1)
end
scratch.remove_all()
