-- The module of system.c, built once for a run, and `PRELUDE`: one line that gives a child the local `system`.
local cc = require "spec.support.cc"

local registry = debug.getregistry() -- busted forgets modules between spec files
registry.spec_system = registry.spec_system
  or cc.library { files = { "spec/support/system.c" }, flags = { "-Wl,-z,nodelete" }, lua = true, shared = "system" }

local system = assert(package.loadlib(registry.spec_system, "luaopen_system"))()
system.PRELUDE = ('local system = assert(package.loadlib(%q, "luaopen_system"))() '):format(registry.spec_system)

return system
