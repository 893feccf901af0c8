-- CI runs no fuzzer, and the seeds are made from other specs, so this notices when a change to those breaks them.
local needs = require "spec.support.needs"
local process = require "spec.support.process"

describe("the fuzzers", function()
  it("each have seeds", function()
    needs.ptxas()
    needs.fatbinary()
    needs.decompressors()
    process.lua_output [[
      local scratch = require "spec.support.scratch"
      for _, file in ipairs(scratch.list "spec/fuzz") do
        local name = file:match "(.*)%.c$"
        if name then assert(#require("spec.fuzz." .. name .. "_seeds") > 0, name) end
      end
      scratch.remove_all()]]
  end)
end)
