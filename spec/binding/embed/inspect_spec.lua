local host = require "spec.binding.embed.support.host"

describe("a host", function()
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

  it("reads the address, shape and pitch of a script's buffer", function()
    local address, pitch = guest:run([[
      local whole = ctx:alloc_pitch("f32x2", 10, 6, 4)
      part = whole:view(1, 2, 1, 5, 3, 2)
      return whole.address, whole.pitch
    ]])
    assert.same({
      context = handle,
      address = address + (6 + 2) * pitch + 8,
      type = "f32x2",
      width = 5,
      height = 3,
      depth = 2,
      pitch = pitch,
      slice_height = 6,
      rank = 3,
      memory_type = 2,
    }, guest:to_buffer("part"))
    assert.equal(pitch, guest:run("return check_buffer(part).pitch"))
  end)

  it("gets the host's address of pinned memory that is not mapped", function()
    local address = guest:run("block = ctx:alloc_host('u8', 3, { mapped = false }) return block.address")
    local fields = guest:to_buffer("block")
    assert.same({ address, 1, 1, 1 }, { fields.address, fields.memory_type, fields.height, fields.rank })
  end)

  it("has its stream follow the script's work, and a lent frame's producer", function()
    local memory, producer, consumer = ctx:alloc("u8", 2):write(".."), host.stream(handle), host.stream(handle)
    host.memset(handle, producer, memory.address, 65, 1)
    assert(guest:push_buffer(host.describe(memory), { producer = producer }, "frame"))
    assert(guest:to_buffer("frame", consumer))
    host.synchronize(handle, consumer)
    assert.equal("A.", memory:read())

    guest:run("s = ctx:stream { non_blocking = true } frame:fill(66, { stream = s })")
    assert(guest:to_buffer("frame", consumer))
    host.synchronize(handle, consumer)
    assert.equal("BB", memory:read())
  end)

  it("is told when a value is no buffer that it can use", function()
    guest:run("text, array, gone = 'x', ctx:alloc_array('u8', 4), ctx:alloc('u8', 1) gone:close()")
    host.failed("invalid_value", "buffer expected, got string", guest:to_buffer("text"))
    host.failed("invalid_value", "buffer expected, got context", guest:to_buffer("ctx"))
    host.failed("invalid_value", "a CUDA array has no address", guest:to_buffer("array"))
    host.failed("invalid_handle", "closed", guest:to_buffer("gone"))
    for value, text in pairs { text = "buffer expected, got string", array = "a CUDA array has no address" } do
      local _, err = guest:try(("check_buffer(%s)"):format(value))
      assert.matches("script.lua:1: bad argument #1 to 'check_buffer' (" .. text, err.text, 1, true)
    end
  end)

  it("reads the name and code of a caught error", function()
    local err = host.failed("out_of_memory", "script.lua:2: ", guest:try("\nctx:alloc('u8', 1 << 50)"))
    assert.same({ 2, 0 }, { err.code, err.fatal })
    err =
      host.failed("illegal_address", "boom", guest:try("require('cuda.core').raise('illegal_address', 'f', 'boom')"))
    assert.same({ 700, 1 }, { err.code, err.fatal })
  end)

  it("gets no code, and some text, from any other error", function()
    local texts = {
      ["error('plain')"] = "script.lua:1: plain",
      ["error(nil)"] = tostring(select(2, pcall(error, nil))), -- Lua 5.5 puts a text in its place
      ["error(setmetatable({ code = 2 }, { __tostring = error }))"] = "(an error that cannot be turned into text)",
    }
    for source, text in pairs(texts) do
      local _, err = guest:try(source)
      assert.same({ 0, text, 1 }, { err.code, err.text, err.pushed })
    end
    local _, err = guest:try("local _, e = pcall(ctx.alloc, ctx, 'u8', 1 << 50) e.code = 0 error(e)")
    assert.same({ 999, "unknown" }, { err.code, err.name })
  end)
end)
