local build = require "spec.support.build"
local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local function run(words, options)
  needs.no_sanitizer "the programs are not built for one"
  return process.run({ build.dir .. "/bin/luacuda", "run", table.unpack(words) }, options)
end

local ASKS_FOR_NVIDIA = [[
local cuda = require "cuda"
print(cuda.load("nvidia").kind)
local ctx <close> = cuda.context()
pcall(ctx.load_module, ctx, ".version 7.0 .target sm_75 .address_size 64 .entry k() { nonsense; }")
]]

describe("luacuda run", function()
  it("gives a program the CPU driver under NVIDIA's name, from any folder, and prints its refusals", function()
    local program = { build.lua, scratch.file("script.lua", ASKS_FOR_NVIDIA) }
    local result = run(program, { cwd = scratch.dir(), env = { LUA_PATH = false, LUA_CPATH = false } })
    assert.equal("cpu\n", process.succeeded(result))
    assert.matches("^luacuda CPU driver: [^\n]*nonsense", result.stderr)
    assert.equal("", run(program, { env = { LUACUDA_CPU_LOG = "0" } }).stderr)
  end)

  it("has every symbol that Open MPI's CUDA support asks for", function()
    local program = cc.program {
      source = [[
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **names) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  for (int i = 1; i < count; i++) printf("%d", driver && dlsym(driver, names[i]));
}]],
    }
    local words = { program }
    local names = [[cuPointerGetAttributes cuPointerSetAttribute cuMemHostRegister_v2 cuMemHostUnregister cuMemRelease
      cuMemRetainAllocationHandle cuMemGetAccess cuMemGetAllocationPropertiesFromHandle cuMemPoolGetAccess cuAbsent]]
    for name in names:gmatch "%S+" do
      words[#words + 1] = name
    end
    assert.equal("1111111110", process.succeeded(run(words)))
  end)

  it("passes arguments and input as they are", function()
    local words = { "sh", "-c", 'printf "<%s>" "$@"; cat', "sh", "it's $HOME `x` *", "", "--strict", "a\nb" }
    assert.equal("<it's $HOME `x` *><><--strict><a\nb>input", run(words, { stdin = "input" }).stdout)
  end)

  it("ends with the program's status", function()
    assert.equal(7, run({ "sh", "-c", "exit 7" }).status)
    assert.equal(137, run({ "sh", "-c", "kill -KILL $$" }).status)
    local absent = run { "no-such-program" }
    assert.equal(127, absent.status)
    assert.matches("no-such-program", absent.stderr, 1, true)
  end)

  it("adds to the settings that are there already, and leaves no file", function()
    local folder = scratch.dir()
    local env = { LUACUDA_CPU_CHECK = "nan", NVCC_APPEND_FLAGS = "-O2", TMPDIR = folder }
    local show = 'echo "$LUACUDA_CPU_CHECK; $NVCC_APPEND_FLAGS"'
    assert.equal("nan,strict; -O2 -lineinfo\n", run({ "--strict", "sh", "-c", show }, { env = env }).stdout)
    assert.equal("nan; -O2 -lineinfo\n", run({ "sh", "-c", show }, { env = env }).stdout)
    assert.same({}, scratch.list(folder))
  end)

  it("shows its usage for no program or an unknown option", function()
    for _, words in ipairs { {}, { "--strict" }, { "--strcit", "true" } } do
      local result = run(words)
      assert.equal(2, result.status)
      assert.matches("luacuda run [--strict] PROGRAM", result.stderr, 1, true)
    end
  end)
end)
