local cuda = require "cuda"
local process = require "spec.support.process"
local raises = require "spec.support.raises"

local function in_child(source, ...)
  local prelude = 'local cuda = require "cuda"; local ctx = cuda.context(); local handle, second = %q, %q; '
  return process.lua_output(prelude:format(..., select(2, ...) or "") .. source)
end

describe("between processes", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  it("a pitched buffer is shared both ways", function()
    local image = ctx:alloc_pitch("u8", 3, 2):fill(46)
    local handle = image:ipc_handle()
    assert.equal(64, #handle)
    local source = [[
      local image <close> = ctx:open_ipc_buffer(handle, "u8", 3, 2, { pitch = %d })
      print(image:read())
      image:view(1, 1, 2, 1):fill(65)
    ]]
    assert.equal("......\n", in_child(source:format(image.pitch), handle))
    assert.equal("....AA", image:read())
  end)

  it("an event orders the other's work after ours", function()
    local stream, buffer = ctx:stream { non_blocking = true }, ctx:alloc("u8", 1):write "\0"
    local handle, ready = buffer:ipc_handle(), ctx:event { interprocess = true }
    local event_handle = ready:ipc_handle()
    buffer:fill(9, { stream = stream })
    stream:record(ready)
    local source = [[
      local stream = ctx:stream():wait(ctx:open_ipc_event(second))
      print(cuda.copy(ctx:alloc("u8", 1), ctx:open_ipc_buffer(handle, "u8", 1), { stream = stream }):get(0))
    ]]
    assert.equal("9\n", in_child(source, handle, event_handle))
  end)

  it("a shape larger than the memory is refused", function()
    local buffer = ctx:alloc("u8", 16)
    local source = 'print(select(2, pcall(ctx.open_ipc_buffer, ctx, handle, "u8", 1 << 40)))'
    assert.matches("spans 1099511627776 bytes, but the shared memory has", in_child(source, buffer:ipc_handle()))
  end)

  it("only whole device allocations and interprocess events have handles", function()
    local buffer = ctx:alloc("u8", 16)
    raises.argument("whole allocation", buffer.ipc_handle, buffer:view(1, 2))
    raises.argument("only device memory", buffer.ipc_handle, ctx:alloc_host("u8", 1))
    raises.argument("only device memory", buffer.ipc_handle, ctx:alloc("u8", 1, { stream = ctx:stream() }))
    raises.argument("interprocess = true", ctx:event().ipc_handle, ctx:event())
    raises.argument("64-byte string", ctx.open_ipc_buffer, ctx, "short", "u8", 1)
    assert.is_true(cuda.is_error(select(2, pcall(ctx.open_ipc_event, ctx, ("\0"):rep(64)))))
  end)
end)
