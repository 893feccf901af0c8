-- Runs on every rank. Each case checks itself against plain Lua, and rank 0 prints its name once all have passed it.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local ctx <close> = cuda.context()
local guard = ctx:push() -- a CUDA-aware MPI looks for a context when it starts
local world = require("cuda.mpi").world()
guard:close()

local rank, size = world.rank, world.size
local after, before = (rank + 1) % size, (rank - 1) % size

local function case(name, run)
  run()
  world:barrier()
  if rank == 0 then print(name) end
end

local function equal(got, want)
  if got ~= want then
    error(("rank %d got %.60s, not %.60s"):format(rank, ("%q"):format(got), ("%q"):format(want)), 2)
  end
end

local function raises(text, ...)
  local ok, err = pcall(...)
  assert(not ok and tostring(err):find(text, 1, true), ("rank %d expected '%s', got %s"):format(rank, text, err))
  return err
end

-- Bytes that differ from rank to rank, and whose period of 251 divides no row or chunk.
local function bytes_of(owner, count)
  local period = {}
  for i = 1, 251 do
    period[i] = (i * 7 + owner * 31) % 256
  end
  return string.char(table.unpack(period)):rep(count // 251 + 1):sub(1, count)
end

local LAYOUTS = {
  function(type, w, h, d) return ctx:alloc(type, w, h, d) end,
  function(type, w, h, d) return ctx:alloc_pitch(type, w + 3, h + 2, d + 1):view(2, 1, 1, w, h, d) end,
  function(type, w, h, d) return ctx:alloc_host(type, w, h, d) end,
  function(type, w, h, d) return ctx:alloc_managed(type, w + 1, h, d):view(1, 0, 0, w, h, d) end,
}

case("fields", function()
  equal(world.local_rank, os.getenv("MPIR_CVAR_NOLOCAL") and 0 or rank) -- which gives each rank a machine of its own
  equal(world:allreduce(1, "sum"), size)
  if rank == 0 then print(world.library:match "^%a[%a ]*%a", world.cuda_aware) end
  equal(require("cuda.mpi").world(), world)
end)

case("exchange of any layout and size", function()
  local shapes = { { "u8", 1, 1, 1 }, { "f32x3", 7, 5, 3 }, { "u8x3", 1001, 37, 90 }, { "u16", 2200003, 2, 1 } }
  for i, shape in ipairs(shapes) do
    local outgoing = LAYOUTS[(rank + i) % 4 + 1](table.unpack(shape))
    local incoming = LAYOUTS[(rank + 2 * i) % 4 + 1](table.unpack(shape))
    outgoing:write(bytes_of(rank, outgoing.size))
    equal(world:exchange(outgoing, after, incoming, before):read(), bytes_of(before, incoming.size))
    equal(world:exchange(outgoing, after, outgoing, before):read(), bytes_of(before, incoming.size))
  end
  local array = ctx:alloc_array("u8", 300, 200):write(bytes_of(rank, 60000))
  equal(world:exchange(array, after, array:like(), before):read(), bytes_of(before, 60000))
  local column = ctx:alloc_pitch("u8", 3, 4):write(bytes_of(rank, 1):rep(12)):view(1, 0, 1, 4)
  equal(world:exchange(column, after, ctx:alloc("u8", 4), before):read(), bytes_of(before, 1):rep(4))
  equal(world:exchange(ctx:alloc("u8", 0), after, ctx:alloc("u8", 0), before):read(), "")
  equal(world:exchange(nil, nil, nil, nil), nil)
end)

case("order with queued work", function()
  for _, count in ipairs { 4, 100000 } do
    local stream, data = ctx:stream { non_blocking = true }, ctx:alloc("i32", count):fill(-1):synchronize()
    local incoming = ctx:alloc("i32", count):fill(-2, { stream = stream })
    world:exchange(data:fill(rank, { stream = stream }), after, incoming, before)
    equal(cuda.copy(data, incoming, { stream = stream }):get(count - 1), before)
  end
end)

case("broadcast", function()
  for i, shape in ipairs { { "i16", 3, 1, 1 }, { "u8x3", 1500, 1000, 2 } } do
    local buffer = LAYOUTS[(rank + i) % 4 + 1](table.unpack(shape))
    equal(world:broadcast(buffer:write(bytes_of(rank, buffer.size)), size - 1):read(), bytes_of(size - 1, buffer.size))
  end
end)

case("allreduce", function()
  local function sample(type, owner)
    local bits = tonumber(type:match "%d+")
    if type:find "f" then return { owner + 0.5, -owner, 2 ^ owner } end
    local top = type:find "u" and (1 << bits) - 1 or (1 << bits - 1) - 1
    return { owner + 1, top - owner, owner % 2 == 0 and top or 3 }
  end
  for type in ("u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64"):gmatch "%w+" do
    local less = type == "u64" and math.ult or function(a, b) return a < b end
    for operation, fold in pairs {
      [1] = function(a, b) return gpu[type](a + b) end,
      [2] = function(a, b) return less(b, a) and b or a end,
      [3] = function(a, b) return less(a, b) and b or a end,
    } do
      local buffer = ctx:alloc_pitch(type .. "x3", 40, 2):fill(sample(type, rank))
      world:allreduce(buffer, ({ "sum", "min", "max" })[operation])
      for channel, got in ipairs { buffer:get(39, 1) } do
        local want = sample(type, 0)[channel]
        for owner = 1, size - 1 do
          want = fold(want, sample(type, owner)[channel])
        end
        equal(got, want)
      end
    end
  end
  local large = world:allreduce(ctx:alloc("i32", 3000000):fill(rank + 1), "sum")
  equal(large:read(), string.pack("<i4", size * (size + 1) // 2):rep(3000000))
  local halves = ctx:alloc_pitch("f16x4", 1000, 530):fill { rank, 1, 1, 1 } -- of two pieces, which meet within a row
  local sums = ctx:alloc("f16x4", 1000, 530):fill { size * (size - 1) // 2, size, size, size }
  assert(world:allreduce(halves, "sum"):read() == sums:read(), "a piece was reduced twice or never")
  for holder = 0, size - 1 do
    local value = rank == holder and 0 / 0 or 1
    local number, element =
      world:allreduce(value, "min"), world:allreduce(ctx:alloc("f32", 1):fill(value), "max"):get(0)
    assert(number ~= number and element ~= element, "a NaN was hidden")
  end
  equal(world:allreduce((1 << 60) + rank, "max"), (1 << 60) + size - 1)
  equal(world:allreduce(rank == 0 and 0.5 or 1, "sum"), size - 0.5)
end)

case("gather, allgather and scatter", function()
  local rows, all, total = 2 * rank, "", 0 -- rank 0's part is empty
  for owner = 0, size - 1 do
    all, total = all .. bytes_of(owner, 2 * owner * 10), total + 2 * owner
  end
  local part = ctx:alloc("u16", 5, rows):write(bytes_of(rank, rows * 10))
  local whole = world:gather(rank == size - 1 and ctx:alloc("u16", 5, total) or nil, part, size - 1)
  if whole then equal(whole:read(), all) end
  equal(world:scatter(part:like(), whole, size - 1):read(), part:read())
  equal(world:allgather(ctx:alloc_host("u16", 5, total), part):read(), all)
  equal(world:allgather(ctx:alloc("i32", size), ctx:upload("i32", { 10 * rank })):get(size - 1), 10 * (size - 1))
  local planes = world:allgather(ctx:alloc_pitch("u8", 3, 2, size), ctx:alloc("u8", 3, 2):fill(rank))
  equal(planes:get(2, 1, size - 1), size - 1)
end)

case("split", function()
  local half = world:split(rank % 2)
  equal(half.rank, rank // 2)
  equal(half:allreduce(1, "sum"), (size + 1 - rank % 2) // 2)
  equal(world:split(rank == 0 and 5 or nil) ~= nil, rank == 0)
end)

case("mistakes of one rank", function()
  local buffer = ctx:alloc("f32", 4):fill(0)
  raises("from 0 to " .. size - 1 .. ", got " .. size, world.send, world, buffer, size)
  raises("got -1", world.receive, world, buffer, -1)
  raises("wait for itself", world.send, world, buffer, rank)
  raises("wait for itself", world.exchange, world, nil, nil, buffer, rank)
  raises("buffer expected, got string", world.send, world, "text", after)
  raises("the valid ones are: tag", world.exchange, world, buffer, after, buffer, before, { tags = 1 })
  raises("the root must be", world.broadcast, world, buffer, size)
  raises('"sum", "min" or "max"', world.allreduce, world, 1, "mean")
  raises("add up to", world.allgather, world, ctx:alloc("f32", 4 * size + 1), buffer)
  raises("world:barrier", world.barrier)
end)

if size == 1 then return end

case("send and receive with tags", function()
  local buffer = ctx:alloc("i32", 1)
  if rank == 0 then
    world:send(buffer:fill(1), 1, { tag = 1 })
    world:send(buffer:fill(2), 1, { tag = 2 })
  elseif rank == 1 then
    equal(world:receive(buffer, 0, { tag = 2 }):get(0), 2)
    equal(world:receive(buffer, 0, { tag = 1 }):get(0), 1)
  end
end)

case("an exchange against a send and then a receive", function()
  local mine, theirs = ctx:alloc("u8", 9 << 20):fill(rank), ctx:alloc("u8", 9 << 20):fill(9)
  if rank == 0 then world:exchange(mine, 1, theirs, 1) end
  if rank == 1 then
    world:send(mine, 0)
    world:receive(theirs, 0)
  end
  equal(theirs:get((9 << 20) - 1), rank < 2 and 1 - rank or 9)
end)

case("a receive that does not fit", function()
  for _, count in ipairs { 6, 3000000 } do
    for _, wrong in ipairs { { "i32", count // 2, 2 }, { "f32", count + 1 }, { "f32", 2, count // 2 } } do
      local incoming = ctx:alloc(table.unpack(wrong)):fill(7)
      if rank == 0 then world:send(ctx:alloc("f32", count // 2, 2):fill(1), 1) end
      if rank == 1 then
        local err = raises(("(f32, %d x 2) that does not fit"):format(count // 2), world.receive, world, incoming, 0)
        assert(cuda.is_error(err, "invalid_value") and incoming:get(0, 0) == 7)
      end
    end
  end
  equal(world:exchange(ctx:upload("u8", { rank }), after, ctx:alloc("u8", 1), before):get(0), before)
end)

case("collective calls that disagree", function()
  local odd = rank == 1
  raises("the ranks disagree", world.broadcast, world, ctx:alloc("f32", odd and 5 or 4), 0)
  raises("the ranks disagree", world.broadcast, world, ctx:alloc("f32", 4), odd and 1 or 0)
  raises("the ranks disagree", world.allreduce, world, ctx:alloc(odd and "i32" or "f32", 4), "sum")
  raises("the ranks disagree", world.allreduce, world, 1, odd and "min" or "max")
  raises("called barrier", odd and world.barrier or world.allreduce, world, 1, "sum")
  raises("buffer expected", world.broadcast, world, not odd and ctx:alloc("f32", 4), 0)
  raises("every axis but the last", world.gather, world, ctx:alloc("u8", 4, size), ctx:alloc("u8", odd and 3 or 4), 0)
  local out = ctx:alloc("i32", 1):fill(0)
  gpu.kernel(function(data, i) data[i] = 1 end):launch({ block = 1 }, out, odd and 9 or 0)
  raises("out of bounds", world.allreduce, world, out, "sum")
  equal(world:allreduce(1, "sum"), size)
end)
