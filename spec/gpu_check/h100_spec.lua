local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

local function stand_in() return process.foreign_env { LD_LIBRARY_PATH = build.dir .. "/h100" } end

describe("the stand-in for an H100", function()
  it("passes for NVIDIA's driver, says that it is a rehearsal, and runs kernels", function()
    local output = process.lua_output(
      [[
      local cuda, gpu = require "cuda", require "cuda.gpu"
      local driver = cuda.load "nvidia"
      local ctx <close> = cuda.context()
      local out = ctx:alloc("i32", 3)
      gpu.kernel(function(o) o[gpu.index()] = gpu.index() * 7 end):launch({ grid = 1, block = 3 }, out)
      local function attribute(name) return ctx.device:attribute(name) end
      print(driver.kind, driver.path:match "h100/libcuda%.so%.1$", ctx.device.name:match "H100.*(rehearsal)")
      print(attribute "multiprocessor_count", ctx.device:compute_capability())
      print(table.unpack(out:totable()))]],
      { env = { LD_LIBRARY_PATH = build.dir .. "/h100" } }
    )
    assert.equal("nvidia\th100/libcuda.so.1\trehearsal\n132\t9\t0\n0\t7\t14\n", output)
  end)

  it("gives the same answers to a client that uses cuGetProcAddress", function()
    local script = [[
from cuda.bindings import driver as cu
cu.cuInit(0)
print(cu.cuDeviceGetAttribute(cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0)[1])
print(b"rehearsal" in cu.cuDeviceGetName(100, 0)[1])]]
    assert.equal("132\nTrue\n", process.output({ needs.python(), "-c", script }, { env = stand_in() }))
  end)
end)
