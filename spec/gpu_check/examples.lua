-- Each program in examples/ as a case. An example checks its own results, and by default runs with no arguments.
local build = require "spec.support.build"
local photograph = require "spec.gpu_check.photograph"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local examples = {}

--- Three grey frames: the photograph's red, green and blue.
local function video_of(photo)
  local width, height, pixels = scratch.read(photo):match("^P6%s+(%d+)%s+(%d+)%s+255%s(.*)")
  local video = ("YUV4MPEG2 W%d H%d F25:1 Cmono\n"):format(width, height)
  for _, channel in ipairs { "(.)..", ".(.).", "..(.)" } do
    video = video .. "FRAME\n" .. pixels:gsub(channel, "%1")
  end
  return scratch.file("photograph.y4m", video)
end

-- For an example that takes the photograph: its arguments as shell text. An example that cannot check itself also
-- names its output, which must equal what the CPU driver gives.
local WITH_PHOTOGRAPH = {
  demo = function(photo) return process.quote(".", photo), "demo.p[np][gm]" end,
  blur = function(photo) return process.quote("blurred.ppm", photo) end,
  equalize = function(photo) return process.quote("equalized.ppm", photo), "equalized.ppm" end,
  y4m_filter = function(photo) return ("<%s >out.y4m"):format(process.quote(video_of(photo))), "out.y4m" end,
}

--- The names in EXAMPLES, or else those of all the examples.
function examples.names()
  local names = {}
  for name in (os.getenv("EXAMPLES") or ""):gmatch("[^%s,]+") do
    names[#names + 1] = name
  end
  if #names > 0 then return names end
  for _, file in ipairs(scratch.list("examples")) do
    names[#names + 1] = file:match("^(.*)%.lua$")
  end
  return names
end

local nvrtc, no_nvrtc = tools.nvrtc()
local photo, no_photo = photograph()

--- The case for Report:cases. `wrapper` is the shell text of a program that the example is to run under.
function examples.case(name, wrapper)
  local case, path = { name = "examples/" .. name .. ".lua" }, ("%s/examples/%s.lua"):format(build.root, name)
  local arguments, output = "", nil
  if WITH_PHOTOGRAPH[name] then
    if not photo then return { name = case.name, skip = "needs a photograph: " .. no_photo } end
    arguments, output = WITH_PHOTOGRAPH[name](photo)
  end
  if not nvrtc and scratch.read(path):find(":compile%f[%W]") then case.skip = "needs NVRTC: " .. no_nvrtc end

  local run = process.quote(build.lua, path) .. " " .. arguments
  case.command = ("cd %s && %s %s"):format(process.quote(scratch.dir()), wrapper or "", run)
  if output and not wrapper then
    local compare = " && mkdir cpu && (cd cpu && LUACUDA_DRIVER=cpu %s) >/dev/null && cmp %s cpu/%s && echo %s"
    local verdict = process.quote(output .. " equals the CPU driver's, byte for byte")
    case.command = case.command .. compare:format(run, output, output, verdict)
  end
  return case
end

return examples
