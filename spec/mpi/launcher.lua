-- Installs luacuda and its MPI rock for one MPI, outside the checkout, and starts jobs on the loopback interface alone.
--
-- Open MPI refuses to run as root, so root runs every job as the user `nobody`, in a network that has only loopback.
local build = require "spec.support.build"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local quote = process.quote
local CONDA = (os.getenv("LUACUDA_DEPS") or "build/deps") .. "/openmpi"

local OPEN_MPI = "--oversubscribe --bind-to none --mca pml ob1 --mca btl_tcp_if_include lo --mca mpi_yield_when_idle 1 "
local MPICH = "UCX_NET_DEVICES=lo mpiexec.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -iface lo"
local OPEN_MPI_4 = "mpirun.openmpi " .. OPEN_MPI .. "--mca oob_tcp_if_include lo --mca btl self,"

local SETUPS = {
  mpich = { mpicc = "mpicc.mpich", name = "MPICH", launch = "UCX_TLS=self,sm " .. MPICH, other = "openmpi" },
  ["mpich-tcp"] = { mpicc = "mpicc.mpich", name = "MPICH", launch = "MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,tcp " .. MPICH },
  openmpi = { mpicc = "mpicc.openmpi", name = "Open MPI", launch = OPEN_MPI_4 .. "vader", other = "mpich" },
  ["openmpi-tcp"] = { mpicc = "mpicc.openmpi", name = "Open MPI", launch = OPEN_MPI_4 .. "tcp" },
  ["cuda-aware"] = {
    mpicc = CONDA .. "/bin/mpicc",
    name = "Open MPI",
    is_aware = true,
    launch = quote(CONDA .. "/bin/mpirun")
      .. " "
      .. OPEN_MPI
      .. "--prtemca oob_tcp_if_include lo --mca coll ^ucc --mca btl self,sm --mca opal_cuda_support 1",
  },
}

local launcher = {}
launcher.__index = launcher

--- The names in MPI, or else Debian's two libraries.
function launcher.names()
  local names = {}
  for name in (os.getenv("MPI") or ""):gmatch("[^%s,]+") do
    names[#names + 1] = SETUPS[name] and name or error("no MPI setup is named " .. name)
  end
  return #names > 0 and names or { "mpich", "openmpi" }
end

function launcher.install(name)
  local self = setmetatable({ dir = process.output("mktemp -d"):match("[^\n]+") }, launcher)
  for key, value in pairs(SETUPS[name]) do
    self[key] = value
  end
  local dir = quote(self.dir)
  process.output(
    table.concat({
      ("cp -r src lua rockspec spec examples Makefile .ci %s && cd %s"):format(dir, dir),
      "mkdir -p tree/lib/lua/5.4/cuda tree/share/lua/5.4 libcuda work",
      ("cp %s/lib/cuda/*.so tree/lib/lua/5.4/cuda"):format(quote(build.dir)),
      "cp -r lua/cuda tree/share/lua/5.4 && rm -r tree/share/lua/5.4/cuda/mpi",
      "ln -s ../tree/lib/lua/5.4/cuda/libluacuda_cpu.so libcuda/libcuda.so.1",
      "OMPI_CC=cc luarocks --lua-version 5.4 --tree tree make --deps-mode none rockspec/mpi/luacuda-mpi-scm-1.rockspec "
        .. quote("MPICC=" .. self.mpicc),
      "chmod -R a+rX . && chmod a+w work",
    }, " && "),
    { env = { MAKEFLAGS = false } }
  )
  return self
end

function launcher:remove() process.output { "rm", "-r", self.dir } end

--- Compiles a C program of the copied tree with MPI, Lua and the CPU driver, and gives its path.
function launcher:compile(source)
  local program = self.dir .. "/" .. source:match("(%w+)%.c$")
  local command =
    "OMPI_CC=cc %s -O2 -Isrc %s -o %s $(pkg-config --cflags --libs lua5.4) -Wl,-E -Llibcuda -l:libcuda.so.1"
  process.output(command:format(quote(self.mpicc), source, quote(program)), { cwd = self.dir })
  return program
end

--- Runs words on that many ranks, or with no launcher for nil. `with` names another setup, whose launcher is used.
function launcher:run(ranks, words, with)
  local dir = self.dir
  local launch = ranks and ("%s -n %d"):format(SETUPS[with] and SETUPS[with].launch or self.launch, ranks) or ""
  local command = ("env %s %s"):format(launch, quote(table.unpack(words)))
  if process.output("id -u") == "0\n" then
    local as_nobody = "ip link set lo up && exec setpriv --reuid=65534 --regid=65534 --clear-groups "
    command = "unshare -n sh -c " .. quote(as_nobody .. command)
  end
  local on_cpu = build.driver == "cpu"
  return process.run(command, {
    cwd = dir .. "/work",
    timeout = 400,
    env = {
      LUA_PATH = ("%s/tree/share/lua/5.4/?.lua;%s/tree/share/lua/5.4/?/init.lua;%s/?.lua"):format(dir, dir, dir),
      LUA_CPATH = dir .. "/tree/lib/lua/5.4/?.so",
      LD_LIBRARY_PATH = on_cpu and dir .. "/libcuda" or nil,
      LUACUDA_DRIVER = on_cpu and "nvidia" or build.driver,
      LUACUDA_CPU_THREADS = "1",
      LUACUDA_CPU_MEMORY = "16G",
      HOME = dir .. "/work",
      TMPDIR = dir .. "/work",
      HWLOC_COMPONENTS = "-gl,-opencl",
      -- These hold where there is no launcher to give them.
      UCX_NET_DEVICES = "lo",
      OMPI_MCA_btl_tcp_if_include = "lo",
      OMPI_MCA_oob_tcp_if_include = "lo",
      PRTE_MCA_oob_tcp_if_include = "lo",
    },
  })
end

--- Runs a Lua file of the copied tree.
function launcher:script(ranks, path, ...) return self:run(ranks, { build.lua, self.dir .. "/" .. path, ... }) end

function launcher:read(name) return scratch.read(self.dir .. "/work/" .. name) end

return launcher
