local cc = require "spec.support.cc"
local core = require "cuda.core"
local declarations = require "spec.support.declarations"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local function job(ours, functions, header, names)
  return { ours = "src/driver/" .. ours, functions = functions, header = header, names = names }
end

-- One job of spec.support.declarations for each library in src/driver/libraries.c.
local LIBRARIES = {
  NVRTC = job("nvrtc.h", "LUACUDA_NVRTC_FUNCTIONS", "nvrtc.h", { "^nvrtc", "^NVRTC_" }),
  NVTX = job("nvtx.h", "LUACUDA_NVTX_FUNCTIONS", "nvtx3/nvToolsExt.h"),
  libzstd = job("compression.h", "LUACUDA_ZSTD_FUNCTIONS", "zstd.h"),
  liblz4 = job("compression.h", "LUACUDA_LZ4_FUNCTIONS", "lz4.h"),
  libpng = job("codecs.h", "LUACUDA_PNG_FUNCTIONS", "png.h", { "^png_structp$", "^png_infop$", "^PNG_" }),
  TurboJPEG = job("codecs.h", "LUACUDA_JPEG_FUNCTIONS", "turbojpeg.h", { "^TJ" }),
  cuBLAS = job("math_libraries.h", "LUACUDA_CUBLAS_FUNCTIONS", "cublas_v2.h", { "^cublas", "^CUBLAS_", "^CUDA_R_" }),
  cuFFT = job("math_libraries.h", "LUACUDA_CUFFT_FUNCTIONS", "cufft.h", { "^cufft[HTR]", "^CUFFT_", "^CUDA_R_" }),
  zlib = job("codecs.h", "LUACUDA_ZLIB_FUNCTIONS", "zlib.h", { "^z_stream_s$", "^Z_" }),
}

local function check(library, ours)
  local include = needs.header(library.header)
  return declarations.check(setmetatable({ include = include, ours = ours }, { __index = library }))
end

describe("our declarations", function()
  for _, library in ipairs(core.libraries()) do
    it("agree with the header of " .. library.name, function()
      assert.is_table(LIBRARIES[library.name], "add the library to LIBRARIES")
      process.succeeded(check(LIBRARIES[library.name]))
    end)
  end

  it("fail the comparison, by name, wherever one is altered", function()
    local text = scratch.read(LIBRARIES.NVRTC.ours)
    text = text:gsub("int %*major, ", ""):gsub("INVALID_OPTION = 5", "INVALID_OPTION = 4")
    text = text:gsub("typedef struct NvrtcProgram %*", "typedef int ") .. "#define NVRTC_ERROR_INVALID_INPUT 9\n"
    local result = check(LIBRARIES.NVRTC, scratch.file("altered.h", text))
    local names = {}
    for name in result.stderr:gmatch "error: [^\n]*differs: ([%w_]+)" do
      names[#names + 1] = name
    end
    assert.same({ "NVRTC_ERROR_INVALID_INPUT", "NVRTC_ERROR_INVALID_OPTION", "nvrtcProgram", "nvrtcVersion" }, names)
  end)

  it("fail the comparison if a struct's fields change places", function()
    local text = scratch.read(LIBRARIES.zlib.ours):gsub("(void %*opaque;)(%s*)(int data_type;)", "%3%2%1")
    assert.matches("differs: z_stream_s.opaque", check(LIBRARIES.zlib, scratch.file("altered.h", text)).stderr)
  end)
end)

describe("an optional library", function()
  local program

  local function run(env)
    program = program
      or cc.program {
        files = {
          "src/driver/library.c",
          "src/driver/os/posix.c",
          "src/driver/os/files.c",
          "src/driver/os/files_posix.c",
        },
        source = [[
          #include "driver/library.h"
          #include <stdio.h>
          #define FUNCTIONS(X) X(newer, false, int, (void)) X(older, true, int, (int))
          static struct { LUACUDA_LIBRARY_FIELDS(FUNCTIONS); } sample = LUACUDA_LIBRARY(sample, FUNCTIONS,
            .name = "libsample", .purpose = "sampling", .package = "Debian's libsample1", .variable = "SAMPLE",
            .posix.names = {"libsample.so.2", "libsample.so.1"});
          int main(void) {
            LibraryError error;
            if (!LUACUDA_LIBRARY_HAS(sample, older, &error)) return printf("%s%s\n", error.message, error.tried), 0;
            printf("%d %s\n", sample.older(6), sample.library.path);
            if (LUACUDA_LIBRARY_HAS(sample, newer, &error)) return printf("%d\n", sample.newer()), 0;
            puts(error.message);
          }]],
      }
    env.CONDA_PREFIX = env.CONDA_PREFIX or false
    return process.output({ program }, { env = env })
  end

  local OLDER, NEWER = "int older(int x) { return 7 * x; }", "int newer(void) { return 5; }"

  it("is named, with its package and the places tried, when it is absent", function()
    local message = "sampling needs libsample, which was not found. Install it (Debian's libsample1), or name its "
    assert.equal(message .. "library in SAMPLE.\n  libsample.so.2: not found\n  libsample.so.1: not found\n", run {})
  end)

  it("fails only the call that needs a function which it lacks", function()
    local path = cc.library { source = OLDER }
    local lack = "this version of libsample has no function newer. Install a newer one (Debian's libsample1).\n"
    assert.equal(("42 %s\n%s"):format(path, lack), run { SAMPLE = path })
  end)

  it("is found on the library path, in a conda environment and in the folder that its variable names", function()
    local root = scratch.dir()
    local path = root .. "/lib/libsample.so.1"
    process.output { "install", "-D", cc.library { source = OLDER .. NEWER }, path }
    for _, env in ipairs { { LD_LIBRARY_PATH = root .. "/lib" }, { CONDA_PREFIX = root }, { SAMPLE = root } } do
      assert.equal(("42 %s\n5\n"):format(path), run(env))
    end
  end)

  it("is not mistaken for another library of the same file name", function()
    local path = cc.library { source = NEWER }
    assert.matches(path .. ": it has no older\n", run { SAMPLE = path }, 1, true)
  end)

  it("cannot be listed in restricted mode, which hides paths", function()
    local output = process.lua_output 'local core = require "cuda.core"; core.restrict(); print(pcall(core.libraries))'
    assert.matches("^false.*not_permitted", output)
  end)
end)
