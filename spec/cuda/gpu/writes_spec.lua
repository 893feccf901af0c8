require "spec.cuda.gpu.device"
local compile = require "cuda.gpu.compile"
local core = require "cuda.core"
local gpu = require "cuda.gpu"

-- A letter for each of three buffers: "w" if it is written, "r" if it is not, and "-" if its address is not passed.
local function uses(fn, type, rank, wrapper)
  local buffer, found = { kind = "buffer", type = type or "i32", rank = rank or 1 }, {}
  for _, checked in ipairs { true, false } do
    local arguments, letters = { buffer, buffer, buffer }, { "-", "-", "-" }
    local _, _, parameters = compile {
      guard = core.upvalue_guard(fn),
      arguments = arguments,
      checked = checked,
      wide = false,
      wrapper = wrapper,
    }
    for _, parameter in ipairs(parameters) do
      if parameter.property == "address" then
        assert.is_boolean(parameter.written)
        letters[parameter.argument] = parameter.written and "w" or "r"
      end
    end
    found[checked] = table.concat(letters)
  end
  assert.equal(found[true], found[false])
  return found[true]
end

describe("the buffers that a Lua kernel writes", function()
  it("are those that it stores to, not those that give a value, an index or an extent", function()
    assert.equal("wrr", uses(function(a, b, c) a[b[0]] = c[0] end))
    assert.equal("rw-", uses(function(a, b, c) b[c.width - 1] = a[0] end))
  end)

  it("include the targets of atomics, but not an array that the old value indexes", function()
    assert.equal("wrr", uses(function(a, b, c) gpu.atomic_add(a, b[0], c[0]) end))
    assert.equal("wwr", uses(function(a, b, c) b[0] = c[gpu.atomic_cas(a, 0, 1, 2)] end))
    assert.equal("r-w", uses(function(a, _, c) gpu.atomic_max(c, 0, a[0]) end, "f32"))
  end)

  it("are found through rows, channels and helpers", function()
    local function put(row, value) row[1] = value end
    assert.equal("rw-", uses(function(a, b, _) put(b[gpu.index()][2], a[0][0][0]) end, "f32", 3))
    assert.equal("-rw", uses(function(_, b, c) c[3][2] = b[0][1] end, "u8x3"))
  end)

  it("are all that a branch or a loop may choose", function()
    local function branch(a, b, c)
      local target = a
      if c[0] > 0 then target = b end
      target[0] = 1
    end
    local function rotate(a, b, c)
      for i = 0, a.width - 1 do
        a[i] = 1
        a, b, c = b, c, a
      end
    end
    local function choose_source(a, b, c) c[0] = (c[1] > 0 and a or b)[0] end
    assert.equal("wwr", uses(branch))
    assert.equal("www", uses(rotate))
    assert.equal("rrw", uses(choose_source))
  end)

  it("do not include one that is only copied to shared memory", function()
    local function staged(a, b, c)
      local tile = gpu.shared("i32", 4)
      tile[b[0]] = a[0]
      c[0] = tile[1]
    end
    assert.equal("rrw", uses(staged))
  end)

  it("are the output alone in gpu.map", function()
    local map_kernel = require("cuda.array.elementwise").wrappers.plain(2)
    for rank = 1, 3 do
      assert.equal("wrr", uses(function(x, y) return x + y end, "f32", rank, map_kernel))
    end
  end)
end)
