-- The main job: the demo on a photograph, alone, and then the other examples.
local examples = require "spec.gpu_check.examples"

return function(report)
  report:cases { examples.case("demo") }
  local cases = {}
  for _, name in ipairs(examples.names()) do
    if name ~= "demo" then cases[#cases + 1] = examples.case(name) end
  end
  report:cases(cases)
end
