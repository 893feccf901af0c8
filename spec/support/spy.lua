-- Builds a driver that stands between the binding and the driver under test, to record calls and to make them fail.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local spy = {}

--- Every function that the binding declares: { name, symbol, need, parameters (C text), arguments (C text) }.
function spy.functions()
  local list = {}
  local header = scratch.read(build.root .. "/src/driver/abi/functions.h"):gsub("\\\n", " ")
  for name, symbol, need, parameters in header:gmatch("X%((cu%w+),%s*([%w_]+),%s*(%u+),%s*(%b())") do
    local arguments = {}
    for argument in parameters:gmatch("([%w_]+)%s*[,)]") do
      if argument ~= "void" then arguments[#arguments + 1] = argument end
    end
    list[#list + 1] = {
      name = name,
      symbol = symbol,
      need = need,
      parameters = parameters,
      arguments = table.concat(arguments, ", "),
    }
  end
  return list
end

local FORWARDER = [[
CUresult $export$parameters {
  static void *spy_real;
  int spy_answer;
  if (!spy_enter("$name", "$symbol", &spy_real, &spy_answer)) return (CUresult)spy_answer;
  return (CUresult)spy_leave("$name", (int)((CUresult(*)$parameters)spy_real)($arguments), spy_answer);
}
]]

--- The path of a new spy. Options: `export` maps a function's name to another symbol for it, or to false to leave it
--- out; `source` is more C; `name` is the file's; `shared` is as in spec.support.cc.
function spy.library(options)
  options = options or {}
  local parts = { '#include "driver/abi/abi.h"\n#include "spy.h"', options.source or "" }
  for _, entry in ipairs(spy.functions()) do
    entry.export = (options.export or {})[entry.name]
    if entry.export == nil then entry.export = entry.symbol end
    if entry.export then parts[#parts + 1] = FORWARDER:gsub("%$(%a+)", entry) end
  end
  return cc.library {
    source = table.concat(parts, "\n"),
    files = { "spec/support/spy.c" },
    flags = { "-Ispec/support", "-O0", "-g0", "-Wl,-Bsymbolic" },
    lua = true,
    name = options.name,
    shared = options.shared,
  }
end

local registry = debug.getregistry() -- busted forgets modules between spec files

--- The environment in which a child uses `library` (default: a plain spy) in front of the driver under test.
function spy.env(library, extra)
  if not library then registry.spec_spy = registry.spec_spy or spy.library { shared = "spy" } end
  local backends = { cpu = build.cpu_driver, nvidia = "libcuda.so.1", auto = build.cpu_driver }
  local env = { LUACUDA_DRIVER = library or registry.spec_spy, SPY_BACKEND = backends[build.driver] or build.driver }
  for name, value in pairs(extra or {}) do
    env[name] = value
  end
  return env
end

--- One line that gives a child the locals `cuda` and `spy`.
spy.PRELUDE = 'package.loadlib(os.getenv "LUACUDA_DRIVER", "without_polling")() '
  .. 'local cuda, spy = require "cuda", assert(package.loadlib(os.getenv "LUACUDA_DRIVER", "luaopen_spy"))() '

--- The stdout of Lua source that must succeed behind a spy. Options: library, env.
function spy.output(source, options)
  options = options or {}
  return process.lua_output(spy.PRELUDE .. source, { env = spy.env(options.library, options.env) })
end

return spy
