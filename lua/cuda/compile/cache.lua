-- Keys and serialises builds for the cache on disk, which the core keeps.
local ascii = require "cuda.ascii"
local core = require "cuda.core"

local cache = {}

-- Change this when a build's contents, their encoding or the stand-in headers change.
local FORMAT = "3"

---@param list string[]
---@return string
local function encode(list)
  local parts = {}
  for i, text in ipairs(list) do
    parts[i] = ("<s8"):pack(text)
  end
  return table.concat(parts)
end

---@param bytes string
---@return string[]
local function decode(bytes)
  local list, position = {}, 1
  while position <= #bytes do
    list[#list + 1], position = ("<s8"):unpack(bytes, position)
  end
  return list
end

---@param map table<string, string>
---@return string
local function encode_map(map)
  local items = {}
  for key, value in pairs(map) do
    items[#items + 1] = encode { key, value }
  end
  table.sort(items, ascii.less)
  return table.concat(items)
end

---@param bytes string
---@return table<string, string>
local function decode_map(bytes)
  local list, map = decode(bytes), {}
  for i = 1, #list, 2 do
    map[list[i]] = list[i + 1]
  end
  return map
end

---Precompiled headers and timing reports are files that a cached build would not read or write.
---@param options string[]
local function has_side_effects(options)
  for _, option in ipairs(options) do
    local name = option:match("^%-%-?([a-z-]*)") or ""
    if name:find("pch") or name:find("time") then return true end
  end
  return false
end

---@param nvrtc cuda.compile.Nvrtc
---@param request cuda.compile.Request
---@param options string[] all that NVRTC is given
---@param scan cuda.compile.Scan
---@return string? key nil when this compile is not to be cached
function cache.key(nvrtc, request, options, scan)
  if core.restricted() or has_side_effects(options) or scan.not_plain or scan.untraced then return nil end
  return core.digest(encode {
    FORMAT,
    nvrtc.identity,
    request.checked and core.checked_header or core.pitched_header,
    request.source,
    request.name,
    encode_map(request.headers),
    encode(request.kernels),
    encode(options),
    encode_map(scan.digests),
  })
end

---@param key string
---@return cuda.compile.Build?
function cache.get(key)
  local bytes = core.cache_get(key)
  if not bytes then return nil end
  local stored_key, ptx, cubin, log, names, probes = table.unpack(decode(bytes))
  if stored_key ~= key then return nil end
  return { ptx = ptx, cubin = cubin, log = log, names = decode_map(names), probes = decode_map(probes) }
end

---@param key string
---@param build cuda.compile.Build
function cache.put(key, build)
  core.cache_put(
    key,
    encode { key, build.ptx, build.cubin, build.log, encode_map(build.names), encode_map(build.probes) }
  )
end

return cache
