-- Builds the driver whose calls do nothing, and gives its path, a file named libcuda.so.1.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local SOURCE = "spec/bench/support/idle_driver.c"

-- Those that we resolve, and those without which the dynamic loader would refuse PyCUDA.
local function wanted_symbols()
  local wanted = {}
  for symbol in scratch.read("src/driver/abi/functions.h"):gmatch "X%(cu%w+, (cu[%w_]+)," do
    wanted[symbol] = true
  end
  local pycuda = process.quote(build.deps) .. "/pycuda/lib/python3.11/site-packages/pycuda/_driver*.so"
  for symbol in process.run("nm -Du " .. pycuda).stdout:gmatch " (cu%u[%w_]+)" do
    wanted[symbol] = true
  end
  return wanted
end

local wanted, flags = wanted_symbols(), { "-Wl,-soname,libcuda.so.1", "-Wl,-Bsymbolic" }
for defined in scratch.read(SOURCE):gmatch "cu%u[%w_]+" do
  wanted[defined] = nil
end
for symbol in pairs(wanted) do
  flags[#flags + 1] = ("-Wl,--defsym=%s=luacuda_idle"):format(symbol)
end

return cc.library { files = { SOURCE }, flags = flags, name = "libcuda.so.1" }
