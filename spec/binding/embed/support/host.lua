-- The module of host.c, built once for a run, with some conveniences.
local assert = require "luassert"
local cc = require "spec.support.cc"
local cuda = require "cuda"
local stage = require "spec.binding.embed.support.stage"

local registry = debug.getregistry() -- busted forgets modules between spec files
registry.spec_host = registry.spec_host
  or cc.library {
    files = { "spec/binding/embed/support/host.c", "spec/binding/embed/support/host_driver.c" },
    flags = { "-O0", "-Wl,-z,nodelete" },
    libs = { stage.archive },
    lua = true,
    shared = "host",
  }

local host = assert(package.loadlib(registry.spec_host, "luaopen_host"))(cuda.load().path)

--- The results of source that must succeed in the guest.
function host.Guest:run(source, ...)
  local results = table.pack(self:try(source, ...))
  if not results[1] then error(results[2].text, 2) end
  return table.unpack(results, 2, results.n)
end

--- Checks that a call failed with an error of that name which holds that plain text, and pushed nothing else.
function host.failed(name, text, ok, err)
  assert.message("the call did not fail").is_nil(ok)
  assert.message(err.text).equal(name, err.name)
  assert.message(("no %q in: %s"):format(text, err.text)).truthy(err.text:find(text, 1, true))
  assert.equal(1, err.pushed)
  return err
end

--- A guest with the global `cuda`.
function host.guest()
  local guest = host.bare_guest()
  assert(guest:preload())
  guest:run("cuda = require 'cuda'")
  return guest
end

--- A new context that is the host's, and its CUcontext.
function host.context()
  local ctx = cuda.context()
  local _ <close> = ctx:push()
  return ctx, host.current()
end

--- The luacuda_Buffer of one of the host's buffers, with `changes`.
function host.describe(buffer, changes)
  local _ <close> = buffer.context:push()
  local fields = { context = host.current(), address = buffer.address, type = buffer.type, width = buffer.width }
  if buffer.rank > 1 then
    fields.height, fields.pitch = buffer.height, buffer.pitch
  end
  for name, value in pairs(changes or {}) do
    fields[name] = value
  end
  return fields
end

return host
