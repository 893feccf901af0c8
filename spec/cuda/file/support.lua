-- Small files, built by hand from their formats' specifications, for the specs and the fuzzer.
local support = {}

function support.crc32(bytes)
  local crc = 0xffffffff
  for i = 1, #bytes do
    crc = crc ~ bytes:byte(i)
    for _ = 1, 8 do
      crc = crc >> 1 ~ 0xedb88320 & -(crc & 1)
    end
  end
  return crc ~ 0xffffffff
end

--- Deflate's form for data that is not compressed.
function support.deflated(bytes) return string.pack("<BI2I2", 1, #bytes, #bytes ~ 0xffff) .. bytes end

function support.chunk(name, bytes)
  return string.pack(">I4", #bytes) .. name .. bytes .. string.pack(">I4", support.crc32(name .. bytes))
end

--- `rows` has each row's filter byte. `chunks` go before the data.
function support.png(width, height, bits, color_type, rows, chunks, interlace)
  local a, b = 1, 0
  for i = 1, #rows do
    a = (a + rows:byte(i)) % 65521
    b = (b + a) % 65521
  end
  return "\x89PNG\r\n\x1a\n"
    .. support.chunk("IHDR", string.pack(">I4I4BBxxB", width, height, bits, color_type, interlace or 0))
    .. (chunks or "")
    .. support.chunk("IDAT", "\x78\1" .. support.deflated(rows) .. string.pack(">I2I2", b, a))
    .. support.chunk("IEND", "")
end

function support.segment(marker, bytes) return string.pack(">BBI2", 0xff, marker, #bytes + 2) .. bytes end

--- TIFF data with a width and an orientation. `order` is "<" or ">".
function support.tiff(order, orientation)
  local entries = string.pack(order .. "I4I2 I2I2I4I4 I2I2I4I2xx I4", 8, 2, 0x100, 4, 1, 7, 0x112, 3, 1, orientation, 0)
  return (order == "<" and "II*\0" or "MM\0*") .. entries
end

function support.with_exif(jpeg, tiff) return "\xff\xd8" .. support.segment(0xe1, "Exif\0\0" .. tiff) .. jpeg:sub(3) end

--- A grey JPEG of two flat blocks, whatever size its header claims.
function support.jpeg(width, height, components)
  local one_code = "\1" .. ("\0"):rep(16)
  return "\xff\xd8"
    .. support.segment(0xdb, "\0" .. ("\1"):rep(64))
    .. support.segment(0xc0, string.pack(">BI2I2B", 8, height, width, components or 1) .. "\1\x11\0")
    .. support.segment(0xc4, "\0" .. one_code .. "\x10" .. one_code)
    .. support.segment(0xda, "\1\1\0\0\63\0")
    .. "\x0f\xff\xd9"
end

function support.npy(descr, shape, data)
  local header = ("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n"):format(descr, shape)
  return "\x93NUMPY\1\0" .. string.pack("<s2", header) .. (data or "")
end

--- An archive without ZIP64. A member is { name, bytes }, and may override method, flags, size, crc, data and offset.
function support.zip(members)
  local body, directory = "", ""
  for _, member in ipairs(members) do
    local name, bytes = table.unpack(member)
    local data = member.data or member.method == 8 and support.deflated(bytes) or bytes
    local shared = string.pack("<I2I2I2xxxx", 20, member.flags or 0, member.method or 0)
      .. string.pack("<I4I4I4I2xx", member.crc or support.crc32(bytes), #data, member.size or #bytes, #name)
    directory = directory
      .. "PK\1\2\20\0"
      .. shared
      .. ("\0"):rep(10)
      .. string.pack("<I4", member.offset or #body)
      .. name
    body = body .. "PK\3\4" .. shared .. name .. data
  end
  return body .. directory .. string.pack("<c4xxxxI2I2I4I4xx", "PK\5\6", #members, #members, #directory, #body)
end

return support
