-- Lockstep must not show: each kernel gives what it gives when its warps and lanes run one at a time.
local kernel = require "spec.cpu.engine.kernel"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

-- Prints a line for each seed, with a hash of the kernel's output or with its fault.
local CHILD = [[
local cuda = require "cuda"
local random_kernel = require "spec.cpu.engine.random_kernel"
local bytes = {}
for i = 1, random_kernel.INPUT_BYTES do
  bytes[i] = string.char(i * i // 7 % 256)
end
bytes = table.concat(bytes)
for seed = tonumber(arg[1]), tonumber(arg[2]) do
  local ptx, shape, threads = random_kernel.make(seed)
  local ctx <close> = cuda.context()
  local k, input = ctx:load_module(ptx):kernel "k", ctx:alloc("u8", #bytes):write(bytes)
  local output = ctx:alloc("i64", (random_kernel.SHARED_WORDS + threads * random_kernel.WORDS_PER_THREAD) // 2):fill(0)
  local ok, result = pcall(function()
    k:launch(shape, input, output)
    local hash = 0
    for _, word in ipairs(output:totable()) do
      hash = (hash ~ hash >> 29 ~ word) * 0x100000001B3
    end
    return hash
  end)
  print(("seed %d: %s"):format(seed, ok and result or result.name .. ": " .. result.message))
end
]]

describe("A random kernel", function()
  local first, count = tonumber(os.getenv "SEED" or 1), tonumber(os.getenv "KERNELS" or 300)
  local lines = setmetatable({}, {
    __index = function(self, way)
      local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_SIMD = way, LUACUDA_CPU_THREADS = 1, LUACUDA_CPU_CHECK = false }
      self[way] = {}
      for line in process.lua_output(CHILD, { env = env, args = { first, first + count - 1 } }):gmatch "[^\n]+" do
        table.insert(self[way], line)
      end
      return self[way]
    end,
  })

  for _, way in ipairs { "auto", "portable" } do
    it(("gives the scalar path's results and fault reports, with LUACUDA_CPU_SIMD=%s"):format(way), function()
      needs.cpu_driver "the ways to run are its own"
      local faults = 0
      for i = 1, count do
        assert.equal(assert(lines.scalar[i]), lines[way][i])
        faults = faults + (lines[way][i]:find "_address" and 1 or 0)
      end
      assert(faults > 0 and faults < count / 4, "the kernels should include a few that fault")
    end)
  end
end)

describe("A block", function()
  local function fault_of(body, options)
    needs.cpu_driver "these are its own reports"
    local ok, problem = pcall(kernel.run, body, options)
    assert.is_false(ok)
    return problem.message
  end

  it("reports a late fault in its first warp rather than an early one in its last #mistake", function()
    local body = "setp.eq.u32 p0, id, 90; @p0 ld.global.u32 r0, [data-4];\n"
      .. "setp.eq.u32 p0, id, 3; @p0 st.global.u32 [data-8], id;"
    assert.matches("write .*thread %(3, 0, 0%).*line 6", fault_of(body, { block = 96 }))
  end)

  it("faults in the one thread of a grid whose affine address is one word outside #mistake", function()
    local index = "mov.u32 r0, %ctaid.x; mad.lo.u32 r1, r0, 64, id;"
    for step, start in pairs { [4] = 0, [-4] = 4 * 254 } do
      for _, access in ipairs { "ld.global.u32 r2, [x0+%d];", "st.global.u32 [x0+%d], id;" } do
        local body = index .. ("mad.wide.s32 x0, r1, %d, data;"):format(step) .. access:format(start)
        local message = fault_of(body, { words = 255, grid = 4, block = 64 })
        assert.matches("block (3, 0, 0), thread (63, 0, 0)", message, 1, true)
      end
    end
  end)

  it("hands out the results of atomics in a loop warp by warp", function()
    local body = "mov.u32 r1, 0; L: atom.global.add.u32 r0, [data], 1; add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 2;"
      .. "@p0 bra L; mad.wide.u32 x0, id, 4, data; st.global.u32 [x0+4], r0;"
    local words = kernel.run(body, { block = 64, words = 65 })
    assert.same({ 128, 32, 96 }, { words[1], words[2], words[34] })
  end)

  it("lets a later warp end a loop that spins on a plain load #mistake", function()
    local body = "setp.ge.u32 p0, id, 32; @p0 bra SET;"
      .. "L: and.b32 r1, id, 1; setp.eq.u32 p1, r1, 0; @p1 bra EVEN; add.u32 r2, id, 1;"
      .. "EVEN: ld.global.u32 r0, [data]; setp.eq.u32 p0, r0, 0; @p0 bra L; ret; SET: st.global.u32 [data], 7;"
    assert.equal(7, kernel.run(body, { block = 64 })[1])
  end)

  it("runs threads that are in more places at once than lockstep follows", function()
    local jumps, landings = {}, {}
    for i = 0, 63 do
      jumps[i + 1] = ("setp.eq.u32 p0, id, %d; @p0 bra L%d;"):format(i, i)
      landings[i + 1] = ("L%d: add.u32 r0, r0, 1;"):format(i)
    end
    local store = "mad.wide.u32 x0, id, 4, data; st.global.u32 [x0], r0;"
    local words = kernel.run("mov.u32 r0, 0;" .. table.concat(jumps) .. table.concat(landings) .. store, { block = 64 })
    for id = 0, 63 do
      assert.equal(64 - id, words[id + 1])
    end
  end)
end)
