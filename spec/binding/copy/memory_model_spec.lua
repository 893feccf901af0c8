-- Random views, writes, fills and copies, between every two kinds of memory, against plain Lua tables.
local bytes = require "spec.support.bytes"
local cuda = require "cuda"

local TYPES = { -- name, string.pack format of a channel, channels, whether an array can hold it
  { "u8", "I1", 1, true },
  { "u16x2", "I2", 2, true },
  { "u32x4", "I4", 4, true },
  { "u16", "I2", 1, true },
  { "u8x3", "I1", 3, false },
  { "u64x3", "I7x", 3, false },
}

local function wrapped(ctx, base, type, ...)
  local probe = ctx:alloc_host(type, ...)
  local pitch = probe.pitch + 8
  local memory = ctx[base](ctx, "u8", 8 + pitch * probe.height * probe.depth)
  local arguments = { type, ... }
  arguments[#arguments + 1] = { pitch = pitch, owner = memory }
  return ctx:wrap(memory.address + 8, table.unpack(arguments))
end

local function device(ctx, type, width, ...)
  local method = ... and ctx.alloc_pitch or ctx.alloc
  return method(ctx, type, width, ...)
end

local KINDS = {
  { "device", function(ctx, _, ...) return device(ctx, ...) end },
  { "wrapped", function(ctx, _, ...) return wrapped(ctx, "alloc", ...) end },
  { "wrapped pinned", function(ctx, _, ...) return wrapped(ctx, "alloc_host", ...) end },
  { "pinned", function(ctx, _, ...) return ctx:alloc_host(...) end },
  { "unmapped", function(ctx, _, type, w, h, d) return ctx:alloc_host(type, w, h, d, { mapped = false }) end },
  { "managed", function(ctx, _, ...) return ctx:alloc_managed(...) end },
  { "array", function(ctx, _, ...) return ctx:alloc_array(...) end },
  { "another context's", function(_, other, ...) return device(other, ...) end },
  { "another context's array", function(_, other, ...) return other:alloc_array(...) end },
}

--- A buffer, and the sequence of its elements as strings.
local function modelled(buffer)
  local size, cells = buffer.size // (buffer.width * buffer.height * buffer.depth), {}
  local data = bytes.noise(buffer.size, math.random(1 << 30))
  for i = 1, buffer.size // size do
    cells[i] = data:sub((i - 1) * size + 1, i * size)
  end
  return { buffer = buffer:write(data), cells = cells }
end

--- A view of that size at a random place, and the numbers of the cells that it covers.
local function random_window(model, size)
  local buffer = model.buffer
  local whole, at, covered = { buffer.width, buffer.height, buffer.depth }, { 0, 0, 0 }, {}
  for axis = 1, buffer.rank do
    at[axis] = math.random(0, whole[axis] - size[axis])
  end
  for z = at[3], at[3] + (size[3] or 1) - 1 do
    for y = at[2], at[2] + (size[2] or 1) - 1 do
      for x = at[1], at[1] + size[1] - 1 do
        covered[#covered + 1] = (z * whole[2] + y) * whole[1] + x + 1
      end
    end
  end
  return buffer:view(table.unpack(table.move(size, 1, #size, buffer.rank + 1, at), 1, 2 * buffer.rank)), covered
end

local function step(dst, src, type, options_for)
  local size, values = {}, {}
  for axis, name in ipairs { table.unpack({ "width", "height", "depth" }, 1, dst.buffer.rank) } do
    local max = math.min(dst.buffer[name], src.buffer[name])
    size[axis] = math.random(3) == 1 and max or math.random(max)
  end
  local view, covered = random_window(dst, size)
  local action = math.random(4)
  if action == 1 then
    local channels = {}
    for channel = 1, type[3] do
      channels[channel] = math.random(2) == 1 and 0 or math.random(255)
    end
    view:fill(type[3] > 1 and channels or channels[1], options_for(view))
    for i = 1, #covered do
      values[i] = string.pack("<" .. type[2]:rep(type[3]), table.unpack(channels))
    end
  elseif action == 2 then
    for i = 1, #covered do
      values[i] = bytes.noise(#dst.cells[1], math.random(1 << 30))
    end
    view:write(table.concat(values), options_for(view))
  else
    local source, read = random_window(src, size)
    cuda.copy(view, source, options_for(math.random(2) == 1 and view or source))
    for i, cell in ipairs(read) do
      values[i] = src.cells[cell]
    end
  end
  for i, cell in ipairs(covered) do
    dst.cells[cell] = values[i]
  end
end

local function random_sizes(rank)
  return table.unpack({ math.random(2, 9), math.random(2, 5), math.random(2, 3) }, 1, rank)
end

describe("memory agrees with a plain Lua model", function()
  local ctx, other, streams
  setup(function()
    ctx, other = cuda.context(), cuda.context { device = #cuda.devices() - 1 }
    streams = { [ctx] = ctx:stream { non_blocking = true }, [other] = other:stream { non_blocking = true } }
  end)
  teardown(function()
    ctx:close()
    other:close()
  end)

  -- Each operation waits for the other context's stream, as a script must.
  local function on_stream(buffer)
    local stream = streams[buffer.context]
    return { stream = stream:wait(streams[buffer.context == ctx and other or ctx]) }
  end

  local function check_pair(one, two, type, rank, options_for)
    local models = {
      modelled(one[2](ctx, other, type[1], random_sizes(rank))),
      modelled(two[2](ctx, other, type[1], random_sizes(rank))),
    }
    for _ = 1, 12 do
      step(models[math.random(2)], models[math.random(2)], type, options_for)
    end
    for _, model in ipairs(models) do
      assert.equal(table.concat(model.cells), model.buffer:read(), ("%s, rank %d"):format(type[1], rank))
      model.buffer:close()
    end
  end

  for i, one in ipairs(KINDS) do
    for j, two in ipairs { table.unpack(KINDS, i) } do
      for mode, options_for in pairs { without = function() end, with = on_stream } do
        it(("%s and %s, %s streams"):format(one[1], two[1], mode), function()
          math.randomseed(i, j)
          for _, type in ipairs(TYPES) do
            if type[4] or not (one[1] .. two[1]):find "array" then
              for rank = 1, 3 do
                check_pair(one, two, type, rank, options_for)
              end
            end
          end
        end)
      end
    end
  end
end)
