local build = require "spec.support.build"
local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

describe("ctx:compile in a host", function()
  local COMPILE = [[local ok, mod = pcall(ctx.compile, ctx, "__global__ void k(int) {}")
    print(ok and mod:kernel("k").signature or mod)]]

  local function run(script, options)
    needs.nvrtc()
    return process.lua_output(script, options)
  end

  it(
    "works although nothing has required cuda",
    function() assert.equal("i32\n", run('local ctx = require("cuda.core").context() ' .. COMPILE)) end
  )

  it("says so when the state cannot load the compiler", function()
    local output = run('local ctx = require("cuda.core").context() require = nil ' .. COMPILE)
    assert.matches("not_initialized.*no `require`", output)
  end)

  it("works while the CPU driver is libcuda.so.1", function()
    local env = process.foreign_env { LUACUDA_DRIVER = "nvidia", LUACUDA_CACHE_SIZE = "0" }
    local script = 'local cuda = require "cuda" local ctx = cuda.context() print(cuda.load().kind) ' .. COMPILE
    assert.equal("cpu\ni32\n", run(script, { env = env }))
  end)
end)

describe("NVRTC's process", function()
  -- It runs a script on a thread with a small stack, in the conditions that its first argument names. It fails if the
  -- script does, if a handler has changed, or if a child is left.
  local HOST = [[
    #define _XOPEN_SOURCE 700
    #include <lauxlib.h>
    #include <lualib.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdatomic.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <time.h>
    #include <unistd.h>

    static const int WATCHED[] = {SIGINT, SIGTERM, SIGXFSZ, SIGUSR1};
    static atomic_int finished, failed, taken;
    static void take(int number, siginfo_t *info, void *context) { (void)number, (void)info, (void)context, taken++; }
    static void reap(int number) { for ((void)number; waitpid(-1, NULL, WNOHANG) > 0;) continue; }

    static void *run(void *script) {
      lua_State *L = luaL_newstate();
      luaL_openlibs(L);
      if (luaL_dostring(L, script)) failed = 1;
      if (failed == 1 && lua_isstring(L, -1)) fputs(lua_tostring(L, -1), stderr);
      lua_close(L);
      finished++;
      return NULL;
    }

    int main(int argc, char **argv) {
      const char *mode = argv[argc - 2];
      struct sigaction action = {.sa_sigaction = take, .sa_flags = SA_SIGINFO};
      sigset_t all;
      sigfillset(&all);
      setpgid(0, 0);
      for (int i = 0; i < 4; i++) sigaction(WATCHED[i], &action, NULL);
      if (strstr(mode, "ignores")) signal(SIGCHLD, SIG_IGN);
      if (strstr(mode, "reaps")) sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap}, NULL);
      if (strstr(mode, "blocks")) sigprocmask(SIG_BLOCK, &all, NULL);
      for (int i = 0; i < 3 && strstr(mode, "closed"); i++) close(i);
      int count = strstr(mode, "threads") ? 4 : 1;
      pthread_t threads[4];
      pthread_attr_t attributes;
      pthread_attr_init(&attributes);
      pthread_attr_setstacksize(&attributes, 1 << 20);
      for (int i = 0; i < count; i++) pthread_create(&threads[i], &attributes, run, argv[argc - 1]);
      for (int i = 0; finished < count; i++, nanosleep(&(struct timespec){0, 1000000}, NULL)) {
        if (strstr(mode, "closed") && write(i % 3, "noise", 5) > 0) failed = 2;
        if (strstr(mode, "signalled")) kill(0, WATCHED[i % 4]), pthread_kill(threads[0], SIGUSR1);
      }
      for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
      for (int i = 0; i < 4; i++) {
        sigaction(WATCHED[i], NULL, &action);
        if (action.sa_sigaction != take || (action.sa_flags & (SA_SIGINFO | SA_RESTART)) != SA_SIGINFO) return 3;
      }
      return waitpid(-1, NULL, WNOHANG) != -1 ? 4 : strstr(mode, "signalled") && !taken ? 5 : failed;
    }]]
  local WORKS = [[
    local out = ctx:alloc("i32", 1)
    ctx:compile('extern "C" __global__ void k(int *o) { *o = 7; }'):kernel("k"):launch({ block = 1 }, out)
    assert(out:get(0) == 7)]]
  local ENDLESS = [[ctx:compile(("#define A%d A%d A%d\n"):rep(40):format(table.unpack(numbers)) .. "#define A41\nA1")]]
  local UNCACHED = { LUACUDA_CACHE_SIZE = "0" }
  local host

  local function in_host(mode, script)
    needs.nvrtc()
    host = host or cc.program { source = HOST, lua = true }
    return process.output({ host, mode, 'local ctx = require("cuda").context() ' .. script }, { env = UNCACHED })
  end

  local function with_endless_compile(script)
    local numbers = "local numbers = {} for i = 0, 119 do numbers[i + 1] = i // 3 + (i % 3 > 0 and 2 or 1) end "
    return 'local ctx = require("cuda").context() ' .. numbers .. script .. " " .. ENDLESS
  end

  for _, mode in ipairs {
    "is signalled with its whole process group",
    "ignores SIGCHLD",
    "reaps every child",
    "blocks every signal",
    "has closed its standard streams",
    "compiles on several threads",
  } do
    it("leaves no trace in a host that " .. mode, function() assert.equal("", in_host(mode, WORKS)) end)
  end

  it("compiles deeply nested source, and turns a crash on deeper source into an error", function()
    local script = [[
      for _, depth in ipairs { 4000, 1000000 } do
        local ok, err = pcall(ctx.compile, ctx, "const int n = " .. ("("):rep(depth) .. 1 .. (")"):rep(depth) .. ";")
        print(ok or err)
      end]]
    assert.matches("^true\n[^\n]*invalid_source[^\n]*nested too deeply", in_host("plain", script .. " " .. WORKS))
  end)

  it("is ended by Ctrl-C, with the interpreter's usual error", function()
    needs.nvrtc()
    local script = with_endless_compile 'ctx:compile "" local _ = io.popen("sleep 0.3; kill -INT $PPID")'
    local result = process.lua(script, { timeout = 60 })
    assert.equal(1, result.status)
    assert.matches("interrupted!", result.stderr)
  end)

  -- The pipe to `cat` stays open for as long as the child, which inherits standard output, is alive.
  it("ends when its host is killed", function()
    needs.nvrtc()
    local script = with_endless_compile 'ctx:compile "" local _ = io.popen("sleep 0.3; kill -KILL $PPID")'
    local command = process.quote(build.lua, scratch.file("script.lua", script))
    assert.equal("137\n", process.output(("{ %s; echo $?; } | cat"):format(command), { timeout = 60 }))
  end)

  it("is named in the error when its program is missing", function()
    needs.nvrtc()
    local root = scratch.dir()
    process.output { "mkdir", root .. "/cuda" }
    process.output { "cp", build.core, build.cpu_driver, root .. "/cuda" }
    local script = 'local ctx = require("cuda").context() print(select(2, pcall(ctx.compile, ctx, "")))'
    local output = process.lua_output(script, { env = { LUA_CPATH = root .. "/?.so", LUACUDA_CACHE_SIZE = "0" } })
    assert.matches("jit_compiler_not_found.*/cuda/luacuda_nvrtc.*No such file", output)
  end)
end)
