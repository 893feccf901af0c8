local cuda = require "cuda"
local host = require "spec.binding.embed.support.host"
local raises = require "spec.support.raises"

describe("a DLPack tensor of ours", function()
  local ctx, handle, guest, data

  before_each(function()
    ctx, handle = host.context()
    guest = host.guest()
    data = ctx:alloc("u8", 4):write("abcd")
  end)

  after_each(function()
    guest:close()
    ctx:close()
  end)

  local function assert_refused(tensor, how)
    local text = "the tensor was already " .. how
    for _, versioned in ipairs { true, false } do
      local options = { versioned = versioned }
      assert.matches(text, raises.cuda("invalid_value", cuda.delete_dlpack, tensor, options).message)
      assert.matches(text, raises.cuda("invalid_value", ctx.from_dlpack, ctx, tensor, options).message)
      host.failed("invalid_value", text, guest:push_dlpack(handle, tensor, versioned, "again"))
    end
  end

  local endings = {
    ["delete_dlpack"] = cuda.delete_dlpack,
    ["its deleter, on another thread"] = host.delete_on_thread,
    ["closing its import"] = function(tensor) ctx:from_dlpack(tensor):close() end,
    ["collecting its import"] = function(tensor) ctx:from_dlpack(tensor) end,
    ["a host's import that failed"] = function(tensor) assert(not guest:push_dlpack(nil, tensor, true)) end,
  }
  for name, ending in pairs(endings) do
    it("is refused after " .. name, function()
      local tensor = data:to_dlpack()
      ending(tensor)
      ctx:synchronize()
      collectgarbage()
      assert_refused(tensor, "deleted")
      assert.equal("abcd", data:read())
    end)
  end

  it("is refused while a buffer has it, which keeps its memory", function()
    local tensor = data:to_dlpack()
    local imported = ctx:from_dlpack(tensor)
    data:close()
    assert_refused(tensor, "imported")
    host.delete_on_thread(tensor)
    collectgarbage()
    assert.equal("abcd", imported:read())
  end)

  it("is refused after the state that made it has closed", function()
    local maker = host.guest()
    assert(maker:push_context(handle, "ctx"))
    maker:run("block = ctx:alloc('u8', 8)")
    local tensor = assert(maker:to_dlpack("block", true))
    maker:close()
    cuda.delete_dlpack(tensor)
    assert_refused(tensor, "deleted")
  end)

  it("is never mistaken for a newer one", function()
    local oldest, seen, count = data:to_dlpack(), {}, 0
    local middle
    for i = 1, 10000 do
      local tensor = data:to_dlpack { stream = false }
      cuda.delete_dlpack(tensor)
      seen[tensor] = true
      if i == 5000 then middle = tensor end
    end
    local newest = data:to_dlpack()
    -- Each error records a traceback, which is far cheaper on a coroutine's short stack than on busted's.
    coroutine.wrap(function()
      for tensor in pairs(seen) do
        if not pcall(cuda.delete_dlpack, tensor) then count = count + 1 end
      end
    end)()
    assert_refused(middle, "deleted")
    assert.same({ 10000, "abcd", "abcd" }, { count, ctx:from_dlpack(oldest):read(), ctx:from_dlpack(newest):read() })
  end)

  it("can be imported after an import that failed", function()
    local tensor = data:to_dlpack()
    raises.cuda("invalid_value", ctx.from_dlpack, ctx, tensor, { channels = 3 })
    raises.argument("channels", ctx.from_dlpack, ctx, tensor, { channels = 9 })
    assert.equal("abcd", ctx:from_dlpack(tensor):read())
  end)

  it("is read as the kind that it is, whatever `versioned` says", function()
    assert.equal("abcd", ctx:from_dlpack(data:to_dlpack { versioned = false }):read())
    assert.equal("abcd", ctx:from_dlpack(data:to_dlpack(), { versioned = false }):read())
  end)
end)
