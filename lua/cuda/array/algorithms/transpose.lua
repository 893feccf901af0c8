-- buf:transpose. A block passes a square tile through shared memory, so that it reads and writes along rows.

local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernels = require "cuda.array.kernels"
local lines = require "cuda.array.algorithms.lines"
local operation = require "cuda.array.operation"

local gpu, groups, min = intrinsics.public, kernels.groups, math.min

local transpose = {}

local TILE <const>, ROWS <const> = 32, 8

local transposing = kernels.memoize(function(type)
  return kernels.new(function(out, source, across, down)
    local tile = gpu.shared(type, TILE + 1, TILE) -- the spare column spreads each column over all the banks
    local column, row = gpu.thread_idx()
    local block = gpu.block_idx()
    local left, top, z = block % across * TILE, block // across % down * TILE, block // across // down
    local from, to, x, bottom = source[z], out[z], min(left + column, source.width - 1), source.height - 1
    local a, b = from[min(top + row, bottom)][x], from[min(top + row + ROWS, bottom)][x]
    local c, d = from[min(top + row + 2 * ROWS, bottom)][x], from[min(top + row + 3 * ROWS, bottom)][x]
    tile[row][column], tile[row + ROWS][column] = a, b
    tile[row + 2 * ROWS][column], tile[row + 3 * ROWS][column] = c, d
    gpu.sync_threads()
    for step = 0, TILE - 1, ROWS do
      local y = left + row + step
      if top + column < out.width and y < out.height then to[y][top + column] = tile[column][row + step] end
    end
  end)
end)

---Queues the transposition of each plane of a volume that is not empty.
---@param op cuda.array.Operation
---@param out cuda.Buffer
---@param source cuda.Buffer
function transpose.queue(op, out, source)
  out, source = lines.as_bits(out), lines.as_bits(source)
  local across, down = groups(source.width, TILE), groups(source.height, TILE)
  local size = { grid = across * down * source.depth, block = { TILE, ROWS } }
  op:launch(transposing(source.type), size, out, source, across, down)
end

---@param buffer cuda.Buffer
---@param options cuda.OutputOptions?
---@return cuda.Buffer
function transpose.transpose(buffer, options)
  local op = operation.begin("transpose", buffer, options, operation.BUFFER_OPTIONS)
  if buffer.rank ~= 2 then
    op:refuse(0, "a 2D buffer expected, but its shape is %s; use reshape or slice first", operation.shape(buffer))
  end
  local out = op:output(buffer.type, buffer.height, buffer.width)
  if operation.count(buffer) > 0 then
    transpose.queue(op, operation.with_rank(out, 3), operation.with_rank(op:readable(buffer), 3))
  end
  return op:finish()
end

return transpose
