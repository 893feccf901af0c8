-- `make rockspecs` writes this file from the scm rockspec and the version in src/luacuda.h.
rockspec_format = "3.0"
package = "luacuda"
version = "0.2.0-1"

-- The folder is a placeholder, which neither `luarocks make` nor the source rock needs.
source = { url = "file:///path/to/luacuda-0.2.0.tar.gz" }

description = {
  summary = "The CUDA Driver API for Lua 5.4 and 5.5, with a CPU driver for machines without a GPU",
  detailed = [[
    Contexts, pitched buffers, streams and kernels, with checked arguments and named errors.
    Kernels are written in Lua or CUDA C. Building needs no CUDA toolkit.
  ]],
  license = "MIT",
  labels = { "cuda", "gpu", "bindings" },
}

dependencies = { "lua >= 5.4, < 5.6" }

build = {
  type = "make",
  build_pass = false,
  install_target = "install-modules",
  variables = {
    BUILD = "build/rock",
    CC = "$(CC)",
    CFLAGS = "$(CFLAGS)",
    LUA = "$(LUA)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    LUA_MODULE_DIR = "$(LUADIR)",
    C_MODULE_DIR = "$(LIBDIR)",
    WERROR = "",
    SANITIZE = "",
  },
  install = { bin = { luacuda = "src/cli/luacuda.lua" } },
  copy_directories = { "docs", "examples" },
}

test = { type = "command", command = "make test" }
