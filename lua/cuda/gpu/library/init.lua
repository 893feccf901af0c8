-- The functions of cuda.gpu that are written in ordinary Lua. define.lua says how they reach the compiler.

local constant = require "cuda.gpu.library.constant"
local define = require "cuda.gpu.library.define"
local edges = require "cuda.gpu.library.edges"
local functions = require "cuda.gpu.library.functions"
local random = require "cuda.gpu.library.random"

---@alias cuda.gpu.Unary fun(x: number|number[]): any
---@alias cuda.gpu.Random fun(seed: integer, i: integer, j: integer?): number
---@alias cuda.gpu.EdgeMode "clamp"|"wrap"|"mirror"|"zero"

---@class cuda.gpu.Library
---@field random cuda.gpu.Random An f32 in [0, 1) that depends only on the arguments.
---@field normal cuda.gpu.Random A standard normal f32 that depends only on the arguments.
---@field tanh cuda.gpu.Unary
---@field erf cuda.gpu.Unary
---@field log1p cuda.gpu.Unary `log(1 + x)`, accurate near 0.
---@field expm1 cuda.gpu.Unary `exp(x) - 1`, accurate near 0.
---@field rsqrt cuda.gpu.Unary `1 / sqrt(x)`.
---@field round cuda.gpu.Unary The nearest whole number, with halves away from zero. A float stays a float.
---@field clamp fun(x: number|number[], low: number|number[], high: number|number[]): any
---@field dot fun(p: number[], q: number[]): number
---@field cross fun(p: number[], q: number[]): any
---@field at fun(buffer: cuda.gpu.Array, x: integer, ...: integer|cuda.gpu.EdgeMode): any
---@field constant fun(t: table): any A deep copy that cannot be changed, so that launches need not look for changes.
---@field sample fun(source: any, x: number, y: number?, z: number?): any
local public =
  { random = random.random, normal = random.normal, at = edges.at, sample = edges.sample, constant = constant.new }

for name, fn in pairs(functions) do
  public[name] = fn
end

return { public = public, compiled = define.compiled }
