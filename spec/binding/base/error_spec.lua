local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"
local spy = require "spec.support.spy"

describe("an error object", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  it("has a name, a code, the call, a message and a traceback", function()
    local err = raises.cuda("out_of_memory", ctx.alloc_pitch, ctx, "u8", 1 << 20, 1 << 30)
    assert.same({ 2, "cuMemAllocPitch", false }, { err.code, err.call, err.fatal })
    assert.matches("memory", err.message)
    assert.matches("stack traceback:.*error_spec.lua", err.traceback)
    assert.equal("error", cuda.type(err))
  end)

  it("prints with the script's line when uncaught", function()
    local result = process.lua 'local ctx = require("cuda").context()\n\nctx:alloc("u8", 1 << 50)'
    assert.equal(1, result.status)
    assert.matches("script.lua:3: cuMemAlloc: out_of_memory (2): ", result.stderr, 1, true)
  end)

  it("concatenates on either side", function()
    local err = raises.cuda("out_of_memory", ctx.alloc, ctx, "u8", 1 << 50)
    assert.equal("<" .. tostring(err) .. ">", "<" .. err .. ">")
  end)

  it("is told from other values, and by name", function()
    local err = raises.cuda("out_of_memory", ctx.alloc, ctx, "u8", 1 << 50)
    assert.is_true(cuda.is_error(err))
    assert.is_false(cuda.is_error(err, "no_device"))
    assert.is_false(cuda.is_error("out_of_memory"))
    assert.is_false(cuda.is_error { name = "out_of_memory", code = 2 })
    assert.is_false(cuda.is_error(nil))
    raises.argument("no result is named 'out_of_memroy'", cuda.is_error, err, "out_of_memroy")
  end)

  it("keeps an unlisted code under the name unknown, and marks the fatal ones", function()
    local output = spy.output [[
      local ctx = cuda.context()
      for _, code in ipairs { 12345, 700, 719, 1 } do
        spy.fail(1, code, "cuMemGetInfo")
        local _, err = pcall(ctx.memory_info, ctx)
        print(err.name, err.code, err.fatal, err.call)
      end
    ]]
    local expected = [[
unknown 12345 false cuMemGetInfo
illegal_address 700 true cuMemGetInfo
launch_failed 719 true cuMemGetInfo
invalid_value 1 false cuMemGetInfo
]]
    assert.equal(expected, (output:gsub("\t", " ")))
  end)
end)

describe("cuda.Result", function()
  it("maps 102 results both ways", function()
    local count = 0
    for key, value in pairs(cuda.Result) do
      assert.equal(key, cuda.Result[value])
      count = count + 1
    end
    assert.equal(2 * 102, count)
  end)

  it("agrees with NVIDIA's header", function()
    local header, count = scratch.read(needs.cuda_include() .. "/cuda.h"), 0
    for name, code in header:gmatch("\n%s*CUDA_ERROR_([%u%d_]+)%s*=%s*(%d+)") do
      assert.equal(tonumber(code), cuda.Result[name:lower()], name)
      count = count + 1
    end
    assert.is_true(count > 90)
  end)

  it("can be described by the driver itself", function()
    local name, text = cuda.describe_result(cuda.Result.no_device)
    assert.equal("CUDA_ERROR_NO_DEVICE", name)
    assert.is_true(#text > 10)
    raises.cuda("invalid_value", cuda.describe_result, 12345)
  end)
end)

describe("cuda.MemoryType", function()
  it(
    "maps both ways",
    function()
      assert.same(
        { "host", "device", "array", "unified", host = 1, device = 2, array = 3, unified = 4 },
        cuda.MemoryType
      )
    end
  )
end)
