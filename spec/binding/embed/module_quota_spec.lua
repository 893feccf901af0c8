local host = require "spec.binding.embed.support.host"
local images = require "spec.support.images"

describe("a module's variables", function()
  it("count against the host's quota, once, until the module is closed", function()
    local guest <close> = host.guest()
    assert(guest:set_quota(1500))
    local text = images.ptx ".visible .global .b8 a[1000]; .visible .global .b8 b[1000];"
    guest:run(("mod = cuda.context():load_module(%q); mod:global('a'):close(); a = mod:global('a')"):format(text))
    assert.equal(1000, guest:memory_in_use())
    guest:run("assert(cuda.is_error(select(2, pcall(mod.global, mod, 'b')), 'out_of_memory')); mod:close()")
    assert.equal(0, guest:memory_in_use())
  end)
end)
