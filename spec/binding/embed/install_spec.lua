local build = require "spec.support.build"
local cc = require "spec.support.cc"
local host = require "spec.binding.embed.support.host"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local stage = require "spec.binding.embed.support.stage"

local function defined_symbols(...)
  local names = {}
  for name in process.output({ needs.program("nm"), "--defined-only", "-P", ... }):gmatch("(%S+) %a %x+") do
    -- A coverage build links gcov's runtime in, and AddressSanitizer adds a symbol for each global variable.
    local is_gcov = build.cflags:find("--coverage", 1, true) and (name:find("^__gcov_") or name == "mangle_path")
    if not is_gcov then names[#names + 1] = name:gsub("^__odr_asan%.", "") end
  end
  return names
end

describe("the installed files", function()
  it("define no global symbol outside luacuda_ and luaopen_cuda", function()
    local names = defined_symbols("--extern-only", stage.archive)
    assert.is_true(#names > 100)
    for _, name in ipairs(names) do
      assert.message(name).truthy(name:find("^luacuda_") or name:find("^luaopen_cuda"))
    end
    assert.same(
      { "luaopen_cuda_core" },
      defined_symbols("--dynamic", stage.prefix .. "/lib/lua/" .. _VERSION:sub(5) .. "/cuda/core.so")
    )
  end)

  it("have a shared library with a soname, which exports the header's functions and the module's alone", function()
    local library, expected = stage.prefix .. "/lib/libluacuda.so", { "luaopen_cuda_core" }
    local header = scratch.read(stage.prefix .. "/include/luacuda.h"):match("(.*)Implementation%.")
    for name in header:gmatch("\nLUACUDA_API [%w_ ]*[ *](luacuda_[%w_]+)%(") do
      expected[#expected + 1] = name
    end
    local exported = defined_symbols("--dynamic", library)
    table.sort(expected)
    table.sort(exported)
    assert.same(expected, exported)
    assert.matches("SONAME[^\n]*%[libluacuda%.so%.0%]", process.output { needs.program("readelf"), "-d", library })
  end)

  it("define every function of the header, and leave none of the driver's to the linker", function()
    local symbols = process.output { needs.program("nm"), "-P", stage.archive }
    local header = scratch.read(stage.prefix .. "/include/luacuda.h")
    for name in header:gmatch("\nLUACUDA_API [%w_ ]*[ *](luacuda_[%w_]+)%(") do
      assert.message(name).truthy(symbols:find("\n" .. name .. " T "))
    end
    assert.is_nil(symbols:match("\n(cu%u%w*) U"))
  end)

  it("agree on the version, and include the header for kernels", function()
    local version = require("cuda").version
    assert.equal(version, stage.pkg_config("--modversion", "luacuda"))
    local major, minor, patch = version:match("^(%d+)%.(%d+)%.(%d+)$")
    local source = [[
      #include <luacuda.h>
      #include <stdio.h>
      int main(void) { printf("%s %d", LUACUDA_VERSION, LUACUDA_VERSION_NUM); }]]
    local expected = ("%s %d"):format(version, math.tointeger(major * 10000 + minor * 100 + patch))
    assert.equal(expected, process.output { stage.program { source = source } })
    local cmake = scratch.read(stage.prefix .. "/lib/cmake/luacuda/luacuda-config-version.cmake")
    assert.equal(version, cmake:match("set%(PACKAGE_VERSION (%S+)%)"))
    assert.equal(scratch.read("src/luacuda/pitched.cuh"), scratch.read(stage.prefix .. "/include/luacuda/pitched.cuh"))
  end)

  it("hold every Lua module, which loads with no file, io, os or debug, and sets no global", function()
    local guest <close> = host.bare_guest()
    assert(guest:preload())
    guest:run("setmetatable(_G, { __newindex = function(_, name) error('set ' .. name) end })")
    local function require_all(folder)
      for entry in lfs.dir("lua/" .. folder) do
        local name = entry:match("^(.*)%.lua$")
        if name then
          guest:run("require(...)", ((folder .. "/" .. name):gsub("/init$", ""):gsub("/", ".")))
        elseif entry:find("^%w") and entry ~= "meta" and entry ~= "mpi" then
          require_all(folder .. "/" .. entry)
        end
      end
    end
    require_all("cuda")
    assert.equal("function", guest:run("return type(require('cuda.gpu').map)"))
  end)

  it("blame the script's line for an error that passes through the Lua layer", function()
    local guest <close> = host.guest()
    guest:run("gpu, ctx = require 'cuda.gpu', cuda.context() block = ctx:alloc('u8', 4)")
    assert(guest:set_quota(4))
    local sources = {
      "gpu.reduce(function(a, b) return a + b end, 0, block)",
      "gpu.map(function(a) return {} end, block, block)",
      "gpu.map(1, block)",
      "ctx:compile('', { nonsense = 1 })",
      "require('cuda.file').load(ctx, 'absent.pgm')",
    }
    for _, source in ipairs(sources) do
      local _, err = guest:try("\n\n" .. source)
      assert.matches("^script.lua:3: ", err.text)
    end
  end)
end)

describe("luacuda.h", function()
  local USE = [[
    int use(struct lua_State *L, CUcontext context, CUstream stream, CUdeviceptr *address) {
      luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
      luacuda_Loan loan = LUACUDA_LOAN_INIT;
      buffer.context = context;
      loan.producer = stream;
      address = &buffer.address;
      return luacuda_push_buffer(L, &buffer, &loan) + !address;
    }
  ]]
  local OURS, THEIRS = "#include <luacuda.h>\n", "#include <cuda.h>\n"

  for language, cxx in pairs { c99 = false, ["c++11"] = true } do
    it(("compiles as %s, alone and before or after cuda.h"):format(language), function()
      local flags = { "-std=" .. language, "-pedantic", "-Werror" }
      process.succeeded(cc.check { source = OURS .. OURS, cxx = cxx, flags = flags })
      table.move({ "-isystem", needs.cuda_include() }, 1, 2, #flags + 1, flags)
      process.succeeded(cc.check { source = OURS .. THEIRS .. USE, cxx = cxx, flags = flags })
      process.succeeded(cc.check { source = THEIRS .. OURS .. USE, cxx = cxx, flags = flags })
    end)
  end
end)

describe("the manual's host", function()
  local program

  local function linked_with_libcuda()
    program = program
      or stage.program {
        source = scratch.read("docs/topics/embedding.md"):match("```c\n(#include <cuda.h>.-)```"),
        flags = { "-isystem", needs.cuda_include(), "-L" .. needs.stub_libcuda():match("(.*)/"), "-lcuda" },
      }
    return program
  end

  it(
    "links beside NVIDIA's -lcuda, and lends a frame of its own",
    function()
      assert.equal("luma 16, chroma 128\n", process.output({ linked_with_libcuda() }, { env = stage.libcuda_env() }))
    end
  )

  it("has the binding use its libcuda, even when LUACUDA_DRIVER names the CPU driver's other file", function()
    needs.cpu_driver("a copy of it stands for NVIDIA's")
    local copy = scratch.file("libcuda.so.1", scratch.read(build.cpu_driver))
    local folder = copy:match("(.*)/")
    for _, choice in ipairs { false, "cpu", "nvidia" } do
      local env = stage.env { LD_LIBRARY_PATH = folder, LUACUDA_DRIVER = choice }
      local result = process.run({ linked_with_libcuda() }, { env = env })
      assert.same({ "luma 16, chroma 128\n", "" }, { result.stdout, result.stderr })
    end
  end)
end)

describe("a static host", function()
  it("compiles CUDA C with the installed program, or with one beside itself", function()
    needs.nvrtc()
    local program = stage.program {
      source = [[
        #include <lauxlib.h>
        #include <luacuda.h>
        #include <lualib.h>
        int main(void) {
          lua_State *L = luaL_newstate();
          luaL_openlibs(L);
          luacuda_preload(L);
          (void)luaL_dostring(L, "local mod = require('cuda').context():compile '__global__ void k(int) {}' "
                                 "return mod:kernel('k').signature");
          puts(luacuda_error_text(L, -1));
          lua_close(L);
        }]],
    }
    local options = { env = stage.env { LUACUDA_CACHE_SIZE = "0" } }
    assert.equal("i32\n", process.output({ program }, options))
    local beside = scratch.write(program:gsub("[^/]*$", "luacuda_nvrtc", 1), "not a program")
    assert.matches(
      beside .. ", which is installed with luacuda and cannot be used",
      process.output({ program }, options),
      1,
      true
    )
  end)
end)
