-- The examples under each of compute-sanitizer's tools.
local build = require "spec.support.build"
local examples = require "spec.gpu_check.examples"
local process = require "spec.support.process"
local tools = require "spec.support.tools"

return function(report)
  local sanitizer, missing = tools.cuda_program("compute-sanitizer")
  local skip = missing and "needs compute-sanitizer: " .. missing
  if report.rehearsal then skip = "compute-sanitizer needs a GPU" end
  local cases = {}
  for _, tool in ipairs { "memcheck", "racecheck", "synccheck", "initcheck" } do
    for _, name in ipairs(examples.names()) do
      local wrapper = process.quote("sh", build.root .. "/spec/gpu_check/sanitize.sh", sanitizer or "", tool)
      local case = examples.case(name, wrapper)
      case.name, case.skip = case.name .. " under " .. tool, skip or case.skip
      cases[#cases + 1] = case
    end
  end
  report:cases(cases)
end
