local build = require "spec.support.build"
local images = require "spec.support.images"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local spy = require "spec.support.spy"
local workload = require "spec.robustness.workload"

local PARTS = { "images", "ipc", "pool", "foreign_stream", table.unpack(workload.order) }

-- Reached like the rest, but leaving these out changes nothing that the workload can see.
local NO_EFFECT = {
  cuParamSetTexRef = "drivers bind every reference of the module, whether it is named or not",
}

local fatbin

local function run(part, library, env)
  fatbin = fatbin or scratch.file("workload.fatbin", images.fatbin(workload.PTX, { compress = true }))
  env = spy.env(library, env)
  env.LUACUDA_CPU_DEVICES = "2"
  return process.script("spec/robustness/surface.lua", { args = { part, fatbin }, env = env, timeout = 20 })
end

describe("every driver function", function()
  local callers = {} -- the parts that call each function

  local function record()
    for _, part in ipairs(next(callers) and {} or { "peer_access", table.unpack(PARTS) }) do
      for name in process.succeeded(run(part)):gmatch "%S+" do
        callers[name] = callers[name] or {}
        callers[name][part] = true
      end
    end
  end

  it("is reached from Lua", function()
    needs.cpu_driver "peer calls need two devices"
    record()
    local missed = {}
    for _, entry in ipairs(spy.functions()) do
      if not callers[entry.name] then missed[#missed + 1] = entry.name end
    end
    assert.same({}, missed)
  end)

  it("has its effect checked: the workload fails when the call does nothing", function()
    needs.cpu_driver "skipping calls is not safe on a GPU"
    needs.no_sanitizer "a skipped call leaves its outputs unset"
    record()
    local unchecked = {}
    for name, parts in pairs(callers) do
      local noticed = NO_EFFECT[name]
      for part in pairs(parts) do
        noticed = noticed or run(part, nil, { SPY_SKIP = name }).status ~= 0
      end
      if not noticed then unchecked[#unchecked + 1] = name end
    end
    assert.same({}, unchecked)
  end)

  it("is in the manual's table, once", function()
    local listed, declared = {}, {}
    for cell in scratch.read(build.root .. "/docs/topics/driver-functions.md"):gmatch "\n| (.-) | [^\n]*`[^\n]* |" do
      for name in cell:gmatch "`(cu%w+)`" do
        listed[name] = (listed[name] or 0) + 1
      end
    end
    for _, entry in ipairs(spy.functions()) do
      declared[entry.name] = 1
    end
    assert.same(declared, listed)
  end)
end)

describe("a driver that reports CUDA 11.0 and lacks the newer symbols", function()
  it("runs the whole workload", function()
    local library = spy.library {
      export = {
        cuDriverGetVersion = false,
        cuMemPoolCreate = false,
        cuMemAllocFromPoolAsync = false,
        cuMemFreeAsync = false,
        cuFuncGetParamInfo = false,
        cuIpcOpenMemHandle = "cuIpcOpenMemHandle",
      },
      source = "CUresult cuDriverGetVersion(int *version) { *version = 11000; return CUDA_SUCCESS; }",
    }
    for _, part in ipairs(PARTS) do
      local result = run(part, library)
      assert.equal(0, result.status, result.stderr)
    end
  end)
end)
