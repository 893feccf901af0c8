-- `make rockspecs` writes this file from the scm rockspec and the version in src/luacuda.h.
rockspec_format = "3.0"
package = "luacuda-mpi"
version = "0.2.0-1"

-- The folder is a placeholder, which neither `luarocks make` nor the source rock needs.
source = { url = "file:///path/to/luacuda-0.2.0.tar.gz" }

description = {
  summary = "Several GPUs and several machines for luacuda, through MPI",
  detailed = "Give luarocks MPICC=path to choose the MPI. The default is mpicc.",
  license = "MIT",
  labels = { "cuda", "gpu", "mpi" },
}

supported_platforms = { "linux" }

dependencies = { "luacuda >= 0.2.0" }

build = {
  type = "make",
  build_pass = false,
  install_target = "install-mpi",
  variables = {
    BUILD = "build/rock",
    MPICC = "$(MPICC)",
    CFLAGS = "$(CFLAGS)",
    LUA = "$(LUA)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    LUA_MODULE_DIR = "$(LUADIR)",
    C_MODULE_DIR = "$(LIBDIR)",
    WERROR = "",
    SANITIZE = "",
  },
}
