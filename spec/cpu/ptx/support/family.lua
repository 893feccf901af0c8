-- Turns a family of instructions into specs: one for each check, and one that ptxas accepts the PTX of them all.
local build = require "spec.support.build"
local busted = require "busted"
local cuda = require "cuda"
local forms = require "spec.cpu.ptx.support.forms"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local program = require "spec.cpu.ptx.support.program"
local scratch = require "spec.support.scratch"

local OLDEST_TARGET = 75

local function module_text(sm, code)
  return (".version %s\n.target sm_%d\n.address_size 64\n%s"):format(sm >= 90 and "8.4" or "7.8", sm, code)
end

-- The CPU driver runs PTX for any target, whatever capability it reports.
local function can_run(device, sm)
  local major, minor = device:compute_capability()
  return major * 10 + minor >= sm or build.driver == "cpu"
end

local function assemble(sm, code)
  local source = scratch.file("family.ptx", module_text(sm, code))
  process.output { needs.ptxas(), "-O0", "-arch=sm_" .. sm, source, "-o", source .. ".cubin" }
end

-- `define` gets a table of two functions, each of which takes a title and may take the least target first:
--   forms([sm,] title, function(add) ... end), where add(text, results, operands, model) is as in forms.lua;
--   program([sm,] title, {...}), as in program.lua.
local function family(name, define)
  busted.describe(name, function()
    local ctx
    local code_by_target, count = {}, 0
    busted.lazy_setup(function() ctx = cuda.context() end)
    busted.lazy_teardown(function() return ctx and ctx:close() end)

    local function add_check(make, sm, title, content)
      count = count + 1
      local code, run = make("check" .. count, content)
      code_by_target[sm] = (code_by_target[sm] or "") .. code
      busted.it(title, function()
        if not can_run(ctx.device, sm) then pending(("needs a GPU of sm_%d or newer"):format(sm)) end
        local module <close> = ctx:load_module(module_text(sm, code))
        local failure = run(ctx, module)
        if failure then error(failure, 0) end
      end)
    end

    local function checker(make)
      return function(...)
        if type(...) == "number" then return add_check(make, ...) end
        return add_check(make, OLDEST_TARGET, ...)
      end
    end

    define { forms = checker(forms.build), program = checker(program.build) }

    busted.it("is PTX that ptxas accepts", function()
      for sm, code in pairs(code_by_target) do
        assemble(sm, code)
      end
    end)
  end)
end

return family
