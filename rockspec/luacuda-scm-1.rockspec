rockspec_format = "3.0"
package = "luacuda"
version = "scm-1"

-- A placeholder, which `luarocks make` never reads. `make rock` writes a copy that points at your checkout.
source = { url = "git+file:///path/to/luacuda" }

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
