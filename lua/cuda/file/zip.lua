-- Reads and writes ZIP archives, ZIP64 included.
--
-- An archive is its members, each a local header and data, then a directory with an entry for each, then an end record
-- that locates the directory. Only the directory is trusted, because a local header may leave the sizes out. In ZIP64,
-- a field of all ones means that the real value is in an extra field of the entry, or in a second end record.
local core = require "cuda.core"
local input = require "cuda.file.input"

local zip = { MAX_MEMBERS = 100000, MAX_NAME_BYTES = 0xffff }

local LOCAL, ENTRY, END, END64, LOCATOR = "PK\3\4", "PK\1\2", "PK\5\6", "PK\6\6", "PK\6\7"
-- What a local header and an entry share: version, flags, method, time and date; CRC and two sizes; the name's length.
local SHARED_FORMAT = "<I2I2I2I2I2 I4I4I4 I2"
-- The signature comes before that, and the length of the extra fields after it.
local LOCAL_FORMAT = "<c4" .. SHARED_FORMAT .. "I2"
-- An entry has one more version, and ends with the comment's length, a disk, two attributes and the header's offset.
local ENTRY_FORMAT = "<c4 I2" .. SHARED_FORMAT .. "I2 I2I2I2I4I4"
-- The signature; two disks; the entries on this disk and in all; the directory's size and offset; the comment's length.
local END_FORMAT = "<c4 I2I2 I2I2 I4I4 I2"
-- The signature, the record's length and two versions, and then as above.
local END64_FORMAT = "<c4 i8I2I2 I4I4 i8i8 i8i8"
local LOCATOR_FORMAT = "<c4 I4 i8 I4"
local LOCAL_BYTES, ENTRY_BYTES, END_BYTES = LOCAL_FORMAT:packsize(), ENTRY_FORMAT:packsize(), END_FORMAT:packsize()
local END64_BYTES, LOCATOR_BYTES = END64_FORMAT:packsize(), LOCATOR_FORMAT:packsize()

local STORED, DEFLATED = 0, 8
local ENCRYPTED_FLAG, UTF8_FLAG = 1, 1 << 11
local ZIP64_VERSION, ZIP64_FIELD, ALL_ONES = 45, 1, 0xffffffff
local FIRST_DATE = 0x21 -- 1 January 1980, so that the same arrays always give the same file
local MAX_COMMENT_BYTES, MAX_DIRECTORY_BYTES = 0xffff, 1 << 26
local BLOCK_BYTES = 1 << 16

---@class cuda.file.ZipEntry
---@field name string
---@field method integer
---@field crc integer
---@field size integer
---@field stored_size integer
---@field offset integer of its local header
---@field start integer the offset of its data

---@param source cuda.file.Input
---@param holds any
---@param problem string
local function expect(source, holds, problem)
  if not holds then source:damaged("the archive is damaged: %s", problem) end
end

---@param source cuda.file.Input
---@param offset integer
---@param count integer
---@return string
local function read_at(source, offset, count)
  expect(source, offset >= 0 and count >= 0 and offset <= source.size - count, "it points outside the file")
  source.handle:seek("set", offset)
  return source:read_header(count)
end

