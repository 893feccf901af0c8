local cuda = require "cuda"
local host = require "spec.binding.embed.support.host"
local raises = require "spec.support.raises"

local function shape_of(buffer) return { buffer.type, buffer.rank, buffer.width, buffer.height, buffer.depth } end

describe("DLPack", function()
  local ctx, handle

  before_each(function()
    ctx, handle = host.context()
  end)

  after_each(function() ctx:close() end)

  describe("in Lua", function()
    local letters

    before_each(function() letters = ctx:alloc("u8", 64):write(("abcdefghijklmnop"):rep(4)) end)

    local function tensor(fields)
      fields.address = fields.address or letters.address
      return host.tensor(fields)
    end

    it("carries every type there and back, without a copy", function()
      for scalar in ("u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64"):gmatch("%S+") do
        for _, suffix in ipairs { "", "x2", "x3", "x4" } do
          local part = ctx:alloc_pitch(scalar .. suffix, 9, 4, 3):view(1, 1, 1, 7, 2, 2)
          local options = { versioned = #suffix == 0 }
          local back <close> = ctx:from_dlpack(part:to_dlpack(options), options)
          assert.same(shape_of(part), shape_of(back))
          assert.equal(part:view(6, 1, 1, 1, 1, 1).address, back:view(6, 1, 1, 1, 1, 1).address)
        end
      end
    end)

    it("reads shapes, strides, lanes and offsets", function()
      local cases = {
        { { shape = {}, byte_offset = 2 }, { "u8", 1, 1, 1, 1 }, "c" },
        { { shape = { 3 } }, { "u8", 1, 3, 1, 1 }, "abc" },
        { { shape = { 2, 3 }, strides = { 5, 1 } }, { "u8", 2, 3, 2, 1 }, "abcfgh" },
        { { shape = { 2, 1 }, strides = { 4, -7 } }, { "u8", 2, 1, 2, 1 }, "ae" },
        { { shape = { 1, 2 }, strides = { 0, 1 } }, { "u8", 2, 2, 1, 1 }, "ab" },
        { { shape = { 2, 1, 3 }, strides = { 8, 3, 1 } }, { "u8x3", 2, 1, 2, 1 }, "abcijk" },
        { { shape = { 2, 1, 5 }, strides = { 8, 99, 1 } }, { "u8", 3, 5, 1, 2 }, "abcdeijklm" },
        { { shape = { 2, 2, 2 }, strides = { 12, 4, 1 } }, { "u8", 3, 2, 2, 2 }, "abefmnab" },
        { { shape = { 2, 1, 2, 1 } }, { "u8", 3, 2, 1, 2 }, "abcd" },
        { { shape = { 2, 1 }, strides = { 2, 1 }, lanes = 3 }, { "u8x3", 2, 1, 2, 1 }, "abcghi" },
        { { shape = { 1, 2, 1, 5 } }, { "u8", 3, 5, 1, 2 }, "abcdefghij" },
        { { shape = { 1, 1, 1, 1, 2, 3 } }, { "u8x3", 3, 2, 1, 1 }, "abcdef" },
        { { shape = { 1, 2, 1, 3 } }, { "u8", 3, 3, 1, 2 }, "abcdef", { channels = 1 } },
        { { shape = { 2 }, code = 6, bits = 8 }, { "u8", 1, 2, 1, 1 }, "ab" },
        { { shape = { 1, 1, 1, 2 }, code = 5, bits = 64 }, { "f32x2", 3, 2, 1, 1 }, "abcdefghijklmnop" },
        { { shape = { 1 }, code = 5, bits = 128 }, { "f64x2", 1, 1, 1, 1 }, "abcdefghijklmnop" },
        { { shape = { 2, 0 }, strides = { 0, 0 }, address = 0 }, { "u8", 2, 0, 2, 1 }, "" },
        { { shape = { 0, 5, 3 } }, { "u8x3", 2, 5, 0, 1 }, "" },
        { { shape = { 2, 3 } }, { "u8x3", 1, 2, 1, 1 }, "abcdef", { channels = 3 } },
        { { shape = { 1, 2, 3 } }, { "u8", 3, 3, 2, 1 }, "abcdef", { channels = 1 } },
      }
      for _, case in ipairs(cases) do
        local buffer <close> = ctx:from_dlpack(tensor(case[1]), case[4])
        assert.same({ case[2], case[3] }, { shape_of(buffer), buffer:read() })
      end
    end)

    it("refuses by name what a buffer cannot be, and leaves the tensor with the caller", function()
      local cases = {
        { { major = 2 }, "not_supported", "major version is 2" },
        { { flags = 1 }, "not_supported", "read-only" },
        { { device_type = 1 }, "not_supported", "device type is 1" },
        { { device_id = 5 }, "invalid_value", "on device 5" },
        { { code = 10, bits = 8 }, "not_supported", "type code 10, 8 bits" },
        { { lanes = 8 }, "not_supported", "8 lanes" },
        { { shape = { 2, 1, 1, 1, 1 } }, "not_supported", "the shape is (2, 1, 1, 1, 1)" },
        { { shape = { 2, -1 } }, "not_supported", "axis 1 has length -1" },
        { { shape = { 2, 2 }, strides = { -2, 1 } }, "not_supported", "axis 0 is reversed or broadcast" },
        { { shape = { 2, 3 }, strides = { 1, 2 } }, "not_supported", "transposed" },
        { { shape = { 2, 3 }, strides = { 2, 1 } }, "not_supported", "transposed" },
        { { shape = { 2, 2, 5 }, strides = { 11, 5, 1 } }, "not_supported", "transposed" },
        { { shape = { 2, 1, 2, 5 } }, "not_supported", "at most 4 channels" },
        { { shape = { 1 << 40, 1 << 40 } }, "invalid_value", "overflows" },
        { { shape = { 1 << 40 } }, "invalid_value", "ends after" },
        { { shape = { 2, 2 } }, "invalid_value", "channels is 3, but", { channels = 3 } },
      }
      for _, case in ipairs(cases) do
        local fields, witness = case[1], host.witness()
        fields.shape, fields.witness = fields.shape or { 4 }, witness
        local made = tensor(fields)
        assert.matches(case[3], raises.cuda(case[2], ctx.from_dlpack, ctx, made, case[4]).message, 1, true)
        collectgarbage()
        assert.equal(0, (host.releases(witness)))
        cuda.delete_dlpack(made)
        assert.equal(1, (host.releases(witness)))
      end
      raises.text("shape is NULL", ctx.from_dlpack, ctx, tensor { strides = { 1 } })
    end)

    it("checks its arguments", function()
      raises.argument("DLPack tensor (a light userdata) expected", ctx.from_dlpack, ctx, letters)
      raises.argument("DLPack tensor", cuda.delete_dlpack, host.pointer(0))
      raises.argument("versioned", letters.to_dlpack, letters, { version = 1 })
      raises.argument("a stream", letters.to_dlpack, letters, { stream = 3 })
      raises.argument("a CUDA array has no address", letters.to_dlpack, ctx:alloc_array("u8", 4))
      local s = ctx:stream()
      raises.cuda("stream_capture_unsupported", s.capture, s, function() letters:to_dlpack { stream = s } end)
    end)

    it("calls the deleter once, after the work on the buffer", function()
      local witness = host.witness(handle, letters.address)
      local buffer = ctx:from_dlpack(tensor { shape = { 4 }, witness = witness })
      buffer:fill(9, { stream = ctx:stream { non_blocking = true } })
      buffer:close()
      assert.same({ 1, 9 }, { host.releases(witness) })
      ctx:close()
      assert.equal(1, (host.releases(witness)))
    end)

    it("orders the two sides through the stream that they name", function()
      local writer, meeting = ctx:stream { non_blocking = true }, host.stream(handle)
      for byte, options in ipairs { {}, { stream = ctx:stream { non_blocking = true } }, { stream = meeting } } do
        local reader = ctx:stream { non_blocking = true }
        local out = ctx:alloc("u8", 64)
        letters:fill(byte, { stream = writer })
        local back <close> = ctx:from_dlpack(letters:to_dlpack(options), options)
        assert.equal(string.char(byte):rep(64), cuda.copy(out, back, { stream = reader }):read())
      end
      cuda.delete_dlpack(letters:to_dlpack { stream = false })
    end)

    it("keeps an imported tensor, or a wrap's owner, for as long as its own export", function()
      local witness, owners = host.witness(), setmetatable({}, { __mode = "v" })
      local imported = ctx:from_dlpack(tensor { shape = { 4 }, witness = witness })
      local owner = {}
      owners[1] = owner
      local wrapped = ctx:wrap(letters.address, "u8", 4, { owner = owner })
      owner = nil -- luacheck: ignore 311
      local tensors = { imported:to_dlpack(), wrapped:view(0, 2):to_dlpack() }
      imported:close()
      wrapped:close()
      collectgarbage()
      assert.same({ 0, {} }, { host.releases(witness), owners[1] })
      cuda.delete_dlpack(tensors[1])
      cuda.delete_dlpack(tensors[2])
      collectgarbage()
      collectgarbage()
      assert.same({ 1 }, { host.releases(witness), owners[1] })
    end)

    it("keeps memory that is exported during a capture, just after a collection", function()
      local made
      cuda.delete_dlpack(letters:to_dlpack())
      ctx:synchronize()
      ctx:stream({ non_blocking = true }):capture(function()
        collectgarbage()
        made = letters:to_dlpack { stream = false }
      end)
      letters:close()
      assert.equal(97, ctx:from_dlpack(made):get(0))
    end)

    it("refuses a module's global, which closing the module would free under the tensor", function()
      local ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .global .u32 answer = 42;"
      local global = ctx:load_module(ptx):global("answer", "u32")
      raises.cuda("not_supported", global.to_dlpack, global:view(0, 1))
    end)
  end)

  describe("in C", function()
    local guest

    before_each(function()
      guest = host.guest()
      assert(guest:push_context(handle, "ctx"))
    end)

    after_each(function() guest:close() end)

    for _, versioned in ipairs { true, false } do
      it(("passes %s tensors both ways, in stream order"):format(versioned and "versioned" or "unversioned"), function()
        local meeting = host.stream(handle)
        local options = { versioned = versioned, stream = meeting }
        local ours = ctx:alloc("u8", 3):fill(65, { stream = ctx:stream { non_blocking = true } })
        assert(guest:push_dlpack(handle, ours:to_dlpack(options), versioned, "lent", meeting))
        assert.equal("AAA", guest:run("return lent:read()"))
        assert.equal(0, guest:revoke("lent"))

        guest:run("s = ctx:stream { non_blocking = true } made = ctx:alloc('u8', 3):fill(66, { stream = s })")
        assert.equal("BBB", ctx:from_dlpack(assert(guest:to_dlpack("made", versioned, meeting)), options):read())
      end)
    end

    it("calls the deleter when a push fails", function()
      local witness = host.witness()
      host.failed(
        "not_supported",
        "major version",
        guest:push_dlpack(handle, host.tensor { major = 9, witness = witness }, true)
      )
      host.failed("invalid_value", "context is NULL", guest:push_dlpack(nil, host.tensor { witness = witness }, true))
      assert.equal(2, (host.releases(witness)))
      host.failed("invalid_value", "the tensor is NULL", guest:push_dlpack(handle, nil, false))
      host.failed("invalid_value", "buffer expected, got context", guest:to_dlpack("ctx", true))
    end)

    local allocations = {
      device = "ctx:alloc('u8', 1000)",
      pooled = "ctx:alloc('u8', 1000, { stream = ctx:stream() })",
      pinned = "ctx:alloc_host('u8', 1000)",
      managed = "ctx:alloc_managed('u8', 1000)",
    }
    for kind, allocation in pairs(allocations) do
      it(("keeps %s memory past close and collection, until the last deleter has run"):format(kind), function()
        for _, ending in ipairs { "block:close()", "block, part = nil" } do
          guest:run(("block = %s:fill(67) part = block:view(10, 2)"):format(allocation))
          local first, second = assert(guest:to_dlpack("block", true)), assert(guest:to_dlpack("part", true))
          host.delete_on_thread(first)
          guest:run("ctx:synchronize() " .. ending .. " collectgarbage() collectgarbage()")
          assert.equal(1000, guest:memory_in_use())
          local back = ctx:from_dlpack(second)
          assert.equal("CC", back:read())
          back:close()
          guest:run("collectgarbage()")
          assert.equal(0, guest:memory_in_use())
        end
      end)
    end

    it("leaves a buffer as it was once its tensors are deleted", function()
      guest:run("block = ctx:alloc('u8', 8):fill(68)")
      host.delete_on_thread(assert(guest:to_dlpack("block", true)))
      assert.equal("DDDDDDDD", guest:run("collectgarbage() return block:read()"))
      guest:run("block:close()")
      assert.equal(0, guest:memory_in_use())
    end)

    it("frees deleted tensors before it reports out_of_memory, in both collector modes", function()
      assert(guest:set_quota(1 << 20))
      for _, mode in ipairs { "generational", "incremental" } do
        guest:run("collectgarbage(...)", mode)
        for _ = 1, 20 do
          guest:run("block = nil block = ctx:alloc('u8', 1 << 20)")
          cuda.delete_dlpack(assert(guest:to_dlpack("block", true)))
        end
      end
      assert.equal(1 << 20, guest:memory_in_use())
    end)

    it("frees the memory at lua_close, and lets the deleter run afterwards", function()
      local address = guest:run("block = ctx:alloc('u8', 8) return block.address")
      local made = assert(guest:to_dlpack("block", true))
      guest:close()
      raises.argument("the driver knows no memory", ctx.wrap, ctx, address, "u8", 8)
      host.delete_on_thread(made)
    end)

    it("leaks nothing, whichever Lua allocation fails in an export", function()
      local failures = 0
      repeat
        guest:run("block = ctx:alloc('u8', 8)")
        guest:starve(failures)
        local made, err = guest:to_dlpack("block", false)
        if made then cuda.delete_dlpack(made, { versioned = false }) end
        assert.equal("out_of_memory", made and "out_of_memory" or err.name)
        guest:run("block = nil collectgarbage() collectgarbage()")
        assert.equal(0, guest:memory_in_use())
        failures = failures + 1
      until made
      assert.is_true(failures > 3)
    end)
  end)
end)
