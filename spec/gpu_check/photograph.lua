local build = require "spec.support.build"
local lfs = require "lfs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

--- The path of the photograph as a PPM file, or nil and a reason.
return function()
  local packed = build.kit .. "/photograph.ppm"
  if lfs.attributes(packed) then return packed end
  local png, no_photograph = tools.photograph()
  local ffmpeg, no_ffmpeg = tools.program("ffmpeg")
  if not (png and ffmpeg) then return nil, no_photograph or no_ffmpeg end
  local path = scratch.path("photograph.ppm")
  process.output { ffmpeg, "-v", "error", "-i", png, path }
  return path
end
