-- cuda.gpu: kernels written in Lua. See docs/topics/lua-kernels.md.

local check = require "cuda.check"
local fold = require "cuda.array.fold"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernel = require "cuda.gpu.kernel"
local library = require "cuda.gpu.library"
local map = require "cuda.array.map"

local OPTIONS = { check.flag "unchecked" }

---@class cuda.gpu.KernelOptions: cuda.Options
---@field unchecked? boolean Removes the checks on indices, divisors and conversions.

---@class cuda.gpu.AlgorithmOptions: cuda.gpu.KernelOptions, cuda.StreamOption

---@class cuda.gpu.ReduceOptions: cuda.gpu.KernelOptions, cuda.ReductionOptions
---@field map? function What is applied to each element first.

---@class cuda.gpu: cuda.gpu.Intrinsics, cuda.gpu.Library
local gpu = { map = map.map, generate = map.generate, reduce = fold.reduce }

for name, intrinsic in pairs(intrinsics.public) do
  gpu[name] = intrinsic
end
for name, fn in pairs(library.public) do
  gpu[name] = fn
end

---Makes a kernel of a Lua function. It is compiled at its first launch with each set of argument types.
---@param fn function
---@param options cuda.gpu.KernelOptions?
---@return cuda.LuaKernel
function gpu.kernel(fn, options)
  kernel.bytecode("kernel", fn)
  return (kernel.new(fn, not check.options("kernel", 2, options, OPTIONS).unchecked))
end

return gpu
