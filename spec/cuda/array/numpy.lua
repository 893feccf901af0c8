-- Compares buffers with NumPy, which runs in one Python process (oracle.py) for the whole spec file.
--
-- A request is a Python expression, whose operands are named a, b, c and so on. A buffer arrives as an array of shape
-- [depth,] [height,] width [, channels], a number as a Python scalar and a sequence as a tuple. NumPy has no bf16, so
-- that arrives as f32. An answer of booleans comes back as u8, and a complex one with a last axis of 2.
local assert = require "luassert"
local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local numpy = {}

local requests, answers

local function start()
  local python, fifo = needs.python(), scratch.dir() .. "/requests"
  process.output { "mkfifo", fifo }
  answers = io.popen("OPENBLAS_NUM_THREADS=1 exec " .. process.quote(python, "spec/cuda/array/oracle.py", fifo))
  requests = io.open(fifo, "wb") -- made last, so it is closed first, which ends the process
end

--- Ends the process. Pass this to `teardown`.
function numpy.stop()
  if not requests then return end
  requests:close()
  answers:close()
  requests = nil
end

local FORMATS = { u8 = "I1", i8 = "i1", u16 = "I2", i16 = "i2", u32 = "I4", i32 = "i4", u64 = "i8", i64 = "i8" }
FORMATS.f32, FORMATS.f64 = "f", "d"

local function half(bits)
  local exponent, digits = bits >> 10 & 31, bits & 1023
  local size = exponent == 31 and (digits == 0 and math.huge or 0 / 0)
    or exponent == 0 and digits * 2.0 ^ -24
    or (digits + 1024) * 2.0 ^ (exponent - 25)
  return bits >> 15 == 1 and -size or size
end

--- The shape of a buffer as a NumPy array.
function numpy.shape(buffer)
  local shape = { table.unpack({ buffer.depth, buffer.height, buffer.width }, 4 - buffer.rank) }
  shape[#shape + 1] = buffer.channels > 1 and buffer.channels or nil
  return shape
end

local function scalar_of(buffer) return (buffer.type:gsub("x%d", "")) end

local function encode(value)
  if math.type(value) then
    return (math.type(value) == "integer" and "integer %d\n" or "float %a\n"):format(value)
  elseif not cuda.type(value) then
    local parts = { ("sequence %d\n"):format(#value) }
    for i, item in ipairs(value) do
      parts[i + 1] = encode(item)
    end
    return table.concat(parts)
  end
  local scalar, bytes = scalar_of(value), value:read()
  if scalar == "bf16" then
    scalar, bytes = "f32", bytes:gsub("..", "\0\0%0")
  end
  return ("%s %d %s\n"):format(scalar, #bytes, table.concat(numpy.shape(value), " ")) .. bytes
end

--- Evaluates an expression. The answer has `scalar`, `shape`, and its numbers in order as `values`.
function numpy.eval(expression, ...)
  if not requests then start() end
  local parts = { ("%d %d\n"):format(#expression, select("#", ...)), expression }
  for _, operand in ipairs { ... } do
    parts[#parts + 1] = encode(operand)
  end
  requests:write(table.concat(parts)):flush()
  local scalar, size, extents = (answers:read "l" or error "Python has ended"):match "(%S+) (%d+)(.*)"
  local bytes = size == "0" and "" or answers:read(tonumber(size))
  if scalar == "error" then error(("NumPy could not evaluate %s\n%s"):format(expression, bytes), 2) end
  local answer, format = { scalar = scalar, shape = {}, values = {} }, FORMATS[scalar] or "I2"
  for extent in extents:gmatch "%d+" do
    table.insert(answer.shape, tonumber(extent))
  end
  for at = 1, #bytes, format:packsize() do
    local value = format:unpack(bytes, at)
    answer.values[#answer.values + 1] = scalar == "f16" and half(value) or value
  end
  return answer
end

local function agrees(got, wanted, options)
  if math.type(got) ~= math.type(wanted) then return false end
  if got == wanted or got ~= got and wanted ~= wanted then return true end
  local tolerance = (options.atol or 0) + (options.rtol or 0) * math.abs(wanted)
  return math.type(got) == "float" and tolerance < math.huge and math.abs(got - wanted) <= tolerance
end

local function fail(case, format, ...)
  local operands = {}
  for i = 2, #case do
    operands[i - 1] = tostring(case[i])
  end
  error(("%s of %s: %s"):format(case[1], table.concat(operands, "; "), format:format(...)), 3)
end

--- Asserts that a buffer, a number or a sequence is what NumPy gives for `case`, which is { expression, operands... }.
--- A buffer must have NumPy's type and shape too. Floats must be equal, unless the case has `rtol` or `atol`.
function numpy.check(got, case)
  local wanted, values = numpy.eval(table.unpack(case)), math.type(got) and { got } or got
  if cuda.type(got) then
    local ours = scalar_of(got):gsub("bf16", "f32") .. " " .. table.concat(numpy.shape(got), " ")
    local theirs = wanted.scalar .. " " .. table.concat(wanted.shape, " ")
    if ours ~= theirs then fail(case, "the type and shape are %s, but NumPy's are %s", ours, theirs) end
    values = got:totable()
  end
  assert.equal(#wanted.values, #values)
  for i, value in ipairs(values) do
    if not agrees(value, wanted.values[i], case) then
      fail(case, "number %d is %s, but NumPy's is %s", i, value, wanted.values[i])
    end
  end
end

return numpy
