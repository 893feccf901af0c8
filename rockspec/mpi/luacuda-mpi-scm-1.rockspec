rockspec_format = "3.0"
package = "luacuda-mpi"
version = "scm-1"

-- A placeholder, which `luarocks make` never reads.
source = { url = "git+file:///path/to/luacuda" }

description = {
  summary = "Several GPUs and several machines for luacuda, through MPI",
  detailed = "Give luarocks MPICC=path to choose the MPI. The default is mpicc.",
  license = "MIT",
  labels = { "cuda", "gpu", "mpi" },
}

supported_platforms = { "linux" }

dependencies = { "luacuda" }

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
