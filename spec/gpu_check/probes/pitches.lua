-- Which pitches a driver chooses, and which it takes in 2D copies and memsets.
local cuda = require "cuda"
local probe = require "spec.gpu_check.probes.probe"

local parts = {}

local WIDTH, HEIGHT = 16, 2
local ROW, BYTE = ("\7"):rep(WIDTH), 7

function parts.chosen()
  local ctx <close> = cuda.context()
  for _, width in ipairs { 1, 100, 511, 512, 513, 640, 1024, 5760, 65536 } do
    probe.behaviour(("pitch of rows of %d bytes"):format(width), ctx:alloc_pitch("u8", width, 4).pitch)
  end
end

-- A call that succeeds must also have written the second row, and not one at a pitch that it cut to 32 bits.
local function try_pitch(ctx, pitch)
  local dst, src = ctx:alloc("u8", pitch + WIDTH), ctx:alloc_pitch("u8", WIDTH, HEIGHT):fill(BYTE)
  local second_row = dst:view(pitch, WIDTH)
  local function try(label, call, ...)
    second_row:fill(0)
    ctx:synchronize()
    local outcome
    do
      local _ <close> = ctx:push()
      outcome = probe.result(call(...))
    end
    if outcome == "success" and second_row:read() ~= ROW then outcome = "success, but the bytes are wrong" end
    probe.behaviour(("%s, pitch %d"):format(label, pitch), outcome)
  end
  for _, call in ipairs { "cuMemcpy2D", "cuMemcpy2DUnaligned", "cuMemcpy2DAsync" } do
    try(call .. " on the device", probe.raw.copy_2d, call, dst.address, pitch, src.address, src.pitch, WIDTH, HEIGHT)
    try(call .. " from the host", probe.raw.copy_2d, call, dst.address, pitch, ROW:rep(HEIGHT), WIDTH, WIDTH, HEIGHT)
  end
  for _, bits in ipairs { 8, 16, 32 } do
    try("cuMemsetD2D" .. bits, probe.raw.memset_2d, bits, dst.address, pitch, BYTE, WIDTH, HEIGHT)
  end
end

function parts.odd()
  local ctx <close> = cuda.context()
  try_pitch(ctx, 101)
  try_pitch(ctx, 100)
end

function parts.huge()
  local ctx <close> = cuda.context()
  if ctx:memory_info() < 5 << 30 then return probe.skip("a pitch of 2^32", "it needs 5 GiB of free device memory") end
  try_pitch(ctx, 1 << 32)
end

return parts