---@param source cuda.file.Input
---@return integer count, integer size, integer offset of the directory
local function locate_directory(source)
  local length = math.min(source.size or 0, LOCATOR_BYTES + END_BYTES + MAX_COMMENT_BYTES)
  local tail = read_at(source, source.size - length, length)
  local at = tail:sub(1, #END - END_BYTES - 1):match("^.*()" .. END)
  if not at then source:damaged("the archive has no directory; is it cut off?") end
  local _, disk, _, _, count, size, offset = END_FORMAT:unpack(tail, at)
  if at > LOCATOR_BYTES and tail:find("^" .. LOCATOR, at - LOCATOR_BYTES) then
    local record = read_at(source, select(3, LOCATOR_FORMAT:unpack(tail, at - LOCATOR_BYTES)), END64_BYTES)
    expect(source, record:find("^" .. END64), "its ZIP64 record is missing")
    disk, _, _, count, size, offset = select(5, END64_FORMAT:unpack(record))
  end
  if disk ~= 0 then source:unsupported("the archive is split into several files; join them first") end
  expect(source, count >= 0, "its count of members is wrong")
  if count > zip.MAX_MEMBERS or size > MAX_DIRECTORY_BYTES then
    source:unsupported("the archive has more than %d members, or a directory over 64 MiB", zip.MAX_MEMBERS)
  end
  return count, size, offset
end

---@param source cuda.file.Input
---@param entry cuda.file.ZipEntry
---@param extra string fields, each with an identifier and a length
local function apply_zip64(source, entry, extra)
  local values, at = "", 1
  while at + 3 <= #extra do
    local id, length = string.unpack("<I2I2", extra, at)
    if id == ZIP64_FIELD then values = extra:sub(at + 4, at + 3 + length) end
    at = at + 4 + length
  end
  for _, key in ipairs { "size", "stored_size", "offset" } do
    if entry[key] == ALL_ONES and values ~= "" then
      expect(source, #values >= 8 and string.unpack("<i8", values) >= 0, "a ZIP64 field is wrong")
      entry[key], values = string.unpack("<i8", values), values:sub(9)
    end
  end
end

---@param source cuda.file.Input
---@param directory string
---@param at integer
---@return cuda.file.ZipEntry, integer next
local function parse_entry(source, directory, at)
  expect(source, at + ENTRY_BYTES - 1 <= #directory and directory:find("^" .. ENTRY, at), "its directory is wrong")
  local flags, method, _, _, crc, stored_size, size, name_bytes, extra_bytes, comment_bytes, _, _, _, offset, name_at =
    select(4, ENTRY_FORMAT:unpack(directory, at))
  ---@cast name_at integer
  local extra_at = name_at + name_bytes
  local name = directory:sub(name_at, extra_at - 1)
  local entry = { name = name, method = method, crc = crc, size = size, stored_size = stored_size, offset = offset }
  apply_zip64(source, entry, directory:sub(extra_at, extra_at + extra_bytes - 1))
  if flags & ENCRYPTED_FLAG ~= 0 then source:unsupported("the member %s is encrypted", input.excerpt(name)) end
  if method ~= STORED and method ~= DEFLATED then
    source:unsupported(
      "the member %s uses method %d; stored and deflated ones can be read",
      input.excerpt(name),
      method
    )
  end
  local ratio = method == STORED and 1 or source.MAX_DEFLATE_RATIO
  expect(source, entry.size // ratio <= entry.stored_size, "a member claims more bytes than its data can hold")
  expect(source, method ~= STORED or entry.size == entry.stored_size, "a member's two sizes differ")
  return entry, extra_at + extra_bytes + comment_bytes
end

---Finds each member's data. Members may not overlap, since that lets a small archive expand without bound.
---@param source cuda.file.Input
---@param entries cuda.file.ZipEntry[]
---@param directory_offset integer
local function locate_data(source, entries, directory_offset)
  table.sort(entries, function(a, b) return a.offset < b.offset end)
  for i, entry in ipairs(entries) do
    local header = read_at(source, entry.offset, LOCAL_BYTES)
    local name_bytes, extra_bytes = select(10, LOCAL_FORMAT:unpack(header))
    entry.start = entry.offset + LOCAL_BYTES + name_bytes + extra_bytes
    local limit = entries[i + 1] and entries[i + 1].offset or directory_offset
    expect(source, header:find("^" .. LOCAL), "a member's header is missing")
    expect(source, entry.stored_size <= limit - entry.start, "its members overlap")
    expect(source, source:read(name_bytes) == entry.name, "a member's two names differ")
  end
end

---@param source cuda.file.Input
---@return cuda.file.ZipEntry[]
function zip.list(source)
  if not source.size then source:unsupported("an archive cannot be read from a pipe; save it to a file first") end
  local count, size, offset = locate_directory(source)
  local directory, entries, at = read_at(source, offset, size), {}, 1
  for i = 1, count do
    entries[i], at = parse_entry(source, directory, at)
  end
  expect(source, at == size + 1, "its directory is wrong")
  locate_data(source, entries, offset)
  return entries
end

---@param source cuda.file.Input the archive
---@param entry cuda.file.ZipEntry
---@return fun(count: integer): string gives up to `count` bytes of the member, and "" at its end
local function member_bytes(source, entry)
  local position, limit = entry.start, entry.start + entry.stored_size
  local function read_stored(count)
    count = math.min(count, limit - position)
    position = position + count
    return read_at(source, position - count, count)
  end
  if entry.method == STORED then return read_stored end
  local stream, block, used, ended = core.zlib_open(false), "", 0, false
  return function(count)
    while not ended do
      if used == #block then
        block, used = read_stored(BLOCK_BYTES), 0
      end
      local output, used_or_problem, is_end = core.zlib_step(stream, block, used, count)
      expect(source, output, used_or_problem)
      used, ended = used_or_problem, is_end
      if output ~= "" then return output end
      expect(source, ended or block ~= "", "a member's data is cut off")
    end
    return ""
  end
end

---A member as a file of its own. Reading its last byte checks its size and its CRC.
---@param source cuda.file.Input the archive
---@param entry cuda.file.ZipEntry
---@return cuda.file.Input
function zip.open(source, entry)
  local next_bytes, position, crc = member_bytes(source, entry), 0, 0
  local handle = { seek = function() return position end }
  function handle.read(_, count)
    if position == entry.size then return nil end
    local bytes = next_bytes(math.min(count, entry.size - position))
    position, crc = position + #bytes, core.crc32(crc, bytes)
    expect(source, bytes ~= "", "a member is shorter than its entry says")
    if position == entry.size then
      expect(source, next_bytes(1) == "", "a member is longer than its entry says")
      expect(source, crc == entry.crc, ("the CRC of %s is wrong"):format(input.excerpt(entry.name)))
    end
    return bytes
  end
  return input.new(handle, ("%s, member %s"):format(source.path, input.excerpt(entry.name)), entry.size)
end

---@param pieces string[]
---@return string
local function deflate(pieces)
  local stream, blocks = core.zlib_open(true), {}
  for i, piece in ipairs(pieces) do
    local used, ended = 0, false
    while not ended and (i == #pieces or used < #piece) do
      local output
      output, used, ended = assert(core.zlib_step(stream, piece, used, BLOCK_BYTES, i == #pieces))
      blocks[#blocks + 1] = output
    end
  end
  return table.concat(blocks)
end

---@param pieces string[]
---@return integer
local function total_size(pieces)
  local size = 0
  for _, piece in ipairs(pieces) do
    size = size + #piece
  end
  return size
end

---Writes ZIP64 whatever the size, so that large archives take no path of their own.
---@param names string[]
---@param contents fun(index: integer): string[] gives a member in pieces
---@param compress? boolean
---@return string[] pieces of the archive
function zip.encode(names, contents, compress)
  -- NumPy knows an archive by its first bytes, which for an empty one must be the plain end record.
  if #names == 0 then return { END_FORMAT:pack(END, 0, 0, 0, 0, 0, 0, 0) } end
  local archive, entries, offset = {}, {}, 0
  for i, name in ipairs(names) do
    local pieces, crc = contents(i), 0
    for _, piece in ipairs(pieces) do
      crc = core.crc32(crc, piece)
    end
    local stored = compress and { deflate(pieces) } or pieces
    local sizes = string.pack("<i8i8", total_size(pieces), total_size(stored))
    local method = compress and DEFLATED or STORED
    local shared = SHARED_FORMAT:pack(ZIP64_VERSION, UTF8_FLAG, method, 0, FIRST_DATE, crc, ALL_ONES, ALL_ONES, #name)
    local extra = string.pack("<I2s2", ZIP64_FIELD, sizes)
    local header = LOCAL .. shared .. string.pack("<I2", #extra) .. name .. extra
    extra = string.pack("<I2s2", ZIP64_FIELD, sizes .. string.pack("<i8", offset))
    local last_fields = string.pack("<I2 I2I2I2I4I4", #extra, 0, 0, 0, 0, ALL_ONES)
    entries[i] = ENTRY .. string.pack("<I2", ZIP64_VERSION) .. shared .. last_fields .. name .. extra
    archive[#archive + 1] = header
    table.move(stored, 1, #stored, #archive + 1, archive)
    offset = offset + #header + total_size(stored)
  end
  local directory, count = table.concat(entries), math.min(#names, 0xffff)
  archive[#archive + 1] = directory
    .. END64_FORMAT:pack(
      END64,
      END64_BYTES - 12,
      ZIP64_VERSION,
      ZIP64_VERSION,
      0,
      0,
      #names,
      #names,
      #directory,
      offset
    )
    .. LOCATOR_FORMAT:pack(LOCATOR, 0, offset + #directory, 1)
    .. END_FORMAT:pack(END, 0, 0, count, count, math.min(#directory, ALL_ONES), math.min(offset, ALL_ONES), 0)
  return archive
end

return zip
