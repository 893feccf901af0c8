-- Finds the orientation in EXIF data, which is a small TIFF file: a byte order, the place of a directory, and in the
-- directory a count and entries of 12 bytes.
local BYTE_ORDERS = { ["II*\0"] = "<", ["MM\0*"] = ">" }
local VALUE_FORMATS = { [3] = "I2", [4] = "I4" } -- by TIFF's type. The standard asks for the first.
local ORIENTATION_TAG = 0x112
local ENTRY_BYTES = 12
local UPRIGHT = 1

---As in viewers, a tag that is missing or cannot be read leaves the image as it is stored.
---@param tiff string
---@return integer orientation from 1 to 8
return function(tiff)
  local order = BYTE_ORDERS[tiff:sub(1, 4)]
  if not order or #tiff < 8 then return UPRIGHT end
  local directory = string.unpack(order .. "I4", tiff, 5) + 1
  if directory + 1 > #tiff then return UPRIGHT end
  local count, first = string.unpack(order .. "I2", tiff, directory)
  for at = first, math.min(first + (count - 1) * ENTRY_BYTES, #tiff + 1 - ENTRY_BYTES), ENTRY_BYTES do
    local tag, type, values = string.unpack(order .. "I2I2I4", tiff, at)
    if tag == ORIENTATION_TAG and values == 1 and VALUE_FORMATS[type] then
      local value = string.unpack(order .. VALUE_FORMATS[type], tiff, at + 8)
      return value >= 1 and value <= 8 and value or UPRIGHT
    end
  end
  return UPRIGHT
end
