-- Seeded random buffers: their types, shapes, values and kinds of memory. Call math.randomseed first.
local samples = {}

samples.INTEGERS = { "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64" }
samples.FLOATS = { "f16", "f32", "f64" }
--- Those that NumPy has, which are all but bf16.
samples.SCALARS = table.move(samples.FLOATS, 1, 3, 9, table.move(samples.INTEGERS, 1, 8, 1, {}))

function samples.pick(list) return list[math.random(#list)] end

--- A list of one to three extents, or of `rank`. Extents of 1 and those near a warp's size are common.
function samples.extents(rank, max_elements)
  local extents, room = {}, max_elements or 600
  for axis = 1, rank or math.random(3) do
    local extent = math.min(samples.pick { 1, 2, 3, math.random(9), math.random(31, 33), math.random(room) }, room)
    table.insert(extents, math.random(axis), extent)
    room = room // extent
  end
  return extents
end

--- A buffer that is not set: packed, pitched, a view into a larger one, pinned, managed or a CUDA array.
function samples.memory(ctx, type, extents)
  local kind, rank = math.random(8), #extents
  if kind <= 3 then
    local larger, window = {}, {}
    for axis, extent in ipairs(extents) do
      window[axis], window[rank + axis] = math.random(0, 3), extent
      larger[axis] = window[axis] + extent + math.random(0, 2)
    end
    return ctx:alloc(type, table.unpack(larger)):view(table.unpack(window))
  end
  local has_arrays = not (type:find "64" or type:find "bf" or type:find "x3")
  local method = kind == 4 and rank > 1 and "alloc_pitch"
    or kind == 5 and samples.pick { "alloc_host", "alloc_managed" }
    or kind == 6 and has_arrays and "alloc_array"
    or "alloc"
  return ctx[method](ctx, type, table.unpack(extents))
end

--- A number of that type. Integers cover the whole range, with ties and both ends; floats lie between -100 and 100.
function samples.number(type)
  local kind, bits = type:match "^(%a+)(%d+)"
  if kind ~= "u" and kind ~= "i" then return math.random(4) == 1 and math.random(-3, 3) or math.random() * 200 - 100 end
  local spare, choice = 64 - tonumber(bits), math.random(8)
  local word = choice <= 2 and math.random(0, 5)
    or (choice == 3 and -1 or choice == 4 and 1 << 63 or math.random(0)) >> spare
  local sign = 1 << 63 - spare
  return kind == "i" and (word ~ sign) - sign or word
end

--- Random memory with the values of `number(type)`, by default samples.number.
function samples.buffer(ctx, type, extents, number)
  local buffer, values = samples.memory(ctx, type, extents or samples.extents()), {}
  for i = 1, buffer.size // buffer.element_size * buffer.channels do
    values[i] = (number or samples.number)(type)
  end
  return buffer:write(values)
end

return samples
