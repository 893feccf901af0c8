-- Sends and receives buffers between two ranks.
--
-- A transfer starts with a header that gives the element type and the shape, so that the receiver can check them. A
-- small buffer's bytes follow in the same message, and a larger one's in a message for each chunk.

local Chunks = require "cuda.mpi.chunks"
local cuda = require "cuda"
local native = require "cuda.mpi.native"

local HEADER <const> = "<s1Bjjj"
local INLINE_BYTES <const> = 32 << 10

local transfer = {}

--- A buffer's type and shape never change, and reading them is much of a small message's cost. So they are read once.
---@type table<cuda.Buffer, {header: string, is_small: boolean}>
local formats = setmetatable({}, {
  __mode = "k",
  __index = function(known, buffer)
    local header = HEADER:pack(buffer.type, buffer.element_size, buffer.width, buffer.height, buffer.depth)
    local format = { header = header, is_small = buffer.size <= INLINE_BYTES }
    known[buffer] = format
    return format
  end,
})

--- "f32, 4 x 3", without the extents of 1 at the end.
---@param type string
---@param width integer
---@param height integer
---@param depth integer
---@return string
function transfer.describe(type, width, height, depth)
  local shown = depth ~= 1 and 3 or height ~= 1 and 2 or 1
  return type .. ", " .. table.concat({ width, height, depth }, " x ", 1, shown)
end

---@param ... integer
---@return string extents those that are not 1, or "" if there is at most one
local function true_shape(...)
  local extents = {}
  for _, extent in ipairs { ... } do
    if extent ~= 1 then extents[#extents + 1] = extent end
  end
  return #extents > 1 and table.concat(extents, " ") or ""
end

--- A row, a column or a flat buffer takes any shape of its size. Other shapes must be equal.
---@param buffer cuda.Buffer
---@param type string
---@param width integer
---@param height integer
---@param depth integer
---@return boolean
local function fits(buffer, type, width, height, depth)
  local w, h, d = buffer.width, buffer.height, buffer.depth
  if type ~= buffer.type or w * h * d ~= width * height * depth then return false end
  if w == width and h == height then return true end
  local ours, theirs = true_shape(w, h, d), true_shape(width, height, depth)
  return ours == theirs or ours == "" or theirs == ""
end

---@param a cuda.Buffer
---@param b cuda.Buffer
---@return boolean
local function may_overlap(a, b)
  if a.memory_type == "array" or b.memory_type == "array" then return a.memory_type == b.memory_type end
  local a_start, a_span = native.layout(a)
  local b_start, b_span = native.layout(b)
  return a_start < b_start + b_span and b_start < a_start + a_span
end

--- Gives the chunks that are still to come, and what is wrong if the buffer does not fit. Those are then dropped, so
--- that the sender goes on.
---@param message string
---@param buffer cuda.Buffer
---@param on_device boolean
---@return cuda.mpi.Chunks?
---@return string? sent
local function accept(message, buffer, on_device)
  local type, element_size, width, height, depth, payload = HEADER:unpack(message)
  local size = element_size * width * height * depth
  local is_whole = #message - payload + 1 == size
  if not fits(buffer, type, width, height, depth) then
    local rest = not is_whole and Chunks.discarding(buffer.context, size, element_size) or nil
    return rest, transfer.describe(type, width, height, depth)
  end
  if not is_whole then return Chunks.of(buffer, "incoming", on_device), nil end
  buffer:write(message:sub(payload))
end

--- Sends `outgoing` unless `to` is nil, and receives `incoming` unless `from` is nil. Neither half waits for the other.
---@param link cuda.mpi.Link
---@param on_device boolean whether MPI may be given device memory
---@param call string for errors to name
---@param tag integer
---@param outgoing cuda.Buffer
---@param to integer?
---@param incoming cuda.Buffer
---@param from integer?
function transfer.exchange(link, on_device, call, tag, outgoing, to, incoming, from)
  local _ <close> = on_device and (to and outgoing or incoming).context:push() or nil
  local sending, receiving, sent, received, misfit = nil, nil, 0, 0, nil
  local expected = from and formats[incoming:synchronize()].header
  if to then
    local format = formats[outgoing]
    local header = format.header
    if format.is_small and not on_device then
      header = header .. outgoing:read()
    else
      outgoing:synchronize()
      if from and may_overlap(outgoing, incoming) then outgoing = outgoing:clone():synchronize() end
      sending = Chunks.of(outgoing, "outgoing", on_device)
    end
    link:start_send(to, tag, header)
  end
  if from then link:start_receive(from, tag) end
  local under_way = to and from and 2 or 1
  while under_way > 0 do
    local has_received, message = link:wait()
    if message and #message > #expected and message:sub(1, #expected) == expected then
      incoming:write(message:sub(#expected + 1))
    elseif message then
      receiving, misfit = accept(message, incoming, on_device)
    elseif has_received and receiving then
      receiving:store(received)
    end
    if has_received and from and receiving and received < receiving.count then
      received = received + 1
      link:start_receive(from, tag, receiving:range(received))
    elseif not has_received and to and sending and sent < sending.count then
      sent = sent + 1
      link:start_send(to, tag, sending:fetch(sent))
    else
      under_way = under_way - 1
    end
  end
  if not misfit then return end
  local own = transfer.describe(incoming.type, incoming.width, incoming.height, incoming.depth)
  local text = "rank %d sent a buffer (%s) that does not fit this one (%s); the message was dropped"
  cuda.raise("invalid_value", call, text:format(from, misfit, own))
end

return transfer
