-- A function that builds clock.c, and gives the library's path.
local cc = require "spec.support.cc"

return function() return cc.library { files = { "spec/bench/support/clock.c" }, lua = true, shared = "clock" } end
