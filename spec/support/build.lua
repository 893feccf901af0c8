-- Where the build under test is and how it was made, as `make test` tells it.
local lfs = require "lfs"

local function setting(name, default)
  local value = os.getenv(name)
  return value ~= "" and value or default
end

local root = lfs.currentdir()
local dir = setting("LUACUDA_TEST_BUILD", root .. "/build")

return {
  root = root,
  dir = dir,
  deps = setting("LUACUDA_DEPS", root .. "/build/deps"),
  kit = setting("LUACUDA_KIT", root .. "/build/gpu-kit"),
  core = dir .. "/lib/cuda/core.so",
  cpu_driver = dir .. "/lib/cuda/libluacuda_cpu.so",
  libcuda_dir = dir .. "/cpu", -- holds the CPU driver under the name libcuda.so.1
  driver = setting("LUACUDA_DRIVER", "auto"),
  lua = setting("LUACUDA_TEST_LUA", "lua5.4"),
  sanitize = setting("LUACUDA_TEST_SANITIZE", nil),
  shared = setting("LUACUDA_TEST_SHARED", nil), -- a folder that all the spec files of this run have in common
  ci = os.getenv("CI") == "true",
  -- These five are shell text, as in make.
  cc = setting("LUACUDA_TEST_CC", "cc"),
  cxx = setting("LUACUDA_TEST_CXX", "c++"),
  cflags = setting("LUACUDA_TEST_CFLAGS", ""),
  lua_cflags = setting("LUACUDA_TEST_LUA_CFLAGS", ""),
  lua_libs = setting("LUACUDA_TEST_LUA_LIBS", ""),
}
