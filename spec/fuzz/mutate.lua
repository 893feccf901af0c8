-- Feeds the file readers mutated files: mutate.lua SECONDS|COUNTx [SEED [KIND]]. KIND is arrays, zip, exif or png.
-- Each must load or raise an error that names the file. An array that loads must survive a save and a load unchanged.
local cuda = require "cuda"
local file = require "cuda.file"
local scratch = require "spec.support.scratch"
local support = require "spec.cuda.file.support"

local function npy(major, descr, fortran, shape, size)
  local header = ("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n"):format(descr, fortran, shape)
  return "\x93NUMPY" .. string.pack(major == 1 and "<BBs2" or "<BBs4", major, 0, header) .. ("\1\n#\200"):rep(size // 4)
end

local SAMPLES = {
  "P2\n# plain\n3 2\n15\n0 1 2\n13 14 15\n",
  "P3\r\n1 2\r\n1023\r\n0 1 2\r\n1000 1022 1023\r\n",
  "P5\r\n3 2\r\n255\r\n\n\r #\0\255",
  "P6 2 1 65535\n0123456789ab",
  "P5 2 2 300 \0\1\0\2\1\0\1\44",
  npy(1, "<f4", "False", "(3,)", 12),
  npy(2, ">i2", "True", "(2, 3)", 12),
  npy(3, "|u1", "True", "(2, 1, 2, 3)", 12),
  npy(1, ">f8", "False", "()", 8),
}
local TOKENS = {
  "\0\0\0\0",
  "\255\255\255\255",
  "\255\255\255\255\255\255\255\127",
  "0",
  "1",
  "-1",
  "1e9",
  "65536",
  "4294967296",
  "9223372036854775807",
  "#",
  "\r",
  "\n",
  " ",
  ",",
  "%",
}

local function pick(list) return list[math.random(#list)] end

-- Each gives what replaces a random span.
local EDITS = {
  function() return "" end,
  function() return pick(TOKENS) end,
  function(span)
    return (span:gsub(".", function() return string.char(math.random(0, 255)) end))
  end,
  function(span)
    return (span:gsub("%d", function() return math.random(0, 9) end))
  end,
  function(span) return pick(TOKENS):rep(#span):sub(1, #span) end,
  function(span) return span:rep(math.random(2, 40)) end,
  function() return pick(SAMPLES):sub(math.random(80)) end,
}

local function mutate(bytes)
  for _ = 1, math.random(3) do
    local first = math.random(#bytes + 1)
    local last = math.random(20) == 1 and #bytes or first + math.random(-1, 3)
    bytes = bytes:sub(1, first - 1) .. pick(EDITS)(bytes:sub(first, last)) .. bytes:sub(last + 1)
  end
  return bytes
end

local ctx = cuda.context()
local path, copy = scratch.path("mutant"), scratch.path("copy.npy")

local function our_archive(compress)
  local archive = scratch.path("seed.npz")
  file.save({ a = ctx:alloc("u8", 99):fill(7), b = ctx:alloc("f32", 2, 2):fill(1) }, archive, { compress = compress })
  return scratch.read(archive)
end

-- Each gives a function that makes one mutated file.
local KINDS = {}

function KINDS.arrays()
  return function() return mutate(pick(SAMPLES)) end
end

function KINDS.zip()
  local plain = support.zip { { "a.npy", SAMPLES[6] }, { "b.npy", SAMPLES[7], method = 8 } }
  local archives = { plain, our_archive(false), our_archive(true) }
  return function()
    local bytes = pick(archives)
    local first = pick { 1, (bytes:find("PK\1\2")) }
    return bytes:sub(1, first - 1) .. mutate(bytes:sub(first))
  end
end

function KINDS.exif()
  return function()
    local tiff = mutate(support.tiff(pick { "<", ">" }, math.random(8)))
    local bytes = support.with_exif(support.jpeg(16, 8), tiff:sub(1, 60000))
    return math.random(4) == 1 and mutate(bytes) or bytes
  end
end

-- The checksums are right, so that libpng gets past them.
function KINDS.png()
  return function()
    local chunks = pick { "", support.chunk("PLTE", "abcdef") } .. pick { "", support.chunk("tRNS", mutate "\0\1") }
    local rows, bits = mutate(("\0"):rep(200)), 1 << math.random(0, 4)
    return support.png(math.random(5), math.random(5), bits, pick { 0, 2, 3, 4, 6 }, rows, chunks, math.random(0, 1))
  end
end

local function try(bytes, is_compressed)
  local loaded, result = pcall(file.load, ctx, scratch.write(path, bytes))
  if not loaded then
    local expected = cuda.is_error(result, "invalid_value") or cuda.is_error(result, "not_supported")
    assert(expected and result.message:find(path, 1, true), result)
    return "refused"
  end
  for _, each in pairs(type(result) == "table" and result or { result }) do
    local buf <close> = each
    assert(buf.size <= #bytes * (is_compressed and 1032 or 1), "more data than the file holds")
    if not is_compressed then
      file.save(buf, copy)
      local again <close> = file.load(ctx, copy)
      assert(again:read() == buf:read(), "changed by a save and a load")
    end
  end
  return "loaded"
end

local kind = arg[3] or "arrays"
local next_file = assert(KINDS[kind], "no such kind of file")()
local count = tonumber(arg[1]:match("^(%d+)x$") or "") or math.huge
local deadline = os.time() + (tonumber(arg[1]) or math.huge)
local seed = tonumber(arg[2]) or os.time()
local tally = { loaded = 0, refused = 0 }
math.randomseed(seed)
while tally.loaded + tally.refused < count and os.time() < deadline do
  local bytes = next_file()
  local ok, outcome = pcall(try, bytes, kind ~= "arrays")
  if not ok then error(("seed %d, file %q: %s"):format(seed, bytes, outcome), 0) end
  tally[outcome] = tally[outcome] + 1
end
scratch.remove_all()
print(("seed %d: %d loaded, %d refused"):format(seed, tally.loaded, tally.refused))
