local host = require "spec.binding.embed.support.host"
local scratch = require "spec.support.scratch"

describe("a host's limit", function()
  local ctx, handle, guest

  before_each(function()
    ctx, handle = host.context()
    guest = host.guest()
    assert(guest:push_context(handle, "ctx"))
  end)

  after_each(function()
    guest:close()
    ctx:close()
  end)

  describe("on memory", function()
    local allocations = {
      linear = "ctx:alloc('u8', 4096)",
      pitched = "ctx:alloc_pitch('u8', 1024, 4)",
      pooled = "ctx:alloc('u8', 4096, { stream = ctx:stream() })",
      pinned = "ctx:alloc_host('u8', 4096)",
      managed = "ctx:alloc_managed('u8', 4096)",
      array = "ctx:alloc_array('u8', 64, 64)",
      ["another context's"] = "cuda.context():alloc('u8', 4096)",
    }
    for kind, allocation in pairs(allocations) do
      it(("holds to the byte for %s memory, and is met again by dropping some"):format(kind), function()
        local size = guest:run(("first = %s return first.pitch * first.height"):format(allocation))
        assert(guest:set_quota(2 * size - 1))
        local message = ("quota of %d, of which %d are in use"):format(2 * size - 1, size)
        host.failed("out_of_memory", message, guest:try("second = " .. allocation))
        assert(guest:set_quota(2 * size))
        guest:run("second = " .. allocation)
        assert.equal(2 * size, guest:memory_in_use())
        guest:run("first = nil third = " .. allocation)
      end)
    end

    it("counts padding, and the scratch memory of a copy", function()
      assert(guest:set_quota(1000))
      host.failed("out_of_memory", "quota", guest:try("ctx:alloc_pitch('u8', 1, 100)"))
      guest:run("block = ctx:alloc('u8', 1000)")
      host.failed("out_of_memory", "quota", guest:try("cuda.copy(block:view(0, 999), block:view(1, 999))"))
      assert.equal(1000, guest:memory_in_use())
    end)

    it("is the state's own, leaves loans out, and can be set before the module is loaded", function()
      local memory <close> = ctx:alloc("u8", 100)
      local other <close> = host.bare_guest()
      assert.equal(0, other:memory_in_use())
      assert(other:set_quota(0))
      assert(other:push_buffer(host.describe(memory), nil, "frame"))
      assert(other:preload())
      host.failed("out_of_memory", "quota of 0", other:try("require 'cuda' frame:fill(1).context:alloc('u8', 1)"))
      guest:run("ctx:alloc('u8', 1)")
    end)
  end)

  describe("of restricted mode", function()
    local PTX = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry k(.param .u64 p) { ret; }\n"
    local memory, path

    before_each(function()
      memory, path = ctx:alloc("u8", 4):write("abcd"), scratch.file("k.ptx", PTX)
      assert(guest:push_buffer(host.describe(memory), nil, "frame"))
      guest:run(
        "core, address, tensor, path, ptx = require 'cuda.core', ...",
        memory.address,
        host.tensor {},
        path,
        PTX
      )
      assert(guest:restrict())
    end)

    local denied = {
      "return frame.address",
      "ctx:wrap(address, 'u8', 4)",
      "ctx:load_module(ptx):kernel('k', 'u8*'):launch({ threads = 1 }, address)",
      "frame:to_dlpack()",
      "ctx:from_dlpack(tensor)",
      "cuda.delete_dlpack(tensor)",
      "ctx:alloc('u8', 1):ipc_handle()",
      "ctx:open_ipc_buffer(('x'):rep(64), 'u8', 1)",
      "cuda.load(path)",
      "cuda.load('cpu')",
      "cuda.context()",
      "cuda.primary_context()",
      "ctx:set_limit('stack_size', 4096)",
      "ctx:load_module_file(path)",
      "core.read_file(path)",
      "core.save_file(path, 'x')",
      "core.cache_put('key', 'x')",
      "require('cuda.file').load(ctx, path)",
      "require('cuda.file').save(frame, path .. '.npy')",
      "require('cuda.file.input').open(path)",
    }
    for _, source in ipairs(denied) do
      it("denies " .. source, function()
        local err = host.failed("not_permitted", "restricted mode", guest:try(source))
        assert.matches("^script.lua:1: ", err.text)
      end)
    end

    it("hides the driver's path, and the contexts that the host has not lent", function()
      local secret <close> = host.context()
      local _ <close> = secret:push()
      assert.is_true(guest:run("return cuda.load().path == nil and cuda.current_context() == nil"))
      local _ <close> = ctx:push()
      host.failed("not_permitted", "restricted mode", guest:try("ctx:pop()"))
    end)

    it("leaves the script its work, and the host its addresses", function()
      guest:run("require('cuda.gpu').map(function(v) return v - 32 end, frame, frame)")
      assert.equal("ABCD", guest:run("return frame:read()"))
      assert.equal(memory.address, guest:to_buffer("frame").address)
      host.delete_on_thread(assert(guest:to_dlpack("frame", true)))
    end)
  end)
end)
