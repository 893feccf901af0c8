-- Transfers between Lua values and buffers that are larger than the block of memory which they pass through.
local cuda = require "cuda"
local raises = require "spec.support.raises"

local ctx
before_each(function() ctx = cuda.context() end)
after_each(function() ctx:close() end)

-- The numbers, and their bytes as string.pack gives them.
local function numbers_for(buffer)
  local format = ({ f64 = "<d", i64 = "<i8" })[buffer.type:sub(1, 3)]
  local numbers, packed = {}, {}
  for i = 1, buffer.size // 8 do
    numbers[i], packed[i] = i, format:pack(i)
  end
  return numbers, table.concat(packed)
end

describe("a large transfer", function()
  for name, make in pairs {
    ["long rows of three channels"] = function() return ctx:alloc_pitch("f64x3", 23001, 2) end,
    ["many rows in each slice"] = function() return ctx:alloc_pitch("i64", 101, 701, 2) end,
    ["many small slices of a view"] = function() return ctx:alloc("f64", 6, 4, 5000):view(1, 1, 0, 5, 3, 5000) end,
    ["pinned memory"] = function() return ctx:alloc_host("i64", 70001) end,
  } do
    it("keeps every number of " .. name, function()
      local buffer = make()
      local numbers, packed = numbers_for(buffer)
      assert.is_true(packed == buffer:write(numbers):read())
      local got = buffer:totable()
      assert.equal(#numbers, #got)
      for i = 1, #got do
        if got[i] ~= i then error(("item %d is %s"):format(i, got[i])) end
      end
      buffer:write(("\0"):rep(#packed))
      assert.is_true(packed == buffer:write(numbers, { stream = ctx:stream() }):read())
    end)
  end

  it("takes nested sequences", function()
    local rows, packed = {}, {}
    for y = 1, 300 do
      rows[y] = {}
      for x = 1, 250 do
        rows[y][x], packed[#packed + 1] = x - y, ("<i8"):pack(x - y)
      end
    end
    assert.is_true(table.concat(packed) == ctx:upload("i64", rows):read())
    rows[300][7] = 0.5
    raises.argument("data[300][7] must be an integer", ctx.upload, ctx, "i64", rows)
  end)

  it("writes nothing if the last item is bad", function()
    for type, bad in pairs { f64 = "1", i64 = 0.5 } do
      local buffer = ctx:alloc(type, 70000):fill(0)
      local numbers = numbers_for(buffer)
      numbers[70000] = bad
      raises.argument("item 70000 must be", buffer.write, buffer, numbers)
      assert.equal(0, buffer:get(0))
    end
  end)

  it("gives a string that is equal to others of its bytes, also as a key", function()
    for _, size in ipairs { (128 << 10) - 1, 128 << 10, (192 << 10) + 1 } do
      local buffer, ones = ctx:alloc("u8", size), ("\1"):rep(size)
      local first, second = buffer:fill(1):read(), buffer:fill(2):read()
      assert.is_true(({ [ones] = true })[first])
      assert.is_true(second == ("\2"):rep(size))
    end
  end)
end)
