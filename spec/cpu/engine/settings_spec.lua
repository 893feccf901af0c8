local build = require "spec.support.build"
local cc = require "spec.support.cc"
local kernel = require "spec.cpu.engine.kernel"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- Runs the kernel in a child, and gives its words, or its error.
local CHILD = [[
local cuda = require "cuda"
local ctx <close> = cuda.context()
local ok, result = pcall(function()
  local data = ctx:alloc("u32", 4):fill(0)
  ctx:load_module_file(arg[1]):kernel("k"):launch({ grid = tonumber(arg[2]), block = tonumber(arg[3]) }, data)
  return table.concat(data:totable(), " ")
end)
io.write(ok and result or result.name .. ": " .. result.message)
]]

local function run(env, body, grid, block, outside)
  env.LUACUDA_DRIVER = "cpu"
  local path = scratch.file("k.ptx", kernel.ptx(body, outside))
  return process.lua_output(CHILD, { env = env, args = { path, grid, block }, timeout = 60 })
end

describe("LUACUDA_CPU_THREADS", function()
  -- The plain load and store are safe only if the lock works across lanes, warps and host threads.
  local LOCKED = [[
    red.global.add.u32 [data], 1;
    L: atom.acquire.gpu.global.cas.b32 r0, [data+4], 0, 1; setp.ne.u32 p0, r0, 0; @p0 bra L;
    ld.u32 r0, [data+8]; add.u32 r0, r0, 1; st.u32 [data+8], r0;
    st.release.gpu.u32 [data+4], 0;
    mov.u32 r0, %nsmid; red.global.max.u32 [data+12], r0;
  ]]

  for _, threads in ipairs { 1, 2, 5 } do
    it(
      ("of %d runs every block once"):format(threads),
      function() assert.equal("3640 0 3640 " .. threads, run({ LUACUDA_CPU_THREADS = threads }, LOCKED, 91, 40)) end
    )
  end

  it("lets as many blocks as there are threads wait for one another", function()
    local meet = "red.global.add.u32 [data], 1; L: ld.volatile.u32 r0, [data]; setp.lt.u32 p0, r0, 3; @p0 bra L;"
      .. "mov.u32 r0, %smid; shl.b32 r0, 1, r0; red.global.or.b32 [data+4], r0;"
    assert.equal("3 7 0 0", run({ LUACUDA_CPU_THREADS = 3 }, meet, 3, 1))
  end)

  it("ends the blocks that spin when another faults", function()
    local body = "mov.u32 r0, %ctaid.x; setp.eq.u32 p0, r0, 0; L: @p0 bra L; trap;"
    assert.matches("^launch_failed: .*block %(1, 0, 0%)", run({ LUACUDA_CPU_THREADS = 2 }, body, 2, 1))
  end)

  it("reports the first of the blocks that fault", function()
    local body = "mov.u32 r0, %ctaid.x; setp.ge.u32 p0, r0, 3001; @p0 trap;"
    assert.matches("block (3001, 0, 0)", run({ LUACUDA_CPU_THREADS = 4 }, body, 9000, 64), 1, true)
  end)
end)

describe("LUACUDA_CPU_SIMD", function()
  for _, way in ipairs { "portable", "scalar" } do
    it(("of %s passes the specs of the instructions"):format(way), function()
      local command = { build.lua, needs.program "busted", "--filter-out=ptxas" }
      for name in lfs.dir "spec/cpu/ptx" do
        command[#command + 1] = name:find "_spec%.lua$" and "spec/cpu/ptx/" .. name or nil
      end
      local output = process.output(command, { env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_SIMD = way } })
      assert.matches("%d%d+ successes / 0 failures / 0 errors / 0 pending", output)
    end)
  end

  it(
    "must name a way to run",
    function() assert.matches("^invalid_value: .*LUACUDA_CPU_SIMD", run({ LUACUDA_CPU_SIMD = "sse" }, "", 1, 1)) end
  )
end)

describe("the host program's rounding mode", function()
  it("neither reaches a kernel nor is lost", function()
    local library =
      cc.library { source = "#include <fenv.h>\nint up(void *L) { (void)L; return fesetround(FE_UPWARD); }" }
    local ptx = kernel.ptx ".reg .f32 f; add.f32 f, 1.00000001, 1e-10; st.f32 [data], f;"
    local script = ("package.loadlib(%q, 'up')() %s local tiny = 1e-30 io.write(' ', tostring(1 + tiny > 1))"):format(
      library,
      CHILD
    )
    local options = { env = { LUACUDA_DRIVER = "cpu" }, args = { scratch.file("k.ptx", ptx), 1, 1 } }
    assert.equal(0x3F800000 .. " 0 0 0 true", process.lua_output(script, options))
  end)
end)

describe("printf on the CPU driver", function()
  local function printed(format, ...)
    local outside = ".extern .func vprintf(.param .b64 f, .param .b64 a); .global .b8 f[%d] = {%s};"
      .. " .global .align 8 .b32 a[] = {%s};"
    outside = outside:format(#format + 1, table.concat({ format:byte(1, -1) }, ","), table.concat({ ... }, ","))
    return run({}, "mov.u64 x0, f; mov.u64 x1, a; call vprintf, (x0, x1);", 1, 1, outside):match "^(.*)0 0 0 0$"
  end

  it(
    "prints what is no conversion as it stands",
    function() assert.equal("%n %5y 7 % %", printed("%n %5y %d %% %", 7)) end
  )

  it("takes widths from arguments, and bounds them", function()
    assert.equal("[  7][7  ][(null)]", printed("[%*d][%*d][%s]", 3, 7, -3, 7, 0, 0))
    assert.equal((" "):rep(4095) .. "1", printed("%99999999999999999999d", 1))
  end)
end)
