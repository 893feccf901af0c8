local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- Each prints what it found, with no help from the locale, and `expected` is what the C standard or Lua gives in "C".
local JOBS = {
  {
    name = "a Lua kernel",
    script = [[
      local gpu = require "cuda.gpu"
      local function fn(a, b) return a // 2 + a // b + math.floor(a / b * 1.5 + math.exp(a / 8) * 1000) end
      print(gpu.map(fn, cuda.context():alloc("i32", 1), 8, 3):get(0))]],
    expected = "2728\n",
  },
  {
    name = "CUDA C and its printf",
    needs = needs.nvrtc,
    script = [=[
      local ctx = cuda.context()
      local source = [[#include <limits.h>
        extern "C" __global__ void INIT(float x) {
          printf("%.2f|%8.3e|%-6g|%07.2f|%a|%#.0f|%f|%d\n", GAIN, x + 1.25, x, -x, x, 2.0, x / 0, INT_MAX); }]]
      ctx:compile(source, { defines = { GAIN = 2.75 } }):kernel("INIT"):launch({ block = 1 }, 0.5)
      ctx:synchronize()
      print(select(2, pcall(ctx.compile, ctx, "", { defines = { ["\xE9"] = 1 } })):match "no macro name")]=],
    expected = "2.75|1.750e+00|0.5   |-000.50|0x1p-1|2.|inf|2147483647\nno macro name\n",
  },
  {
    name = "PTX with a decimal constant",
    script = [[
      local ctx = cuda.context()
      local out = ctx:alloc("f64", 1)
      local ptx = ".visible .entry k(.param .u64 p) { .reg .b64 d; ld.param.u64 d, [p]; st.f64 [d], 1.25e1; ret; }"
      ctx:load_module(require("spec.support.images").ptx(ptx)):kernel("k", "f64 *"):launch({ block = 1 }, out)
      print(out:get(0) * 2 == 25)]],
    expected = "true\n",
  },
  {
    name = "files",
    script = [[
      local ctx, file = cuda.context(), require "cuda.file"
      for _, name in ipairs { "/I.PGM", "/I.NPY" } do
        file.save(ctx:alloc_pitch("u8", 2, 2):write "\xA0\x85I\xFD", arg[2] .. name)
        print(file.load(ctx, arg[2] .. name):read():byte(1, -1))
      end]],
    expected = ("160\t133\t73\t253\n"):rep(2),
  },
  {
    name = "settings",
    env = { LUACUDA_DRIVER = "CPU", LUACUDA_CPU_MEMORY = "4MIB" },
    script = "print(cuda.device(0).total_memory)",
    expected = "4194304\n",
  },
}

-- Turkish has a dotless i and a decimal comma, and in this encoding it has letters above 127 too.
local LOCALES = { { "tr_TR", "ISO-8859-9" }, { "de_DE", "UTF-8" } }

for _, locale in ipairs(LOCALES) do
  local name, folder = table.concat(locale, "."), nil

  local function built()
    if folder then return folder end
    local made = scratch.dir()
    process.output { needs.locale_compiler(), "-i", locale[1], "-f", locale[2], made .. "/" .. name }
    folder = made
    return folder
  end

  describe("the locale " .. name, function()
    for _, job in ipairs(JOBS) do
      it("changes nothing about " .. job.name, function()
        if job.needs then job.needs() end
        local env = { LOCPATH = built(), LUACUDA_CACHE_SIZE = "0" }
        for key, value in pairs(job.env or {}) do
          env[key] = value
        end
        local script = 'assert(os.setlocale(arg[1])) local cuda = require "cuda" ' .. job.script
        assert.equal(job.expected, process.lua_output(script, { env = env, args = { name, scratch.dir() } }))
      end)
    end
  end)
end
