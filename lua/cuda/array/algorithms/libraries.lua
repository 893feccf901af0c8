-- Offers products and transforms to cuBLAS and cuFFT, and keeps each context's handle and plans. Each function tells
-- whether the library took the work.
--
-- Making a handle or a plan may wait for the device, which would break a capture. So a capture uses only those that
-- already exist.

local core = require "cuda.core"
local operation = require "cuda.array.operation"

local libraries = {}

local MAX_PLANS <const> = 16

---The workspaces that NVIDIA recommends for its newer and its older cards. Only a large product needs the first.
local LARGE_WORKSPACE <const>, SMALL_WORKSPACE <const>, MAX_SMALL_PRODUCT <const> = 32 << 20, 4 << 20, 1 << 24

---A call for each of many small groups of lines would cost more than our own kernels, which take them all at once.
local MAX_SMALL_GROUPS <const>, MIN_LARGE_GROUP <const> = 16, 1 << 16

---@class cuda.array.Libraries
---@field blas userdata|false|nil false if cuBLAS cannot be used
---@field has_fft boolean?
---@field newer table<string, table> the plans. When it is full it replaces `older`, whose plans are then collected
---@field older table<string, table>
---@field count integer of the newer plans

---@type table<cuda.Context, cuda.array.Libraries>
local of_context = setmetatable({}, { __mode = "k" })

---@param op cuda.array.Operation
---@return cuda.array.Libraries
---@return cuda.Context
local function libraries_of(op)
  local ctx = (op.stream or op.beside).context
  of_context[ctx] = of_context[ctx] or { newer = {}, older = {}, count = 0 }
  return of_context[ctx], ctx
end

---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param a cuda.Buffer
---@param b cuda.Buffer
---@param transpose_a boolean
---@param transpose_b boolean
---@return boolean? taken
function libraries.multiply(op, out, a, b, transpose_a, transpose_b)
  local known, ctx = libraries_of(op)
  if known.blas == nil and not core.is_captured(out, op.stream) then known.blas = core.start_cublas(ctx) or false end
  if not known.blas then return false end
  local is_small = operation.count(a) * out.width <= MAX_SMALL_PRODUCT
  local workspace = op:scratch("u8", is_small and SMALL_WORKSPACE or LARGE_WORKSPACE)
  return core.multiply(known.blas, op.stream, workspace, out, a, b, transpose_a, transpose_b)
end

---@param op cuda.array.Operation
---@param is_double boolean
---@param ... integer the batch, the stride, the distance and the lengths
---@return userdata? plan
---@return integer workspace in bytes
local function plan_for(op, is_double, ...)
  local known, ctx = libraries_of(op)
  if known.has_fft == false then return nil, 0 end
  local key = table.concat({ tostring(is_double), ... }, " ")
  local entry = known.newer[key] or known.older[key]
  if not entry then
    if core.is_captured(op.beside, op.stream) then return nil, 0 end
    entry = { core.plan_cufft(ctx, is_double, ...) }
    -- If not even the simplest plan can be made, no other is tried.
    known.has_fft = known.has_fft or (entry[1] or core.plan_cufft(ctx, false, 1, 1, 2, 2)) ~= nil
  end
  if not known.newer[key] then
    if known.count == MAX_PLANS then
      known.newer, known.older, known.count = {}, known.newer, 0
    end
    known.newer[key], known.count = entry, known.count + 1
  end
  return entry[1], entry[2]
end

---Transforms a row of complex numbers along one axis, or along all that are longer than 1. An inverse is not scaled.
---@param op cuda.array.Operation
---@param out cuda.Buffer which may be the source
---@param source cuda.Buffer
---@param shapes cuda.array.Lines[] one for each axis, from x on
---@param inverse boolean?
---@return boolean? taken
function libraries.transform(op, out, source, shapes, inverse)
  local lengths, inner, outer = {}, shapes[1].inner, shapes[#shapes].outer
  for i, shape in ipairs(shapes) do
    lengths[#shapes + 1 - i] = shape.length
  end
  -- A batch has a single distance. So interleaved lines take a call for each of their groups.
  local group = out.width // outer
  local batch, distance, step = outer, group, out.width
  if inner > 1 then
    if outer > MAX_SMALL_GROUPS and group < MIN_LARGE_GROUP then return false end
    batch, distance, step = inner, 1, group
  end
  local plan, bytes = plan_for(op, out.type == "f64x2", batch, inner, distance, table.unpack(lengths))
  if not plan then return false end
  local workspace = op:scratch("u8", math.max(bytes, 1))
  if step == out.width then return core.transform(plan, op.stream, workspace, out, source, inverse) end
  for first = 0, out.width - 1, step do -- the groups are alike, so only the first can be declined
    local to, from = out:view(first, step), source:view(first, step)
    if not core.transform(plan, op.stream, workspace, to, from, inverse) then return false end
  end
  return true
end

return libraries
