-- buf:format, which shows a buffer's values as nested sequences. It needs no kernel, and so does not load the compiler.

local elements = require "cuda.gpu.ir.elements"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local operation = require "cuda.array.operation"

local format = {}

---A buffer of more than MAX_SHOWN elements shows only this many at each end of a long axis.
local MAX_SHOWN <const>, EDGE <const> = 1000, 3
local LINE <const> = 100
local GAP <const> = "..."

---@param number number
---@param scalar string?
---@return string text with the fewest digits that give the same number again in that type
local function number_text(number, scalar)
  if math.type(number) == "integer" then
    if number >= 0 or scalar ~= "u64" then return tostring(number) end
    local tens = (number >> 1) // 5
    return ("%d%d"):format(tens, number - tens * 10)
  elseif number ~= number or math.abs(number) == math.huge then
    return number ~= number and "nan" or number > 0 and "inf" or "-inf"
  end
  local cast = intrinsics.public[scalar or "f64"]
  for digits = 1, 17 do
    local shortest = tonumber(("%." .. digits - 1 .. "e"):format(number)) --[[@as number]]
    if cast(shortest) == number then
      local plain = math.abs(number) >= 1 and math.abs(number) < 1e15 and math.max(digits, 15) or digits
      local text = ("%." .. plain .. "g"):format(shortest):gsub("[^0-9e+-]+", ".") -- whatever the locale's point is
      return text:find "[.e]" and text or text .. ".0"
    end
  end
  return tostring(number)
end

---@param channels number[]
---@param scalar string?
---@return string
function format.element(channels, scalar)
  local texts = {}
  for i, number in ipairs(channels) do
    texts[i] = number_text(number, scalar)
  end
  return #texts == 1 and texts[1] or "{" .. table.concat(texts, ", ") .. "}"
end

---Reads the elements to show.
---@param buffer cuda.Buffer
---@param is_large boolean
---@return table items nested as the buffer's dimensions are, with GAP for what is left out
local function read(buffer, is_large)
  local element, rank, items = elements[buffer.type], buffer.rank, {}
  local extent = select(rank, operation.extents(buffer))
  local is_cut = is_large and extent > 2 * EDGE
  for part = 1, is_cut and 2 or 1 do
    local first, count = part == 1 and 0 or extent - EDGE, is_cut and EDGE or extent
    local numbers = rank == 1 and buffer:view(first, count):totable()
    items[#items + 1] = part == 2 and GAP or nil
    for i = 0, count - 1 do
      local at = i * element.channels
      items[#items + 1] = numbers
          and format.element(table.move(numbers, at + 1, at + element.channels, 1, {}), element.scalar)
        or read(buffer:slice(first + i), is_large)
    end
  end
  return items
end

---@param items table|string
---@return integer
local function widest(items)
  if type(items) == "string" then return items == GAP and 0 or #items end
  local width = 0
  for _, item in ipairs(items) do
    width = math.max(width, widest(item))
  end
  return width
end

---@param items table|string
---@param rank integer
---@param indent string
---@param width integer that of a column
---@return string
local function layout(items, rank, indent, width)
  if type(items) == "string" then return items == GAP and GAP or (" "):rep(width - #items) .. items end
  local parts, column = { "{" }, #indent
  for i, item in ipairs(items) do
    local text = layout(item, rank - 1, indent .. " ", width)
    local breaks = i > 1 and (rank > 1 or column + #text + 3 > LINE)
    parts[#parts + 1] = (breaks and "," .. ("\n"):rep(math.max(rank - 1, 1)) .. indent or i > 1 and ", " or "") .. text
    column = (breaks and #indent or column) + #text + 2
  end
  return table.concat(parts) .. "}"
end

---@param buffer cuda.Buffer
---@param options cuda.StreamOption? whose stream makes no difference, since a read waits for all
---@return string
function format.format(buffer, options)
  operation.begin("format", buffer, options, { operation.STREAM })
  local count = operation.count(buffer)
  if count == 0 then return "{}" end
  local items = read(buffer, count > MAX_SHOWN)
  return layout(items, buffer.rank, " ", buffer.rank > 1 and widest(items) or 0)
end

return format
