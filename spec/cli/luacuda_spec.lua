local build = require "spec.support.build"
local cc = require "spec.support.cc"
local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local function luacuda(env, ...) return process.script("src/cli/luacuda.lua", { args = { ... }, env = env }) end

local function assert_says(result, status, ...)
  assert.message(result.stdout .. result.stderr).equal(status, result.status)
  for _, text in ipairs { ... } do
    assert.matches(text, result.stdout, 1, true)
  end
end

describe("luacuda info", function()
  it("names the driver, its devices, NVRTC and the cache", function()
    local cache = scratch.dir()
    local result = luacuda({ LUACUDA_NVRTC = needs.nvrtc(), LUACUDA_CACHE_DIR = cache }, "info")
    assert_says(result, 0, cuda.load().path, cuda.device(0).name, "NVRTC      13.0, ", cache .. ", 0.0 of ")
  end)

  it("shows every setting of the CPU driver that the reference lists", function()
    local settings, lines = {}, {}
    for name in scratch.read("docs/reference.md"):gmatch "\n| `(LUACUDA_CPU_%u+)`" do
      settings[name], lines[#lines + 1] = " ", ("setting    %s= \n"):format(name)
    end
    assert.is_true(#lines >= 6)
    assert_says(luacuda(settings, "info"), 0, table.unpack(lines))
  end)

  it("gives each optional library's path, or else its package", function()
    local none = scratch.path "none.so"
    local result = luacuda({ LUACUDA_LZ4 = none }, "info")
    assert_says(result, 0, "\nlibzstd    " .. needs.library "libzstd" .. "\n", "\nNVTX ", "\nliblz4     absent: ")
    assert_says(result, 0, "Debian's liblz4-1", none .. ": not found", "setting    LUACUDA_LZ4=" .. none)
  end)

  it("opens with the version that luacuda.h has", function()
    local version = ("%s.%s.%s"):format(scratch.read("src/luacuda.h"):match("_MAJOR (%d+).-_MINOR (%d+).-_PATCH (%d+)"))
    assert_says(luacuda({}, "info"), 0, "luacuda    " .. version .. ", on " .. _VERSION)
  end)

  it("gives the remedy for a driver that cannot start, and still reports the rest", function()
    local stub = needs.stub_libcuda()
    local result = luacuda({ LUACUDA_DRIVER = stub, LUACUDA_CACHE_SIZE = "0" }, "info")
    assert_says(result, 1, "stub_library", "install NVIDIA's driver", "\nNVRTC ", "cache      off")
  end)

  it("shows its usage for anything else", function()
    local result = luacuda({}, "inof")
    assert.same({ 2, "" }, { result.status, result.stdout })
    assert.matches("^usage: luacuda info", result.stderr)
  end)
end)

describe("luacuda check", function()
  it("tests each device", function()
    local env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_DEVICES = "2", LUACUDA_NVRTC = needs.nvrtc() }
    assert_says(luacuda(env, "check"), 0, "passed     device 1: a kernel in CUDA C", "10 passed, 0 failed, 0 skipped")
  end)

  it("says so when the cache cannot be written, and only then", function()
    local env = { LUACUDA_NVRTC = needs.nvrtc(), LUACUDA_CACHE_DIR = scratch.file("plain", "") .. "/cache" }
    assert_says(luacuda(env, "check"), 0, "cache      kept nothing")
    env.LUACUDA_CACHE_DIR = scratch.dir()
    assert.not_matches("kept nothing", luacuda(env, "check").stdout)
  end)

  it("skips CUDA C without NVRTC", function()
    local result = luacuda({ LUACUDA_DRIVER = "cpu", LUACUDA_NVRTC = scratch.path("none.so") }, "check")
    assert_says(result, 0, "NVRTC      absent", "Install it", "4 passed, 0 failed, 1 skipped")
  end)

  it("fails on a driver that gives wrong results", function()
    local driver = cc.library {
      source = "int cuLaunchKernel(void) { return 0; }",
      libs = { "-Wl,--no-as-needed", build.cpu_driver },
    }
    local result = luacuda({ LUACUDA_DRIVER = driver }, "check")
    assert_says(result, 1, "a kernel in PTX: expected 0 1 4 9 16, got -1 -1 -1 -1 -1", "passed     device 0: pitched")
  end)
end)
