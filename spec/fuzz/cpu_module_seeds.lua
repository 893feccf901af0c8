-- A small module for each check of the instruction specs, and binary images from NVIDIA's tools.
local forms = require "spec.cpu.ptx.support.forms"
local images = require "spec.support.images"
local program = require "spec.cpu.ptx.support.program"
local scratch = require "spec.support.scratch"

local FOLDER, FAMILY = "spec/cpu/ptx/", "spec.cpu.ptx.support.family"
local HEADER = ".version 8.1\n.target sm_90\n.address_size 64\n"
local FORMS_PER_SEED = 4

local seeds = {
  images.fatbin(images.saxpy),
  images.fatbin(images.saxpy, { cubin = true }),
  images.fatbin(images.saxpy, { compress = true }),
  images.cubin(images.saxpy),
  images.cubin(images.saxpy, { "-lineinfo" }),
}

local function some_of(define)
  local all = {}
  define(function(...) all[#all + 1] = { ... } end)
  return function(add)
    for i = 1, #all, #all // FORMS_PER_SEED + 1 do
      add(table.unpack(all[i]))
    end
  end
end

local collector = {
  forms = function(...) seeds[#seeds + 1] = HEADER .. forms.build("k", some_of(select(-1, ...))) end,
  program = function(...) seeds[#seeds + 1] = HEADER .. program.build("k", select(-1, ...)) end,
}

-- The specs run outside busted, with their checks handed to the collector.
package.loaded[FAMILY] = function(_, define) define(collector) end
local function skip() end
local environment = setmetatable({ describe = skip, it = skip }, { __index = _G })
for _, name in ipairs(scratch.list(FOLDER)) do
  local source = name:find "_spec%.lua$" and scratch.read(FOLDER .. name) or ""
  if source:find(FAMILY, 1, true) then assert(load(source, "@" .. FOLDER .. name, "t", environment))() end
end

return seeds
