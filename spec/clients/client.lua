-- Runs a Python program under `luacuda run`, in the environment that `make setup` made for its client.
local build = require "spec.support.build"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

local client = {}

--- `module` is the client's, and `option` is "--strict" or nil. Returns what process.run does.
function client.run(module, program, option)
  needs.cpu_driver "the clients are a test of it"
  needs.no_sanitizer "Python is not built for one"
  -- Only the environment that has numba-cuda also has the nvcc that PyCUDA needs. Searching for it takes seconds.
  local python = build.deps .. (module == "cuda.core" and "/python" or "/clients") .. "/bin/python"
  if not lfs.attributes(build.deps .. "/clients/.installed") then
    python = needs.python(module == "pycuda" and "numba_cuda" or module)
  end
  local prefix = python:match "^(.*)/bin/[^/]*$"
  local env = { PATH = prefix .. "/bin:" .. os.getenv "PATH", CONDA_PREFIX = prefix, LUACUDA_CPU_CHECK = false }
  return process.run({ build.dir .. "/bin/luacuda", "run", option or "--", python, program }, { env = env })
end

return client
