local build = require "spec.support.build"
local cc = require "spec.support.cc"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local spy = require "spec.support.spy"
local system = require "spec.support.system"

local REPORT = [[
  local cuda = require "cuda"
  local ok, result = pcall(cuda.load, ...)
  print(ok and result.kind or result.name)
  print(ok and result.path or result.message)
]]

local function load(env, ...)
  local result = process.lua(REPORT, { env = env, args = { ... } })
  local outcome, text = process.succeeded(result):match("(.-)\n(.*)\n")
  return outcome, text, result.stderr
end

local function folder_with_libcuda(library)
  local dir = scratch.dir()
  assert(lfs.link(library, dir .. "/libcuda.so.1", true))
  return dir
end

local function has_nvidia_driver() return load { LUACUDA_DRIVER = "nvidia" } ~= "file_not_found" end

-- /dev/nvidiactl is no sign of one: run as root, NVIDIA's library creates it on any machine.
local HAS_GPU = lfs.attributes "/proc/driver/nvidia/gpus" ~= nil

describe("choosing a driver", function()
  it("does not happen in require", function()
    local result = process.lua('print(type(require("cuda").context))', { env = { LUACUDA_DRIVER = "/no/such.so" } })
    assert.same({ "function\n", "" }, { result.stdout, result.stderr })
  end)

  it("takes the CPU driver silently when asked", function()
    local kind, path, stderr = load { LUACUDA_DRIVER = "cpu" }
    assert.same({ "cpu", "" }, { kind, stderr })
    assert.equal(lfs.attributes(build.cpu_driver, "ino"), lfs.attributes(path, "ino"))
  end)

  for _, setting in ipairs { false, "auto", "" } do
    it(("falls back, in one line, where NVIDIA's is absent (LUACUDA_DRIVER is %q)"):format(setting), function()
      if has_nvidia_driver() then pending "NVIDIA's driver is installed here" end
      local kind, _, stderr = load { LUACUDA_DRIVER = setting }
      assert.equal("cpu", kind)
      assert.matches("^luacuda: [^\n]*CPU driver[^\n]*\n$", stderr)
    end)
  end

  it(
    "lets cuda.load win over the environment",
    function() assert.equal("cpu", (load({ LUACUDA_DRIVER = "/no/such.so" }, "cpu"))) end
  )

  it("takes a path, and a bare file name in the current folder", function()
    assert.same({ "custom", build.cpu_driver }, { table.unpack({ load({}, build.cpu_driver) }, 1, 2) })
    local dir = scratch.dir()
    assert(lfs.link(build.cpu_driver, dir .. "/mine.so", true))
    assert.matches("^custom", process.lua_output(REPORT, { cwd = dir, args = { "mine.so" } }))
    local twice = 'require("cuda").load "mine.so"' .. REPORT
    assert.matches("^custom", process.lua_output(twice, { cwd = dir, args = { "mine.so" } }))
  end)

  it("lists the choices when the name is none of them", function()
    local name, message = load { LUACUDA_DRIVER = "gpu" }
    assert.equal("file_not_found", name)
    assert.matches("gpu.*auto, nvidia, cpu", message)
  end)

  it("allows another try after a failure, and no change after a success", function()
    local output = process.lua_output [[
      local cuda = require "cuda"
      assert(not pcall(cuda.load, "/no/such.so"))
      local first = cuda.load "cpu"
      assert(cuda.load().path == first.path and cuda.load("cpu").version == first.version and cuda.load(first.path))
      print(select(2, pcall(cuda.load, "nvidia")))
    ]]
    assert.matches("illegal_state.*already in use", output)
  end)

  it("names the library and the symbol that it lacks", function()
    local library = spy.library { export = { cuMemAlloc = false } }
    local name, message = load(spy.env(library))
    assert.equal("shared_object_symbol_not_found", name)
    assert.truthy(message:find(library, 1, true) and message:find("cuMemAlloc_v2", 1, true))
  end)

  it("does not fall back from a libcuda that is there but broken", function()
    local garbage = scratch.file("libcuda.so.1", ("not a library"):rep(20))
    local name, _, stderr = load { LUACUDA_DRIVER = false, LD_LIBRARY_PATH = garbage:match("(.*)/") }
    assert.same({ "shared_object_init_failed", "" }, { name, stderr })
  end)

  it("does not fall back from a libcuda whose dependency is missing", function()
    local helper = cc.library { source = "int helper(void) { return 0; }", name = "libgone.so" }
    local library = cc.library { source = "int helper(void); int cuInit(void) { return helper(); }", libs = { helper } }
    assert(os.remove(helper))
    local name, message = load { LUACUDA_DRIVER = false, LD_LIBRARY_PATH = folder_with_libcuda(library) }
    assert.equal("shared_object_init_failed", name)
    assert.matches("libgone.so", message)
  end)

  it("gives stub_library for the toolkit's stub, with its path and the remedy", function()
    local dir = folder_with_libcuda(needs.stub_libcuda())
    local name, message, stderr = load { LUACUDA_DRIVER = false, LD_LIBRARY_PATH = dir }
    assert.same({ "stub_library", "" }, { name, stderr })
    assert.truthy(message:find(dir .. "/libcuda.so.1", 1, true))
    assert.matches("LUACUDA_DRIVER=cpu", message)
  end)

  it("gives no_device for NVIDIA's real driver on a machine with no GPU", function()
    if HAS_GPU then pending "this machine has a GPU" end
    local dir = needs.real_libcuda():match("(.*)/")
    local name, message, stderr = load { LUACUDA_DRIVER = false, LD_LIBRARY_PATH = dir }
    assert.same({ "no_device", "" }, { name, stderr })
    assert.truthy(message:find(dir, 1, true))
  end)

  it("finds every symbol in NVIDIA's real driver", function()
    local library, functions = needs.real_libcuda(), spy.functions()
    local exported = process.output { needs.program "nm", "--dynamic", "--defined-only", library }
    assert.is_true(#functions >= 121)
    for _, entry in ipairs(functions) do
      assert.truthy(exported:find(" " .. entry.symbol .. "\n", 1, true), entry.symbol)
    end
  end)
end)

describe("cuda.available", function()
  it("gives false and a reason with no GPU, and leaves the choice open", function()
    if HAS_GPU then pending "this machine has a GPU" end
    local source =
      'local cuda = require "cuda"; print(cuda.available()); print(cuda.load("cpu").kind, cuda.available())'
    local env = { LUACUDA_DRIVER = false, LD_LIBRARY_PATH = folder_with_libcuda(needs.stub_libcuda()) }
    assert.matches("^false\tstub_library: .*\ncpu\tfalse\t.*CPU driver\n$", process.lua_output(source, { env = env }))
  end)

  it("gives true for a libcuda that has a device, and leaves the choice open", function()
    local library = spy.library { name = "libcuda.so.1" }
    local env = spy.env(library, { LD_LIBRARY_PATH = library:match("(.*)/"), SPY_BACKEND = build.cpu_driver })
    local source = 'local cuda = require "cuda"; print(cuda.available(), cuda.load("cpu").kind)'
    assert.equal("true\tcpu\n", process.lua_output(source, { env = env }))
  end)
end)

describe("a driver of another age", function()
  it("has only the generation of each symbol that we declare called", function()
    local twins = { "#include <stdlib.h>" }
    for _, entry in ipairs(spy.functions()) do
      for _, suffix in ipairs { "", "_v2", "_v3", "_v4" } do
        local symbol = entry.name .. suffix
        if symbol ~= entry.symbol then twins[#twins + 1] = ("void %s(void) { abort(); }"):format(symbol) end
      end
    end
    local source = [[
      local ctx <close> = cuda.context()
      local stream, frame = ctx:stream(), ctx:alloc_pitch("u8", 3, 2):fill(7)
      local from = stream:record()
      cuda.elapsed(from, stream:record())
      ctx:synchronize()
      print(ctx:alloc("u8", 1):write("x"):read(), frame:get(2, 1), cuda.primary_context().device.ordinal)
    ]]
    assert.equal("x\t7\t0\n", spy.output(source, { library = spy.library { source = table.concat(twins, "\n") } }))
  end)

  it("fails only the call whose symbol it lacks, by name", function()
    local source = [[
      local ctx = cuda.context()
      print(select(2, pcall(ctx.alloc, ctx, "u8", 1, { stream = ctx:stream() })))
      print(ctx:alloc("u8", 1):fill(9):get(0))
    ]]
    local library = spy.library { export = { cuMemAllocFromPoolAsync = false, cuMemFreeAsync = false } }
    assert.matches(
      "not_supported %(801%): .* has no cuMemAllocFromPoolAsync.*\n9\n$",
      spy.output(source, { library = library })
    )
  end)
end)

describe("a driver that forks as it starts, as NVIDIA's does to load its kernel module", function()
  it("does not hang the loader", function()
    local source = [[
      int fork(void), wait(int *);
      void _exit(int);
      CUresult cuInit(unsigned flags) {
        if (fork() == 0) _exit((int)flags);
        return wait(0) > 0 ? CUDA_ERROR_NO_DEVICE : CUDA_ERROR_UNKNOWN;
      }
    ]]
    assert.equal("no_device", (load(spy.env(spy.library { source = source, export = { cuInit = false } }))))
  end)
end)

describe("after fork", function()
  it("the child gets errors that name it, and its finalizers skip the driver", function()
    local output = spy.output(system.PRELUDE .. [[
      local ctx = cuda.context()
      local kept, pinned = ctx:alloc("u8", 4):write("abcd"), ctx:alloc_host("u8", 4)
      local dropped = { ctx:alloc("u8", 4):fill(0), ctx:stream(), ctx:event(), ctx:push() }
      local child = system.fork()
      if child == 0 then
        spy.calls()
        local uses = { function() kept:read() end, function() pinned:get(0) end, cuda.context, cuda.load, cuda.pollfd }
        for _, use in ipairs(uses) do
          local ok, err = pcall(use)
          assert(not ok and cuda.is_error(err, "not_initialized") and err.message:find "fork", tostring(err))
        end
        assert(select(2, cuda.available()):find "fork")
        dropped = nil
        collectgarbage()
        ctx:close()
        print("calls in the child:", #spy.calls())
        system.exit()
      end
      print(system.wait(child), kept:read(), #dropped)
    ]])
    assert.equal("calls in the child:\t0\n0\tabcd\t4\n", output)
  end)

  it("the child may start the driver if the parent has not", function()
    local output = process.lua_output(system.PRELUDE .. [[
      local cuda = require "cuda"
      local child = system.fork()
      if child == 0 then print(cuda.context():alloc("u8", 2):write("ok"):read()); system.exit() end
      print(system.wait(child))
    ]])
    assert.equal("ok\n0\n", output)
  end)

  it("the child is kept from a cuInit that had failed in the parent, but may take the CPU driver", function()
    if HAS_GPU then pending "this machine has a GPU" end
    local source = system.PRELUDE
      .. [[
      local cuda = require "cuda"
      assert(not cuda.available())
      local child = system.fork()
      if child == 0 then print(select(2, pcall(cuda.load, "nvidia")).message, cuda.load("cpu").kind); system.exit() end
      print(system.wait(child))
    ]]
    local env = { LD_LIBRARY_PATH = needs.real_libcuda():match("(.*)/") }
    assert.matches("fork.*\tcpu\n0\n$", process.lua_output(source, { env = env }))
  end)
end)
