-- Runs each case of the C program in spec/cpu/conformance/ as a spec of the same name.
local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local FOLDER = build.root .. "/spec/cpu/conformance"
local DEFAULTS =
  { LUACUDA_CPU_DEVICES = false, LUACUDA_CPU_MEMORY = false, LUACUDA_CPU_THREADS = false, LUACUDA_CPU_CHECK = false }

for _, file in ipairs(scratch.list(FOLDER)) do
  local topic = file:match("^(.*)%.c$")
  describe("the CPU driver, called from C: " .. tostring(topic), function()
    for name in (topic and scratch.read(FOLDER .. "/" .. file) or ""):gmatch("\n[%u_]*CASE%(([%w_]+)%)") do
      it((name:gsub("_", " ")), function()
        if topic == "footprint" then needs.no_sanitizer "it measures memory" end
        local result = process.run({ build.dir .. "/cpu/conformance", name }, { env = DEFAULTS, timeout = 60 })
        assert.equal(0, result.status, result.stderr)
      end)
    end
  end)
end
