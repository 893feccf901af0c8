local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

describe("gpu.constant in ordinary Lua", function()
  it("reads as the original did when it was copied", function()
    local original = { 10, 20, { 1, 2 }, name = "a", flag = false }
    local copy, keys = gpu.constant(original), 0
    original[1], original[3][2] = 0, 0
    assert.same({ 3, 10, 2, "a", false }, { #copy, copy[1], copy[3][2], copy.name, copy.flag })
    assert.same({ 1, 2 }, { table.unpack(copy[3]) })
    for key, value in pairs(copy) do
      assert.equal(copy[key], value)
      keys = keys + 1
    end
    assert.equal(5, keys)
  end)

  it("cannot be changed at any depth", function()
    local copy = gpu.constant { { 1 } }
    raises.text("constant_spec.lua", function() copy[1][1] = 2 end)
    raises.text("cannot be changed", table.insert, copy, 1)
    raises.text("protected metatable", setmetatable, copy, nil)
    assert.equal(1, copy[1][1])
  end)

  it("keeps an object's class, shared tables and cycles", function()
    local Point = { __add = function(p, q) return p.x + q.x end, twice = function(p) return 2 * p.x end }
    Point.__index = Point
    local point = setmetatable({ x = 4 }, Point)
    local original = { point, point }
    original.all = original
    local copy = gpu.constant(original)
    assert.same({ 8, 8 }, { copy[1] + copy[2], copy[1]:twice() })
    assert.is_true(copy[1] == copy[2] and copy.all == copy and getmetatable(copy[1]) == Point)
    assert.is_true(gpu.constant(copy) == copy)
  end)

  it("refuses what is no table, and endless nesting", function()
    local deep = {}
    for _ = 1, 300 do
      deep = { deep }
    end
    raises.argument("table expected, got number", gpu.constant, 1)
    raises.argument("nested more than 200 deep", gpu.constant, deep)
  end)
end)
