-- Runs one part of the workload behind the spy, and prints the driver functions that it called.
--   surface.lua PART FATBIN_FILE
package.loadlib(os.getenv "LUACUDA_DRIVER", "without_polling")() -- or a wait that does nothing would go unnoticed
local cuda = require "cuda"
local spy = assert(package.loadlib(os.getenv "LUACUDA_DRIVER", "luaopen_spy"))()
local workload = require "spec.robustness.workload"

local name, fatbin = ...
local parts = workload.parts

-- These need files or a second process, which the fault sweeps do without.

function parts.images(ctx)
  local file <close> = assert(io.open(fatbin, "rb"))
  for _, mod in ipairs { ctx:load_module_file(fatbin), ctx:load_module(file:read "a") } do
    assert(mod:global("counter", "u32"):get(0) == 5)
    -- The fatbin is compressed, so only the driver can tell that a signature is wrong.
    assert(pcall(mod.kernel, mod, "add", "u32*, u32") == (cuda.load().version < 12040))
  end
  local _, err = pcall(ctx.load_module, ctx, workload.PTX .. "nonsense")
  assert(#err.log > 0)
  local out = ctx:alloc("u32", 1):write { 0 }
  ctx:load_module(workload.PTX):kernel("add"):launch({ block = 1, shared = 50000 }, out, 0, 0)
  assert(out:get(0) == 50000)
end

-- The CPU driver's two devices are peers; a GPU need not have one.
function parts.peer_access(ctx)
  local other = cuda.context { device = 1 }
  assert(ctx.device:can_access_peer(other.device))
  ctx:enable_peer_access(other)
  ctx:disable_peer_access(other)
  assert(cuda.is_error(select(2, pcall(ctx.disable_peer_access, ctx, other)), "peer_access_not_enabled"))
end

-- The pool keeps what is freed into it, until an allocation needs the memory.
function parts.pool(ctx)
  if cuda.load().version < 11020 then return end
  local stream, other, free = ctx:stream(), cuda.context(), ctx:memory_info()
  local max = free // 4 * 3
  ctx:alloc("u8", max, { stream = stream }):close()
  stream:synchronize()
  assert(other:memory_info() < free - max + 4096 and ctx:memory_info() == free)
  ctx:alloc("u8", max):close()
end

-- A consumer's stream may belong to another context.
function parts.foreign_stream(ctx)
  local stream, line = cuda.context():stream(), ctx:alloc("u8", 1)
  assert(ctx:from_dlpack(line:fill(1):to_dlpack { stream = stream }, { stream = stream }):get(0) == 1)
end

function parts.ipc(ctx)
  local shared, event = ctx:alloc("u8", 1):write "a", ctx:event { interprocess = true }
  local command = ("'%s' '%s' ipc_child"):format(arg[-1]:gsub("'", [['\'']]), arg[0])
  local child = assert(io.popen(command, "w"))
  child:write(shared:ipc_handle(), event:record():ipc_handle())
  assert(child:close() and shared:read() == "b")
end

function parts.ipc_child(ctx)
  local shared = ctx:open_ipc_buffer(io.read(64), "u8", 1)
  ctx:open_ipc_event(io.read(64)):synchronize()
  assert(shared:read() == "a")
  shared:write "b"
end

do
  local ctx <close> = cuda.context()
  parts[name](ctx)
end
for _ = 1, 2 do
  cuda.poll()
  collectgarbage()
end
assert(cuda.current_context() == nil, "a context was left on the stack")
assert(spy.live() == 0, "a resource was never freed")
print(table.concat(spy.calls(), "\n"))
