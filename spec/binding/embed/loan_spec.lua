local host = require "spec.binding.embed.support.host"
local needs = require "spec.support.needs"

local REVOKED = "the host has revoked its loan"

describe("a loan of memory", function()
  local ctx, handle, guest, memory, witness

  before_each(function()
    ctx, handle = host.context()
    guest = host.guest()
    memory = ctx:alloc_pitch("u8", 33, 5):fill(1)
    ctx:synchronize()
    witness = host.witness(handle, memory.address)
  end)

  after_each(function()
    guest:close()
    ctx:close()
  end)

  local function lend(producer)
    assert(guest:push_buffer(host.describe(memory), { witness = witness, producer = producer }, "frame"))
  end

  local function fill_late()
    guest:run("s = frame.context:stream { non_blocking = true }")
    guest:run("frame:fill(7, { stream = s })")
  end

  it("shares the host's memory, with its shape and pitch", function()
    assert(guest:push_buffer(host.describe(memory), nil, "frame"))
    local facts = { guest:run("return frame.type, frame.width, frame.height, frame.pitch, frame.address, frame.rank") }
    assert.same({ "u8", 33, 5, memory.pitch, memory.address, 2 }, facts)
    guest:run("frame:set(32, 4, 9)")
    assert.equal(("\1"):rep(164) .. "\9", memory:read())
    assert.equal(0, guest:memory_in_use())
  end)

  it("takes a 1920 x 1080 NV12 frame with pitch 2048 whose chroma starts at row 1088", function()
    local surface = ctx:alloc("u8", 2048 * (1088 + 540)):fill(0xEE)
    ctx:synchronize()
    local luma = host.describe(surface, { width = 1920, height = 1080, pitch = 2048 })
    local chroma = host.describe(surface, { type = "u8x2", width = 960, height = 540, pitch = 2048 })
    chroma.address = surface.address + 2048 * 1088
    assert(guest:push_planes({ luma, chroma }, { witness = witness }, "y", "uv"))
    guest:run("y:fill(16) uv:fill { 90, 240 }")
    assert.equal(0, guest:revoke("uv"))

    local padding = ("\xEE"):rep(128)
    local rows = (("\16"):rep(1920) .. padding):rep(1080) .. ("\xEE"):rep(2048 * 8)
    assert.is_true(surface:read() == rows .. (("\90\240"):rep(960) .. padding):rep(540))
    host.failed("invalid_handle", REVOKED, guest:try("y:read()"))
    assert.equal(1, (host.releases(witness)))
  end)

  it("takes a volume with gaps between rows and slices", function()
    local block = ctx:alloc("u8", 24):write("ab_cd___.ef_gh___.ij_kl_")
    local fields = host.describe(block, { width = 2, height = 2, depth = 3, pitch = 3, slice_height = 3 })
    assert(guest:push_buffer(fields, nil, "volume"))
    assert.equal("abcdefghijkl", guest:run("return volume:read()"))
  end)

  it("learns from the driver that it is pinned or managed", function()
    for kind, block in pairs { host = ctx:alloc_host("i32", 2), unified = ctx:alloc_managed("i32", 2) } do
      assert(guest:push_buffer(host.describe(block:write { 5, -6 }), nil, "block"))
      assert.same({ kind, -6 }, { guest:run("return block.memory_type, block:get(1)") })
      assert.equal(0, guest:revoke("block"))
    end
  end)

  describe("calls release once, after the script's work,", function()
    local endings = {
      ["at a revoke"] = function() assert.equal(0, guest:revoke("frame")) end,
      ["at a revoke through a view"] = function()
        guest:run("part = frame:view(1, 1, 2, 2):cast('i8')")
        assert.equal(0, guest:revoke("part"))
      end,
      ["at a revoke with no Lua memory left"] = function()
        guest:starve(0)
        assert.equal(0, guest:revoke("frame"))
      end,
      ["when the script closes it"] = function() guest:run("frame:close()") end,
      ["when it is collected"] = function() guest:run("frame = nil collectgarbage() s:synchronize()") end,
      ["when the script closes the context"] = function() guest:run("frame.context:close()") end,
      ["when the context is revoked"] = function()
        assert(guest:push_context(handle, "ctx"))
        assert.equal(0, guest:revoke("ctx"))
      end,
      ["at lua_close"] = function() guest:close() end,
    }
    for name, finish in pairs(endings) do
      it(name, function()
        lend()
        fill_late()
        assert.equal(0, (host.releases(witness)))
        finish()
        assert.same({ 1, 7 }, { host.releases(witness) })
        guest:close()
        assert.equal(1, (host.releases(witness)))
        assert.equal(("\7"):rep(165), memory:read())
      end)
    end
  end)

  it("is released with its last plane, and can be revoked through one that the script closed", function()
    local planes = { host.describe(memory:view(0, 0, 33, 2)), host.describe(memory:view(0, 2, 33, 3)) }
    assert(guest:push_planes(planes, { witness = witness }, "a", "b"))
    guest:run("a:close() b:fill(3)")
    assert.equal(0, (host.releases(witness)))
    assert.equal(0, guest:revoke("a"))
    host.failed("invalid_handle", REVOKED, guest:try("b:fill(4)"))
    assert.equal(0, guest:revoke("b"))
    assert.equal(1, (host.releases(witness)))

    assert(guest:push_planes(planes, { witness = witness }, "a", "b"))
    guest:run("b:close() a:close()")
    assert.equal(2, (host.releases(witness)))
    assert.equal(0, guest:revoke("a"))
    assert.equal(2, (host.releases(witness)))
  end)

  it("raises in every use after a revoke", function()
    lend()
    guest:run([[
      local gpu, ctx = require "cuda.gpu", frame.context
      view, other, s = frame:view(0, 0, 4, 4), ctx:alloc_pitch("u8", 33, 5), ctx:stream()
      bound = gpu.kernel(function(image) image[0][0] = 5 end):bind { threads = 1 }
      graph = s:capture(function() view:fill(2, { stream = s }) end)
      texture = ctx:texture(frame)
      bound(frame)
    ]])
    assert.equal(0, guest:revoke("frame"))
    assert.equal(5, memory:get(0, 0))
    for _, use in ipairs { "frame:read()", "view:fill(1)", "bound(frame)", "cuda.copy(other, frame)" } do
      local err = host.failed("invalid_handle", REVOKED, guest:try(use))
      assert.matches("^script.lua:1: ", err.text)
    end
    host.failed("invalid_handle", "closed or revoked", guest:try("graph:launch()"))
    assert.is_true(guest:run("return texture.closed and not other.closed"))
  end)

  it("waits at a revoke for a graph that is replaying into it", function()
    lend()
    guest:run([[
      local s = frame.context:stream { non_blocking = true }
      s:capture(function() frame:fill(7, { stream = s }) end):launch(s)
    ]])
    assert.equal(0, guest:revoke("frame"))
    assert.same({ 1, 7 }, { host.releases(witness) })
  end)

  it("says that a revoke inside a capture is not finished, and finishes it with the capture", function()
    lend()
    fill_late()
    local result, closed = guest:run([[
      local capturing, result = frame.context:stream { non_blocking = true }, nil
      capturing:capture(function() result = revoke(frame) end)
      return result, frame.closed
    ]])
    assert.same({ 900, true }, { result, closed })
    assert.same({ 1, 7 }, { host.releases(witness) })
  end)

  it("is all that a revoke takes: the script's own values are refused", function()
    guest:run("own = cuda.context() buffer, s, event, number = own:alloc('u8', 1), own:stream(), own:event(), 1")
    for _, name in ipairs { "own", "buffer", "s", "event", "number", "nothing" } do
      assert.equal(1, guest:revoke(name))
    end
    assert.is_false(guest:run("return own.closed or buffer.closed or s.closed or event.closed"))
  end)

  describe("shows the pixels that the producer writes late, with no device-wide wait,", function()
    local readers = {
      ["to read"] = "return frame:read()",
      ["to a copy in the default stream"] = "return cuda.copy(out, frame):read()",
      ["to a non-blocking stream"] = "return cuda.copy(out, frame, { stream = s }):read()",
      ["to a stream made afterwards"] = [[
        return cuda.copy(out, frame:view(0, 0, 33, 5), { stream = ctx:stream { non_blocking = true } }):read()]],
      ["to the second of two streams"] = [[
        cuda.copy(ctx:alloc_pitch("u8", 33, 5), frame, { stream = ctx:stream { non_blocking = true } })
        return cuda.copy(out, frame, { stream = s }):read()]],
      ["to a graph"] = [[
        s:capture(function() cuda.copy(out, frame, { stream = s }) end):launch(s)
        return out:read()]],
      ["to a kernel"] = [[
        require("cuda.gpu").kernel(function(dst, src)
          for y = 0, 4 do for x = 0, 32 do dst[y][x] = src[y][x] end end
        end):launch({ threads = 1, stream = s }, out, frame)
        return out:read()]],
    }
    for name, source in pairs(readers) do
      it(name, function()
        assert(guest:push_context(handle, "ctx"))
        guest:run("out, s = ctx:alloc_pitch('u8', 33, 5), ctx:stream { non_blocking = true }")
        local bystander = ctx:alloc_host("u8", 1):fill(0)
        local producer = host.stream(handle)
        host.memset(handle, host.stream(handle), bystander.address, 1, 1)
        host.memset(handle, producer, memory.address, 42, memory.pitch * 5)
        lend(producer)
        assert.equal(("\42"):rep(165), guest:run(source))
        -- The CPU driver runs nothing until it is waited for.
        if require("cuda").load().kind == "cpu" then assert.equal(0, bystander:get(0)) end
      end)
    end
  end)

  it("does not wait for a producer that it was not told of", function()
    needs.cpu_driver("its queued work runs late")
    host.memset(handle, host.stream(handle), memory.address, 42, 1)
    lend()
    assert.equal(1, guest:run("return frame:get(0, 0)"))
  end)

  it("refuses a bad description by name, and calls release", function()
    local elsewhere, other_handle = host.context()
    local _ <close> = elsewhere
    local refusals = {
      { { context = host.pointer(0) }, "the context is NULL" },
      { { type = "u9" }, "'u9' is not an element type" },
      { { type = false }, "is not an element type" },
      { { width = 0 }, "the width is 0" },
      { { width = -1 }, "overflows" },
      { { pitch = -512 }, "overflows" },
      { { pitch = 32 }, "pitch 32 is less than the row's 33 bytes" },
      { { depth = 2, slice_height = 4 }, "slice_height 4 is less than the height of 5" },
      { { rank = 1 }, "the rank must be from 2 to 3, not 1" },
      { { address = 0 }, "the address is 0" },
      { { address = 4096 }, "the driver knows no memory at that address" },
      { { type = "u16", width = 4, address = memory.address + 1 }, "misaligned for u16" },
      { { height = 1 << 30 }, "but the memory at that address ends after" },
      { { struct_size = 0 }, "struct_size is 0; start the struct with its _INIT macro" },
    }
    for count, case in ipairs(refusals) do
      local err = host.failed(
        "invalid_value",
        case[2],
        guest:push_buffer(host.describe(memory, case[1]), { witness = witness }, "x")
      )
      assert.same({ 1, 1, count }, { err.result, err.code, (host.releases(witness)) })
      assert.matches("^luacuda_push_buffer: ", err.text)
    end

    local good, terms = host.describe(memory), { witness = host.witness() }
    local stranger = host.describe(memory, { context = other_handle })
    host.failed(
      "invalid_value",
      "planes[1]: the planes of a loan must share",
      guest:push_planes({ good, stranger }, terms)
    )
    host.failed("invalid_value", "1 to 64 planes, not 0", guest:push_planes({}, terms))
    host.failed("invalid_value", "pointer is NULL", guest:push_buffer(nil, terms))
    host.failed("not_supported", "does not know", guest:push_planes({ host.describe(memory, { future = 1 }) }, terms))
    host.failed(
      "invalid_value",
      "struct_size is 8",
      guest:push_buffer(good, { struct_size = 8, witness = terms.witness })
    )
    guest:close()
    assert.same({ #refusals, 5 }, { host.releases(witness), (host.releases(terms.witness)) })
  end)

  it("calls release once, whichever Lua allocation fails", function()
    local planes, producer = { host.describe(memory), host.describe(memory) }, host.stream(handle)
    local failures = 0
    for allowed = 0, math.huge do
      local starved <close> = host.bare_guest()
      local seen = host.witness()
      starved:starve(allowed)
      local ok, err = starved:push_planes(planes, { witness = seen, producer = producer }, "a", "b")
      assert.equal(ok and 0 or 1, (host.releases(seen)))
      if not ok then
        assert.same({ "out_of_memory", 1 }, { err.name, err.pushed })
        assert(starved:push_planes(planes, nil, "a", "b"))
        failures = failures + 1
      end
      assert.equal(1, starved:run("return b:get(0, 0)"))
      starved:close()
      assert.equal(1, (host.releases(seen)))
      if ok then break end
    end
    assert.is_true(failures > 10)
  end)

  for _, mode in ipairs { "incremental", "generational" } do
    it("holds memory flat when one is made and revoked for every frame, in " .. mode .. " mode", function()
      local fields, terms = host.describe(memory), { witness = host.witness(), producer = host.stream(handle) }
      local function peak_kilobytes(frames)
        local peak = 0
        for frame = 1, frames do
          assert(guest:push_buffer(fields, terms, "frame"))
          guest:revoke("frame")
          if frame % 50 == 0 then peak = math.max(peak, guest:run("return math.floor(collectgarbage 'count')")) end
        end
        return peak
      end
      guest:run("collectgarbage(...)", mode)
      local early = peak_kilobytes(1000)
      assert.is_true(peak_kilobytes(15000) < 1.5 * early)
      assert.equal(16000, (host.releases(terms.witness)))
    end)
  end

  it("comes back from a script that drops large ones, before many pile up", function()
    local large <close> = ctx:alloc("u8", 64 << 20)
    local fields, terms = host.describe(large), { witness = host.witness() }
    for count = 1, 40 do
      assert(guest:push_buffer(fields, terms, "frame"))
      assert.is_true(count - host.releases(terms.witness) <= 5)
    end
  end)
end)
