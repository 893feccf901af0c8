local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"
local random = require "cuda.gpu.library.random"

-- The known answers that Philox's authors publish with Random123: the counter, the key and the result.
local KNOWN = {
  { { 0, 0, 0, 0 }, { 0, 0 }, { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 } },
  {
    { 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff },
    { 0xffffffff, 0xffffffff },
    { 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd },
  },
  {
    { 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 },
    { 0xa4093822, 0x299f31d0 },
    { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 },
  },
}

describe("gpu.random and gpu.normal", function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function drawn(fn, count, seed, j)
    local out = ctx:alloc("f32", count)
    local kernel = gpu.kernel(function(numbers, s, k) numbers[gpu.index()] = fn(s, (gpu.index()), k) end)
    kernel:launch({ grid = count // 64, block = 64 }, out, seed, j)
    return out:totable()
  end

  it("are built on Philox4x32-10, in a kernel and in the interpreter", function()
    local function store(out, ...)
      out[0], out[1], out[2], out[3] = random.words(...)
    end
    for _, case in ipairs(KNOWN) do
      local counter, key, wanted = table.unpack(case)
      local seed, block, j = key[1] | key[2] << 32, counter[1] | counter[2] << 32, counter[3] | counter[4] << 32
      assert.same(wanted, { random.words(seed, block, j) })
      assert.same(wanted, device.run(ctx, "u32", 4, store, seed, block, j))
    end
  end)

  it("take four numbers in a row from one block", function()
    local normals = { random.normals(0, 0) }
    for i, word in ipairs(KNOWN[1][3]) do
      assert.equal((word >> 8) / 2 ^ 24, gpu.random(0, i - 1))
      assert.equal(select(i, random.uniforms(9, 5, 3)), gpu.random(9, 19 + i, 3))
      assert.equal(normals[i], gpu.normal(0, i - 1))
    end
  end)

  it("give the same bits in a kernel as in the interpreter", function()
    for _, fn in ipairs { gpu.random, gpu.normal } do
      for _, case in ipairs { { 1 }, { -7, 1 << 40 } } do
        for i, got in ipairs(drawn(fn, 2048, case[1], case[2])) do
          assert.equal(fn(case[1], i - 1, case[2]), got)
        end
      end
    end
  end)

  it("follow the Box-Muller formula to the precision of f32", function()
    for block = 0, 999 do
      local first, second = random.words(3, block)
      local radius = math.sqrt(-2 * math.log(gpu.f32(first | 1) / 2 ^ 32))
      local angle = ((second >> 6) + 0.5) / 2 ^ 26 * 2 * math.pi - math.pi / 4
      assert.near(radius * math.cos(angle), gpu.normal(3, 4 * block), radius * 3e-7)
      assert.near(radius * math.sin(angle), gpu.normal(3, 4 * block + 1), radius * 3e-7)
    end
  end)

  it("pass a Kolmogorov-Smirnov test of their distributions", function()
    for fn, cumulative in pairs {
      [gpu.random] = function(x) return x end,
      [gpu.normal] = function(x) return (1 + gpu.erf(x / math.sqrt(2))) / 2 end,
    } do
      local numbers, worst = drawn(fn, 16384, 2024), 0
      table.sort(numbers)
      for i, x in ipairs(numbers) do
        worst = math.max(worst, math.abs(cumulative(x) - i / #numbers))
      end
      assert.is_true(worst < 1.63 / math.sqrt(#numbers)) -- the critical value at 1%
    end
  end)

  it("blame a bad argument on the caller's line", function()
    local line = "random_spec.lua:" .. debug.getinfo(1, "l").currentline + 1
    local function draw(out, i) out[0] = gpu.random(1, i) end
    raises.text(line .. ": number has no integer representation", draw, {}, 1.5)
    raises.text(line .. ": gpu.random and gpu.normal need a seed", draw, {}, nil)
    raises.text(line .. ": cannot compile for the GPU: gpu.random and", device.run, ctx, "f32", 1, draw, true)
    raises.text(line .. ": number has no integer representation", device.run, ctx, "f32", 1, draw, 1.5)
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)
