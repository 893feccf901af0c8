-- Loaded by busted in place of spec/support/helper.lua under an emulator: fits the support modules to the platform.
require "spec.support.helper"
local build = require "spec.support.build"
local busted = require "busted"
local cc = require "spec.support.cc"
local left_out = require "spec.platforms.left_out"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local WINDOWS_NAMES = { ["libcuda.so.1"] = "nvcuda.dll", ["libnvToolsExt.so.1"] = "nvToolsExt64_1.dll" }

local on_windows = package.config:sub(1, 1) == "\\"
local reasons = {}
for reason, names in pairs(left_out[on_windows and "windows" or "aarch64"]) do
  for _, name in ipairs(names) do
    reasons[name] = reason
  end
end

-- Wine shows the host's root as the current drive, so a path without the drive serves Wine and the host's shell alike.
local function fit_to_windows()
  build.root = build.root:gsub("^%a:", ""):gsub("\\", "/")
  build.core, build.cpu_driver = build.core:gsub("so$", "dll"), build.cpu_driver:gsub("so$", "dll")
  local link_library = cc.library
  function cc.library(job)
    job.name = WINDOWS_NAMES[job.name] or job.name
    return link_library(job)
  end
  debug.getregistry().spec_system = cc.library { files = { "spec/platforms/windows/system.c" }, lua = true }
end
if on_windows then fit_to_windows() end

local EMULATE = build.root .. "/spec/platforms/emulate"
local link_program = cc.program

--- A script that starts the program in the emulator.
function cc.program(job)
  local path = link_program(job)
  local command = process.quote(EMULATE, on_windows and path .. ".exe" or path)
  local script = scratch.file(job.name or "program", ('#!/bin/sh\nexec %s "$@"\n'):format(command))
  process.output { "chmod", "+x", script }
  return script
end

local run = process.run

--- Starts the conformance program, which make has built, in the emulator too, and gives a nested busted this helper.
function process.run(command, options)
  if command[1] == build.dir .. "/cpu/conformance" then command = { EMULATE, table.unpack(command) } end
  if tostring(command[2]):find "/busted$" then table.insert(command, 3, "--helper=spec/platforms/helper.lua") end
  return run(command, options)
end

busted.subscribe({ "test", "start" }, function(test)
  local function leave_out(reason) test.env.pending(reason) end
  for _, library in ipairs { "nvrtc", "stub_libcuda", "real_libcuda" } do
    needs[library] = function() leave_out("needs NVIDIA's libraries for this platform") end
  end
  function needs.library(name) return tools.library(name) or leave_out(("needs %s for this platform"):format(name)) end
  local reason = reasons[test.name]
  if reason then test.run = function() leave_out(reason) end end
  return nil, true
end)
