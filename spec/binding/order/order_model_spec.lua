-- Random work in several streams and contexts, with no wait, against a model that runs it one piece at a time. The CPU
-- driver runs only what a read depends on, so there a missing dependency gives a wrong result.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local modelled = require "spec.binding.support.modelled"
local needs = require "spec.support.needs"

local SEEDS, STEPS, BLOCKS, STREAMS = tonumber(os.getenv "ORDER_SEEDS") or 12, 150, 3, 3

local random = math.random
local function any(list) return list[random(#list)] end

local SOURCE = [[
#include <luacuda/pitched.cuh>
typedef unsigned char byte;
__global__ void mix_row(byte *dst, const byte *src, int k, int n) {
  for (int i = 0; i < n; i++) dst[i] = 3 * dst[i] + src[i] + k;
}
__global__ void mix(luacuda::pitched<byte> dst, luacuda::pitched<const byte> src, int k) {
  for (int z = 0; z < dst.depth; z++)
    for (int y = 0; y < dst.height; y++)
      for (int x = 0; x < dst.width; x++) dst(x, y, z) = 3 * dst(x, y, z) + src(x, y, z) + k;
}]]

local function mix(old, other, k) return (3 * old + other + k) & 255 end

local lua_mix = gpu.kernel(function(dst, src, k)
  local x, y, z = gpu.index()
  if x >= dst.width or y >= dst.height or z >= dst.depth then return end
  if dst.rank == 1 then
    dst[x] = mix(dst[x], src[x], k)
  elseif dst.rank == 2 then
    dst[y][x] = mix(dst[y][x], src[y][x], k)
  else
    dst[z][y][x] = mix(dst[z][y][x], src[z][y][x], k)
  end
end)

local function model_mix(dst, src, k)
  return function()
    local old, other = modelled.load(dst), modelled.load(src)
    modelled.store(dst, (old:gsub("().", function(i) return string.char(mix(old:byte(i), other:byte(i), k)) end)))
  end
end

local function model_copy(dst, src)
  return function() modelled.store(dst, modelled.load(src)) end
end

local function kernel_can_take(dst, src)
  return not dst.block.is_array and not src.block.is_array and dst.buffer.context == src.buffer.context
end

-- Each takes two windows of one shape. It gives a function that queues the work in a stream and one that does it to the
-- model, or nothing if the windows do not suit it.
local WORK = {}

function WORK.fill(dst, _, shape)
  local value = random(0, (1 << 8 * shape.size) - 1)
  local data = string.pack("<I" .. shape.size, value):rep(#dst.offsets // shape.size)
  return function(stream) dst.buffer:fill(value, { stream = stream }) end, function() modelled.store(dst, data) end
end

function WORK.write(dst)
  local data = modelled.noise(#dst.offsets)
  return function(stream) dst.buffer:write(data, { stream = stream }) end, function() modelled.store(dst, data) end
end

function WORK.copy(dst, src)
  return function(stream) cuda.copy(dst.buffer, src.buffer, { stream = stream }) end, model_copy(dst, src)
end

function WORK.memcpy2d(dst, src, shape)
  if #shape ~= 2 then return end
  local row, part = shape[1] * shape.size, { random(shape[1]), random(shape[2]), size = shape.size }
  local descriptor = { dst = dst.buffer, src = src.buffer, width_in_bytes = part[1] * part.size, height = part[2] }
  local function narrow(window, side)
    local x, y = random(0, shape[1] - part[1]) * part.size, random(0, shape[2] - part[2])
    descriptor[side .. "_x_in_bytes"], descriptor[side .. "_y"] = x, y
    local offsets = modelled.offsets(part, y * row + x + 1, row, 0)
    for i, place in ipairs(offsets) do
      offsets[i] = window.offsets[place]
    end
    return { block = window.block, offsets = offsets }
  end
  local function queue(stream)
    descriptor.stream = stream
    cuda.memcpy2d(descriptor)
  end
  return queue, model_copy(narrow(dst, "dst"), narrow(src, "src"))
end

function WORK.lua_launch(dst, src)
  if not kernel_can_take(dst, src) or modelled.overlap(dst, src) then return end
  local to, from, k, bound = dst.buffer:cast "u8", src.buffer:cast "u8", random(255), random(2) == 1
  return function(stream)
    local options = { threads = { to.width, to.height, to.depth }, stream = stream }
    if bound then return lua_mix:bind(options)(to, from, k) end
    lua_mix:launch(options, to, from, k)
  end,
    model_mix(dst, src, k)
end

function WORK.map(dst, src)
  if not kernel_can_take(dst, src) then return end
  local to, from, k = dst.buffer:cast "u8", src.buffer:cast "u8", random(255)
  return function(stream) gpu.map(mix, to, to, from, k, { stream = stream }) end, model_mix(dst, src, k)
end

function WORK.c_launch(dst, src, shape, module)
  if not kernel_can_take(dst, src) or modelled.overlap(dst, src) then return end
  local to, from, k = dst.buffer:cast "u8", src.buffer:cast "u8", random(255)
  return function(stream)
    if #shape == 1 then
      return module:kernel("mix_row"):launch({ block = 1, stream = stream }, to, from, k, to.width)
    end
    module:kernel("mix"):bind { block = 1, stream = stream }(to, from, k)
  end,
    model_mix(dst, src, k)
end

-- One run. A side is a context with its streams, blocks and graphs.
local Run = {}
Run.__index = Run

function Run.new(contexts, plan)
  local run = setmetatable({ plan = plan, sides = {}, log = {} }, Run)
  for i, ctx in ipairs(contexts) do
    local side =
      { ctx = ctx, streams = {}, blocks = {}, graphs = {}, module = plan.source and ctx:compile(plan.source) }
    for j = 1, STREAMS do
      side.streams[j] = ctx:stream()
    end
    for j = 1, BLOCKS do
      side.blocks[j] = modelled.block(ctx, function() return any(side.streams) end)
    end
    run.sides[i] = side
  end
  return run
end

--- Work that writes memory of `side` and reads that of `source`.
function Run:work(side, source)
  while true do
    local name, shape = any(self.plan.work), modelled.shape()
    local dst, src = modelled.window(any(side.blocks), shape), modelled.window(any(source.blocks), shape)
    if dst and src then
      local queue, apply = WORK[name](dst, src, shape, side.module)
      if queue then
        self.log[#self.log + 1] = ("%s %s <- %s"):format(name, dst.buffer, src.buffer)
        return queue, apply, name
      end
    end
  end
end

--- Queues in a random stream, which is named or in use. The default stream is rare, since it orders all the others.
function Run:submit(side, queue)
  if random(16) == 1 then return queue(nil) end
  if not self.plan.use then return queue(any(side.streams)) end
  local _ <close> = any(side.streams):use()
  queue(random(3) == 1 and any(side.streams) or nil)
end

function Run:check(window)
  if window and window.buffer:read() ~= modelled.load(window) then
    error(("%s differs from the model after:\n%s"):format(window.buffer, table.concat(self.log, "\n")), 0)
  end
end

local STEP = {}

function STEP.work(run, side)
  local source = random(3) == 1 and any(run.sides) or side
  local queue, apply, name = run:work(side, source)
  run:submit(name == "copy" and random(2) == 1 and source or side, queue)
  apply()
end

function STEP.capture(run, side)
  local queues, applies = {}, {}
  for i = 1, random(3) do
    queues[i], applies[i] = run:work(side, side)
  end
  local recorder = run.plan.use and random(2) == 1 and side.ctx or any(side.streams)
  local graph = recorder:capture(function()
    for _, queue in ipairs(queues) do
      queue(recorder ~= side.ctx and recorder or side.streams[random(0, STREAMS)])
    end
  end)
  side.graphs[random(math.min(#side.graphs + 1, 3))] = { graph = graph, applies = applies }
end

function STEP.replay(run, side)
  local entry = side.graphs[1] and any(side.graphs)
  if not entry or entry.graph.closed then return end
  run:submit(side, function(stream) entry.graph:launch(stream) end)
  for _, apply in ipairs(entry.applies) do
    apply()
  end
end

function STEP.read(run, side) run:check(modelled.window(any(side.blocks), modelled.shape())) end

function STEP.replace_block(_, side)
  local i = random(BLOCKS)
  if side.blocks[i].must_stay then return end
  if random(2) == 1 then side.blocks[i].buffer:close() end
  side.blocks[i] = modelled.block(side.ctx, function() return any(side.streams) end)
end

function STEP.replace_stream(_, side)
  local i = random(STREAMS)
  if random(2) == 1 then side.streams[i]:close() end
  side.streams[i] = side.ctx:stream()
end

function STEP.collect() collectgarbage() end

function STEP.query(_, side) any(side.streams):query() end

function STEP.synchronize(_, side) any(side.streams):synchronize() end

local CHOICES = { "collect", "query", "synchronize", "replace_stream", "replace_block", "replace_block" }
for _, weighted in ipairs { { "work", 40 }, { "capture", 3 }, { "replay", 8 }, { "read", 4 } } do
  for _ = 1, weighted[2] do
    CHOICES[#CHOICES + 1] = weighted[1]
  end
end

function Run:play()
  for _ = 1, STEPS do
    local name = any(CHOICES)
    self.log[#self.log + 1] = name ~= "work" and name or nil
    STEP[name](self, any(self.sides))
  end
  for _, side in ipairs(self.sides) do
    for _, block in ipairs(side.blocks) do
      self:check(modelled.whole(block))
    end
  end
  for _, side in ipairs(self.sides) do
    side.ctx:synchronize() -- work through a wrap with no owner must end before its block is dropped
  end
end

describe("queued work gives what running it piece by piece gives", function()
  local function check(plan, first_seed)
    local one <close> = cuda.context()
    local two <close> = cuda.context { device = #cuda.devices() - 1 }
    for seed = first_seed, first_seed + SEEDS - 1 do
      math.randomseed(seed)
      local run = Run.new({ one, plan.contexts == 2 and two or nil }, plan)
      local ok, err = pcall(run.play, run)
      assert.message(("seed %d, in %s: %s"):format(seed, run.log[#run.log], err)).is_true(ok)
    end
  end

  local IN_LUA = { "fill", "write", "copy", "copy", "memcpy2d", "lua_launch", "lua_launch", "map" }

  it("in named streams", function() check({ contexts = 1, work = IN_LUA }, 100000) end)

  it("in two contexts", function() check({ contexts = 2, work = IN_LUA }, 200000) end)

  it(
    "in current streams and captures of a context",
    function() check({ contexts = 2, work = IN_LUA, use = true }, 300000) end
  )

  it("with CUDA C kernels that read through const", function()
    needs.nvrtc()
    check({ contexts = 2, work = { "fill", "copy", "c_launch", "c_launch" }, use = true, source = SOURCE }, 400000)
  end)
end)
