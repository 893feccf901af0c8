local cuda = require "cuda"
local host = require "spec.binding.embed.support.host"

describe("luacuda_revoke", function()
  local FAILED = cuda.Result.illegal_state
  local ctx, handle, guest

  local function lend(name)
    local memory = ctx:alloc("i32", 1):write { 0 }
    assert(guest:push_buffer(host.describe(memory), nil, name))
    return memory
  end

  before_each(function()
    ctx, handle = host.context()
    guest = host.guest()
    assert(guest:push_context(handle, "ctx"))
    guest:run [[
      local kernel = require("cuda.gpu").kernel(function(out, from, index) out[0] = from[index] end)
      own = ctx:alloc("i32", 1):fill(0)
      function fetch(out, from, index, stream) kernel:launch({ block = 1, stream = stream }, out, from, index) end
    ]]
  end)

  after_each(function()
    guest:close()
    ctx:close()
  end)

  for name, work in pairs {
    ["wrote the loan"] = "fetch(frame, own, index)",
    ["wrote the loan in a stream"] = "fetch(frame, own, index, ctx:stream { non_blocking = true })",
    ["read the loan"] = "fetch(own, frame, index)",
    ["gave what was copied to the loan"] = [[
      fetch(own, own, index, ctx:stream())
      cuda.copy(frame, own, { stream = ctx:stream() })]],
    ["wrote a loan that the script then closed"] = "fetch(frame, own, index) frame:close()",
  } do
    it(("returns the failed check of a kernel that %s, and the next frame is not blamed"):format(name), function()
      for _, index in ipairs { 9, 0 } do
        local _ <close> = lend "frame"
        guest:run(("local index = %d %s"):format(index, work))
        assert.equal(index == 0 and 0 or FAILED, guest:revoke "frame")
      end
      guest:run "ctx:synchronize()"
    end)
  end

  it("leaves a failure in other work for that work's loan", function()
    local _ <close> = lend "sound"
    local _ <close> = lend "broken"
    guest:run "fetch(broken, own, 9, ctx:stream()) fetch(sound, own, 0, ctx:stream())"
    assert.same({ 0, FAILED }, { guest:revoke "sound", (guest:revoke "broken") })
  end)

  it("does not return a failure that the script has caught", function()
    local _ <close> = lend "frame"
    guest:run "fetch(frame, own, 9) assert(not pcall(frame.read, frame))"
    assert.equal(0, guest:revoke "frame")
  end)

  it("returns a failed check in a lent stream", function()
    assert(guest:push_stream(handle, nil, "stream"))
    guest:run "fetch(own, own, 9, stream)"
    assert.equal(FAILED, guest:revoke "stream")
    guest:run "ctx:synchronize()"
  end)

  it("returns a failed check in a lent context", function()
    guest:run "fetch(own, own, 9, ctx:stream())"
    assert.equal(FAILED, guest:revoke "ctx")
  end)
end)
