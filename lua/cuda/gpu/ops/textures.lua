-- gpu.sample of a texture: one fetch, with the filtering and addressing that the texture was made with.

local convert = require "cuda.gpu.ops.convert"
local form = require "cuda.gpu.ir.opcode"
local integers = require "cuda.gpu.ops.integers"
local values = require "cuda.gpu.ir.values"

local textures = {}

---The coordinates of a fetch by the texture's rank. That of rank 0 is an index, and PTX pads three to four.
local COORDINATES = { [0] = "{$2}", "{$2}", "{$2, $3}", "{$2, $3, $4, $4}" }

---A fetch always has four results. The assembler merges the fetches that differ only in which result they keep.
---@param texture cuda.gpu.Value
---@param channel integer
---@return cuda.gpu.Form
local function fetch_form(texture, channel)
  local rank, element = texture.rank, texture.element
  local type = element.type == "f32" and "f32" or element.lo < 0 and "s32" or "u32"
  local results = { "texel1", "texel2", "texel3", "texel4" }
  results[channel] = "$0"
  local text = ("{\n  .reg .%s texel<5>;\n  tex.%dd.v4.%s.%s {%s}, [$1, %s];\n  }"):format(
    type,
    math.max(rank, 1),
    type,
    rank == 0 and "s32" or "f32",
    table.concat(results, ", "),
    COORDINATES[rank]
  )
  return form(text, element.letter .. "l" .. (rank == 0 and "r" or ("f"):rep(rank)))
end

---@param b cuda.gpu.Builder
---@param texture cuda.gpu.Value
---@param coordinates cuda.gpu.Value[]
---@return cuda.gpu.Value
function textures.fetch(b, texture, coordinates)
  local element, count, parts = texture.element, math.max(texture.rank, 1), {}
  if #coordinates ~= count then
    b:refuse("gpu.sample got %d coordinates for a %dD texture; give one for each dimension", #coordinates, count)
  end
  for i, coordinate in ipairs(coordinates) do
    coordinate = values.number(b, coordinate, "gpu.sample")
    if texture.rank > 0 then
      coordinates[i] = convert.float(b, coordinate, "f32")
    else -- Any index outside the texture gives 0, so one beyond 32 bits must not wrap into it.
      local index = convert.integer(b, coordinate, "rmi")
      coordinates[i] = integers.min(b, integers.max(b, index, b:int(-1)), b:int(0x7fffffff))
    end
  end
  for channel = 1, element.channels do
    parts[channel] = b:append(fetch_form(texture, channel), element.type, texture.parts[1])
    table.move(coordinates, 1, count, 2, parts[channel])
    parts[channel].lo, parts[channel].hi = element.lo, element.hi
  end
  return parts[2] and values.channels(parts) or parts[1]
end

return textures
