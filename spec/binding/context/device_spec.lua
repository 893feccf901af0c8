local cuda = require "cuda"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

describe("a device", function()
  it("is the same object however it is found", function()
    local device = cuda.devices()[1]
    assert.equal(0, device.ordinal)
    assert.equal(device, cuda.device(0))
    assert.equal(device, cuda.device())
    assert.equal(device, cuda.device(device.pci_bus_id))
    local ctx <close> = cuda.context { device = device }
    assert.equal(device, ctx.device)
  end)

  it("tells the same facts through each call", function()
    local device = cuda.device(0)
    local major, minor = device:compute_capability()
    assert.same(
      { device:attribute "compute_capability_major", device:attribute "compute_capability_minor" },
      { major, minor }
    )
    local properties = device:properties()
    assert.same({ 1024, 32 }, { properties.max_threads_per_block, properties.simd_width })
    assert.same({ 1024, 1024, 64 }, properties.max_threads_dim)
    assert.equal(device:attribute "max_grid_dim_y", properties.max_grid_size[2])
    assert.truthy(tostring(device):find(device.name, 1, true))
    assert.is_false(device:can_access_peer(device))
  end)

  it("has the count and memory that the CPU driver is given", function()
    local source = [[
      local cuda = require "cuda"
      for _, device in ipairs(cuda.devices()) do
        print(device.ordinal, device.total_memory, cuda.device(device.pci_bus_id).ordinal, device:can_access_peer(0))
      end
    ]]
    local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_DEVICES = "2", LUACUDA_CPU_MEMORY = "256M" }
    assert.equal("0\t268435456\t0\tfalse\n1\t268435456\t1\ttrue\n", process.lua_output(source, { env = env }))
  end)

  it("is refused clearly when there is none such", function()
    assert.matches("no device 99", raises.cuda("invalid_device", cuda.device, 99).message)
    raises.text("PCI bus id 'first'", cuda.device, "first")
    raises.argument("integer", cuda.device, -1)
    raises.argument("a device, an ordinal or a PCI bus id", cuda.device, {})
    raises.argument("warp_size", cuda.device().attribute, cuda.device(), "warpsize")
  end)

  it("can be found again after one object for it was closed", function()
    local device = cuda.device(0)
    device:close()
    raises.cuda("invalid_handle", device.properties, device)
    assert.is_false(cuda.device(0).closed)
  end)
end)
