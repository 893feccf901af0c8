local needs = require "spec.support.needs"
local process = require "spec.support.process"
local spy = require "spec.support.spy"

local OLD_DEVICE = [[
#include <dlfcn.h>
#include <stdlib.h>
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  __typeof__(cuDeviceGetAttribute) *real = dlsym(dlopen(getenv("SPY_BACKEND"), RTLD_NOW), "cuDeviceGetAttribute");
  CUresult result = real(value, attribute, device);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = atoi(getenv("MAJOR"));
  return result;
}]]

local SCRIPT = [[
local cuda, gpu = require "cuda", require "cuda.gpu"
local ctx = cuda.context()
local function global(out) gpu.atomic_add(out, 0, 2) end
local function shared(out)
  local cell = gpu.shared(out.type, 1)
  cell[0] = 0
  gpu.atomic_sub(cell, 0, -2)
  out[0] = cell[0]
end
for _, type in ipairs { "f32", "f64" } do
  for _, fn in ipairs { global, shared } do
    local out, kernel = ctx:alloc(type, 1):fill(0), gpu.kernel(fn)
    local ok, err = pcall(kernel.launch, kernel, { threads = 1 }, out)
    io.write(ok and math.floor(out:get(0)) or err.name .. " " .. err.message:match "atomic_add.-sm_60", "\n")
  end
end]]

describe("a Lua kernel on an old device", function()
  it("is refused an atomic addition of f64 before sm_60, by name", function()
    needs.cpu_driver "it stands behind a pretended driver"
    local library = spy.library { source = OLD_DEVICE, export = { cuDeviceGetAttribute = false } }
    local function run(major) return process.lua_output(SCRIPT, { env = spy.env(library, { MAJOR = major }) }) end
    local refusal = "not_supported atomic_add and gpu.atomic_sub of f64 need a device of sm_60\n"
    assert.equal(("2\n"):rep(2) .. refusal:rep(2), run "5")
    assert.equal(("2\n"):rep(4), run "6")
  end)
end)
