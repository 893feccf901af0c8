-- Reads and writes NumPy's .npz archives, which are ZIP archives of .npy files.
local check = require "cuda.check"
local input = require "cuda.file.input"
local npy = require "cuda.file.npy"
local zip = require "cuda.file.zip"

local npz = { library = "zlib" }

local SUFFIX = ".npy"

---@param magic string the first two bytes of a file
---@return boolean
function npz.recognises(magic) return magic == "PK" end

---@param source cuda.file.Input
---@param entry cuda.file.ZipEntry
---@return cuda.file.Input member just after the first two bytes
local function open_array(source, entry)
  local member = zip.open(source, entry)
  if not npy.recognises(member:read(2)) then
    member:unsupported("this is no .npy array; write the archive with numpy.savez")
  end
  return member
end

---File managers add folders to an archive that they make, and macOS adds notes on each file.
---@param name string
---@return boolean
local function is_clutter(name) return (name:find("^__MACOSX/") or name:find("/$")) ~= nil end

---Every buffer is allocated before any data is read, so that an archive too large for the device is refused at once.
---@param source cuda.file.Input
---@param into cuda.file.Target
---@return table<string, cuda.Buffer>
function npz.decode(source, into)
  local buffers, jobs = {}, {}
  for _, entry in ipairs(zip.list(source)) do
    if not is_clutter(entry.name) then
      local key = entry.name:gsub("%.npy$", "")
      if buffers[key] then source:damaged("the archive has two members named %s", input.excerpt(key)) end
      local member = open_array(source, entry)
      local array = npy.read_header(member, into.options)
      if member:remaining() > array.size then member:damaged("there is more data than the header declares") end
      buffers[key] = into:allocate(member, array.type, array.extents)
      jobs[#jobs + 1] = { entry = entry, array = array, buf = buffers[key] }
    end
  end
  for _, job in ipairs(jobs) do
    local member = open_array(source, job.entry)
    member:read(member:remaining() - job.array.size)
    npy.read_data(member, job.array, job.buf)
  end
  return buffers
end

---With `complex`, an archive may hold other types beside the complex ones.
---@param buf cuda.Buffer
---@param options cuda.file.SaveOptions
---@return cuda.file.SaveOptions
local function member_options(buf, options) return { complex = options.complex and npy.can_be_complex(buf.type) } end

---Why this table cannot be saved, if it cannot.
---@param buffers table
---@param options cuda.file.SaveOptions
---@return string?
function npz.obstacle(buffers, options)
  local count = 0
  for key, buf in pairs(buffers) do
    if type(key) ~= "string" then
      return "each buffer needs a name, as in { x = buf }, got a key of type " .. type(key)
    end
    local name = input.excerpt(key)
    if
      (utf8 and not utf8.len(key))
      or key:find("\0", 1, true)
      or #key + #SUFFIX > zip.MAX_NAME_BYTES
      or is_clutter(key .. SUFFIX)
    then
      return ("%s cannot be a member's name, which is UTF-8 text of under 64 KiB"):format(name)
    end
    if not check.is(buf, "buffer") then return ("%s must be a buffer, got %s"):format(name, check.kind(buf)) end
    local obstacle = npy.obstacle(buf, member_options(buf, options))
    if obstacle then return ("%s: %s"):format(name, obstacle) end
    count = count + 1
  end
  if count > zip.MAX_MEMBERS then return ("an archive holds at most %d arrays"):format(zip.MAX_MEMBERS) end
end

---@param buffers table<string, cuda.Buffer>
---@param options cuda.file.SaveOptions
---@return string ...
function npz.encode(buffers, options)
  local names = {}
  for key in pairs(buffers) do
    names[#names + 1] = key .. SUFFIX
  end
  table.sort(names)
  local function contents(i)
    local buf = buffers[names[i]:sub(1, -#SUFFIX - 1)]
    return { npy.encode(buf, member_options(buf, options)) }
  end
  return table.unpack(zip.encode(names, contents, options.compress))
end

return npz
