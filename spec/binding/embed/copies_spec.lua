-- A host, a rock and C modules in one process, each with or without a copy of luacuda.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local stage = require "spec.binding.embed.support.stage"

-- Runs argv[1], sets the limits, runs argv[2], and prints the memory in use.
local HOST = [[
  #include <lauxlib.h>
  #include <luacuda.h>
  #include <lualib.h>
  int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    if (argc < 3 || luaL_dostring(L, argv[1]) || luacuda_set_quota(L, 1024) || luacuda_restrict(L) ||
        luaL_dostring(L, argv[2]))
      puts(luacuda_error_text(L, -1));
    else
      printf("%d\n", (int)luacuda_memory_in_use(L));
    lua_close(L);
  }]]

describe("a host that links luacuda while its script loads the rock", function()
  local program
  setup(function() program = cc.program { source = HOST, lua = true, flags = { "-O0" }, libs = { stage.archive } } end)

  local function run(before, after) return process.output { program, before, after } end

  it("has its limits hold when the rock comes first", function()
    local before = "ctx = require('cuda').context() kept = ctx:alloc('u8', 512)"
    assert.matches("out_of_memory", run(before, "ctx:alloc('u8', 1 << 24)"))
    assert.matches("not_permitted", run(before, "return kept.address"))
    assert.equal("512\n", run(before, ""))
  end)

  it("has its limits hold when the rock comes second, however that is loaded", function()
    assert.matches("not_permitted", run("", "require('cuda').context()"))
    local directly = "package.loadlib(package.searchpath('cuda.core', package.cpath), 'luaopen_cuda_core')().context()"
    assert.matches("not_permitted", run("", directly))
  end)

  it(
    "is refused by a state that has the first release",
    function()
      assert.matches("already uses another copy %(an earlier", run("debug.getregistry()['cuda.error'] = {}", ""))
    end
  )

  it("refuses Lua modules of another version", function()
    local installed = scratch.read(("%s/share/lua/%s/cuda/init.lua"):format(stage.prefix, _VERSION:match("%S+$")))
    local other = scratch.file("cuda.lua", (installed:gsub('"%d+%.%d+%.%d+"', '"9.8.7"')))
    local output = run("", ("dofile(%q)"):format(other))
    assert.matches("(9.8.7) do not suit", output, 1, true)
    assert.matches(require("cuda").version, output, 1, true)
  end)
end)

describe("a host's log", function()
  it("takes what a rock would print, in a state that the host has made no call with", function()
    local program = stage.program {
      source = [[
        #include <lauxlib.h>
        #include <luacuda.h>
        #include <lualib.h>
        static void take(void *data, const char *line) { printf("%s: %s", (char *)data, line); }
        int main(void) {
          lua_State *L = luaL_newstate();
          luaL_openlibs(L);
          int failed = luacuda_set_log(take, "taken") ||
            luaL_dostring(L, "s = require('cuda').context():stream():on_done(function() error('late', 0) end)");
          lua_close(L);
          return failed;
        }]],
    }
    local result = process.run { program }
    assert.same({ 0, "" }, { result.status, result.stderr })
    assert.matches("^taken: an on_done handler failed.*late$", result.stdout)
  end)
end)

describe("a module with LUACUDA_MODULE", function()
  -- It lends a buffer's memory again, and gives the loan, or a code and a message; and how often `release` has run.
  local MODULE = [[
    #define LUACUDA_MODULE
    #include "luacuda.h"
    static int released;
    static void release(void *data) { ++*(int *)data; }
    static int lend(lua_State *L) {
      luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
      luacuda_Loan loan = LUACUDA_LOAN_INIT;
      if (lua_gettop(L)) luacuda_check_buffer(L, 1, LUACUDA_NO_STREAM, &buffer);
      loan.release = release;
      loan.data = &released;
      int code = luacuda_push_buffer(L, &buffer, &loan);
      lua_pushinteger(L, code);
      lua_pushinteger(L, released);
      return 3;
    }
    static int revoke_loan(lua_State *L) {
      lua_pushstring(L, luacuda_error_name(luacuda_revoke(L, 1)));
      lua_pushinteger(L, released);
      return 2;
    }
    #ifdef __cplusplus
    extern "C"
    #endif
    int luaopen_probe(lua_State *L) {
      lua_pushcfunction(L, lend);
      lua_pushcfunction(L, revoke_loan);
      return 2;
    }]]

  local function run(job, script)
    job.lua, job.flags = true, { "-O0", "-pedantic", "-Wall", "-Wextra", "-Werror" }
    local prelude = ("local lend, revoke = package.loadlib(%q, 'luaopen_probe')() "):format(cc.library(job))
    return process.output { build.lua, "-e", prelude .. script }
  end

  for language, cxx in pairs { C = false, ["C++"] = true } do
    it(("in %s links nothing, loads luacuda, and takes and lends buffers"):format(language), function()
      local script = [[
        print(select(2, lend()))
        local buffer = require("cuda").context():alloc("i32", 3):fill(1)
        local loan = lend(buffer)
        loan:fill(7)
        print(revoke(loan))
        print(buffer:get(2), (pcall(loan.get, loan, 0)), (revoke(buffer)))]]
      assert.equal("1\t1\nsuccess\t2\n7\tfalse\tinvalid_value\n", run({ source = MODULE, cxx = cxx }, script))
    end)
  end

  it("is refused by an older luacuda, which is named, and gets its loan back", function()
    local header = scratch.read("src/luacuda.h"):gsub("_MINOR %d+", "_MINOR 99"):gsub("_PATCH %d+", "_PATCH 0")
    local source = MODULE:gsub('#include "luacuda.h"', function() return header end)
    local expected =
      "this code was built for luacuda 0.99.0, but the Lua state uses luacuda %s; build it against that one"
    assert.equal(expected:format(require("cuda").version) .. "\t801\t1\n", run({ source = source }, "print(lend())"))
  end)

  it(
    "says so when luacuda is not installed",
    function()
      assert.matches("module 'cuda.core' not found", run({ source = MODULE }, "package.cpath = '' print(lend())"))
    end
  )
end)
