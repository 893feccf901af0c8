-- What the driver does where NVIDIA's documentation is silent, beside what the CPU driver does.
local build = require "spec.support.build"

return function(report) report:follow("the probes", { build.lua, "spec/gpu_check/probes/init.lua" }) end
