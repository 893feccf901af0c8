local cc = require "spec.support.cc"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local function make_folders(root, path)
  for part in path:gmatch("[^/]+") do
    root = root .. "/" .. part
    lfs.mkdir(root)
  end
  return root
end

local function run(env, source)
  for _, name in ipairs { "LUACUDA_NVRTC", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV" } do
    env[name] = env[name] or false
  end
  env.LUACUDA_CACHE_SIZE = "0"
  return process.lua_output(
    'local core, ctx = require "cuda.core", require("cuda").context(); ' .. source,
    { env = env }
  )
end

describe("the search for NVRTC", function()
  for _, case in ipairs {
    { "a pip package", "VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib" },
    { "a conda environment", "CONDA_PREFIX", "lib" },
    { "a toolkit", "CUDA_HOME", "lib64" },
    { "the folder that LUACUDA_NVRTC names", "LUACUDA_NVRTC", "" },
  } do
    it("finds a lone libnvrtc.so.13, with its builtins, in " .. case[1], function()
      local library, root = needs.nvrtc(), make_folders(scratch.dir(), "odd * name")
      local folder = make_folders(root, case[3])
      lfs.link(library, folder .. "/libnvrtc.so.13", true)
      local home = library:match("(.*)/")
      for _, name in ipairs(scratch.list(home)) do
        if name:find("^libnvrtc%-builtins%.so%.%d+%.%d+$") then
          lfs.link(home .. "/" .. name, folder .. "/" .. name, true)
        end
      end
      local output = run(
        { [case[2]] = root },
        [[
        print(core.nvrtc().path)
        print(io.open("/proc/self/maps"):read("a"):find("libnvrtc-builtins", 1, true) ~= nil)
        print(ctx:compile("__global__ void k(float *x) { *x = sinf(*x); }"):kernel("k").signature)]]
      )
      assert.equal(folder .. "/libnvrtc.so.13\ntrue\nf32*\n", output)
    end)
  end

  it("finds the headers of pip's CUDA 12 packages", function()
    local root = scratch.dir()
    local nvidia = make_folders(root, "lib/python3.9/site-packages/nvidia")
    lfs.link(needs.nvrtc(), make_folders(nvidia, "cuda_nvrtc/lib") .. "/libnvrtc.so.12", true)
    scratch.write(make_folders(nvidia, "cuda_runtime/include") .. "/cuda_fp16.h", "")
    make_folders(nvidia, "cuda_cccl/include/cuda")
    local output = run({ VIRTUAL_ENV = root }, "print(table.unpack(core.nvrtc().include_dirs))")
    assert.matches("/cuda_runtime/include\t.*/cuda_cccl/include\n$", output)
  end)

  it("lists what it tried when there is none, and PTX still loads", function()
    local folder = scratch.dir()
    scratch.write(folder .. "/libnvrtc.so.13", "not a library")
    lfs.link(cc.library { source = "int unrelated;" }, folder .. "/libnvrtc.so.12", true)
    local output = run(
      { LUACUDA_NVRTC = folder },
      [[
      local images = require "spec.support.images"
      print(select(2, pcall(ctx.compile, ctx, "")))
      print(table.unpack(images.run_saxpy(ctx:load_module(images.saxpy))))]]
    )
    assert.matches("jit_compiler_not_found.*name its library in LUACUDA_NVRTC", output)
    assert.matches(
      "so.13: [^\n]*too short\n.*so.12: it has no nvrtcVersion\n.*lib%*/libnvrtc.so%*: not found\n",
      output
    )
    assert.matches("12.0\t24.0\t36.0\n$", output)
  end)

  it("takes the NVRTC of CUDA 11.0, which lists no architectures and makes no cubins, but not a stub", function()
    local function library(major)
      local source = ("int nvrtcVersion(int *major, int *minor) { *major = %d; return *minor = 0; }"):format(major)
      local others = "GetErrorString CreateProgram AddNameExpression CompileProgram GetLoweredName "
        .. "GetProgramLogSize GetProgramLog GetPTXSize GetPTX"
      return { LUACUDA_NVRTC = cc.library { source = source .. others:gsub("%a+", "int nvrtc%0(void) { return 1; }") } }
    end
    local script = "local n = core.nvrtc(); print(n.version, n.makes_cubins, n.architectures[#n.architectures])"
    assert.equal("11000\tfalse\t80\n", run(library(11), script))
    assert.matches("it is a stub", run(library(0), "print(core.nvrtc())"))
  end)

  it("goes on to the system's library path when the active environments have none", function()
    local folder = scratch.dir()
    lfs.link(needs.nvrtc(), folder .. "/libnvrtc.so.13", true)
    local output = run({ CUDA_HOME = scratch.dir(), LD_LIBRARY_PATH = folder }, "print(core.nvrtc().path)")
    assert.equal(folder .. "/libnvrtc.so.13\n", output)
  end)

  it("gives eight threads that ask at once the same compiler", function()
    local program = cc.program {
      files = {
        "src/driver/library.c",
        "src/driver/nvrtc.c",
        "src/driver/os/posix.c",
        "src/driver/os/files.c",
        "src/driver/os/files_posix.c",
      },
      source = [[
        #include "driver/nvrtc.h"
        #include <pthread.h>
        #include <stdio.h>
        static void *ask(void *count) {
          LibraryError error;
          *(int *)count = luacuda_library_load(&luacuda_nvrtc.library, &error) ? luacuda_nvrtc.include_folder_count : 0;
          return NULL;
        }
        int main(void) {
          pthread_t threads[8];
          int counts[8];
          for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, ask, &counts[i]);
          for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL), printf("%d", counts[i]);
        }]],
    }
    local folders = run({ LUACUDA_NVRTC = needs.nvrtc() }, "io.write(#core.nvrtc().include_dirs)")
    assert.not_equal("0", folders)
    assert.equal(folders:rep(8), process.output({ program }, { env = { LUACUDA_NVRTC = needs.nvrtc() } }))
  end)

  it("tries nothing else when the library that is named is missing", function()
    local path = scratch.path("libnvrtc.so")
    assert.equal(path .. ": not found\n", run({ LUACUDA_NVRTC = path }, "print(core.nvrtc())"):match("Tried:\n  (.*)"))
  end)
end)
