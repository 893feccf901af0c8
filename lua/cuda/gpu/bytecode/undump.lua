-- Stage 1: reads a function's bytecode, of Lua 5.4 or 5.5, into prototypes.
--
-- The input is what lua_dump writes (see ldump.c in Lua's source). A prototype is Lua's compiled form of one function:
-- its instructions, its constants, where its upvalues come from, and the prototypes of the functions defined inside it.
-- Stripped bytecode has no line numbers or variable names, so it compiles as well but gives vaguer error messages.
--
-- The dump of Lua 5.5 has the same parts as that of 5.4. It codes integers differently, writes each string only once,
-- aligns its arrays, and puts a function's source after its children instead of first.

local limits = require "cuda.gpu.ir.limits"
local versions = require "cuda.gpu.bytecode.versions"

local byte, unpack = string.byte, string.unpack

---@alias cuda.gpu.Local {name: string, from: integer, to: integer}

---@class cuda.gpu.Prototype: cuda.gpu.Position
---@field version cuda.gpu.Version
---@field parameters integer
---@field variadic boolean
---@field vararg_table boolean whether a call makes a table of its extra arguments
---@field registers integer
---@field code integer[]
---@field constants table<integer, any> from 0, as instructions count them
---@field upvalues {in_stack: boolean, index: integer, name: string?}[]
---@field children cuda.gpu.Prototype[]
---@field lines integer[] empty when stripped
---@field locals cuda.gpu.Local[]
---@field by_register table<integer, cuda.gpu.Local[]>? each register's variables, in order
---@field root cuda.gpu.Value? of a function that a kernel makes: the function from outside that encloses it
---@field outer table<integer, integer> and which of its upvalues are those of the root
---@field flow cuda.gpu.Flow? kept here by the next stage

---@class cuda.gpu.Input
---@field bytes string
---@field at integer
---@field version cuda.gpu.Version
---@field is_54 boolean
---@field strings string[] those read so far

local ABSOLUTE_LINE = -128
local VARIADIC, VARARG_TABLE = 3, 2 -- bits of a function's flags

---@param reason string
local function reject(reason) error("cannot read the function's bytecode: " .. reason, 0) end

---Steps over `size` bytes and returns where they start.
---@param input cuda.gpu.Input
---@param size integer
---@return integer
local function take(input, size)
  local at = input.at
  if size > #input.bytes - at + 1 then reject("it is cut short") end
  input.at = at + size
  return at
end

---@param input cuda.gpu.Input
---@return integer
local function read_byte(input) return (byte(input.bytes, take(input, 1))) end

---Steps over `count` words of four bytes, and any padding before them.
---@param input cuda.gpu.Input
---@param count integer
---@return integer
local function take_words(input, count)
  if not input.is_54 then take(input, (1 - input.at) % 4) end
  return take(input, 4 * count)
end

---@param input cuda.gpu.Input
---@return integer
local function read_int(input) return (unpack("=i4", input.bytes, take_words(input, 1))) end

---Seven bits come in each byte. The eighth marks the last byte in Lua 5.4, and all the others in 5.5.
---@param input cuda.gpu.Input
---@return integer
local function read_varint(input)
  local number = 0
  repeat
    if number >> 57 ~= 0 then reject("a number is out of range") end
    local part = read_byte(input)
    number = number << 7 | part & 0x7f
  until (part >= 0x80) == input.is_54
  return number
end

---@param input cuda.gpu.Input
---@return integer
local function read_size(input)
  local size = read_varint(input)
  if size >> 31 ~= 0 then reject("a count is out of range") end
  return size
end

---@param input cuda.gpu.Input
---@return string?
local function read_string(input)
  local size, strings = read_size(input), input.strings
  if size == 0 then return not input.is_54 and strings[read_size(input)] or nil end
  local at = take(input, input.is_54 and size - 1 or size)
  strings[#strings + 1] = input.bytes:sub(at, at + size - 2)
  return strings[#strings]
end

---@param input cuda.gpu.Input
---@return any
local function read_constant(input)
  local tag = read_byte(input)
  if tag == 3 and not input.is_54 then
    local coded = read_varint(input)
    return coded & 1 == 0 and coded >> 1 or ~(coded >> 1)
  elseif tag == 3 or tag == 19 then
    return (unpack(tag == 3 and "=j" or "=n", input.bytes, take(input, 8)))
  elseif tag == 4 or tag == 20 then
    return read_string(input) or reject("a string constant is missing")
  elseif tag == 1 or tag == 17 then
    return tag == 17
  elseif tag ~= 0 then
    reject("a constant has an unknown type")
  end
  return nil
end

---Lua stores each instruction's line as a difference from the previous one, with an occasional absolute line number.
---@param input cuda.gpu.Input
---@param line integer
---@return integer[]
local function read_lines(input, line)
  local count = read_size(input)
  local at = take(input, count)
  local absolute, lines = {}, {}
  local read_field = input.is_54 and read_size or read_int
  for _ = 1, read_size(input) do
    local pc = read_field(input) + 1
    absolute[pc] = read_field(input)
  end
  for pc = 1, count do
    local change = (byte(input.bytes, at + pc - 1) ~ 0x80) - 0x80
    line = change == ABSOLUTE_LINE and absolute[pc] or line + change
    lines[pc] = line
  end
  return lines
end

---@param input cuda.gpu.Input
---@param proto cuda.gpu.Prototype
local function read_debug(input, proto)
  proto.lines = read_lines(input, proto.line)
  for i = 1, read_size(input) do
    local name, from = read_string(input) or "?", read_size(input) + 1
    proto.locals[i] = { name = name, from = from, to = read_size(input) }
  end
  for i = 1, read_size(input) do
    local upvalue = proto.upvalues[i] or reject("it names an upvalue that it lacks")
    upvalue.name = read_string(input)
  end
end

---A chunk's name as Lua's own messages show it, but with a path left whole.
---@param input cuda.gpu.Input
---@return string?
local function read_file_name(input)
  local source = read_string(input)
  if not source then return nil end
  if source:find("^[@=]") then return source:sub(2) end
  local start = source:sub(1, 45):match("^[^\r\n]*")
  return '[string "' .. start .. (#start < #source and '..."]' or '"]')
end

---@param input cuda.gpu.Input
---@param file string the enclosing function's
---@param depth integer
---@return cuda.gpu.Prototype
local function read_function(input, file, depth)
  if depth > limits.function_depth then
    reject(("functions are nested more than %d deep"):format(limits.function_depth))
  end
  local proto = { version = input.version, code = {}, constants = {}, upvalues = {}, children = {}, locals = {} }
  proto.file = input.is_54 and read_file_name(input) or file
  proto.line = read_size(input)
  read_size(input) -- the last line
  local parameters, flags, registers = read_byte(input), read_byte(input), read_byte(input)
  proto.parameters, proto.registers = parameters, registers
  proto.variadic, proto.vararg_table = flags & VARIADIC ~= 0, flags & VARARG_TABLE ~= 0
  local count = read_size(input)
  local at = take_words(input, count)
  for pc = 1, count do
    proto.code[pc], at = unpack("=I4", input.bytes, at)
  end
  for i = 0, read_size(input) - 1 do
    proto.constants[i] = read_constant(input)
  end
  for i = 1, read_size(input) do
    local in_stack, index = byte(input.bytes, take(input, 3), input.at - 2)
    proto.upvalues[i] = { in_stack = in_stack ~= 0, index = index }
  end
  for i = 1, read_size(input) do
    proto.children[i] = read_function(input, proto.file, depth + 1)
  end
  if not input.is_54 then proto.file = read_file_name(input) or file end
  read_debug(input, proto)
  return proto
end

local undump = {}

---@param bytes string what `string.dump` gives
---@return cuda.gpu.Prototype
function undump.read(bytes)
  if #bytes > limits.bytecode_bytes then
    reject(("it is larger than %d bytes; split the function"):format(limits.bytecode_bytes))
  end
  local is_54 = bytes:byte(5) == 0x54
  local version = versions[is_54 and "5.4" or "5.5"]
  if bytes:sub(1, #version.header) ~= version.header then
    reject("it is not that of Lua 5.4 or 5.5 with 64-bit numbers, which are the formats that the compiler reads")
  end
  local input = { bytes = bytes, at = #version.header + 1, version = version, is_54 = is_54, strings = {} }
  take(input, 1) -- the number of upvalues, which the function repeats
  local proto = read_function(input, "?", 1)
  assert(input.at == #bytes + 1, "the reader must consume the whole dump")
  return proto
end

---A variable's register is the number of variables in scope where it starts.
---@param locals cuda.gpu.Local[]
---@return table<integer, cuda.gpu.Local[]>
local function by_register(locals)
  local lists, in_scope = {}, {}
  for _, variable in ipairs(locals) do
    while in_scope[1] and in_scope[#in_scope].to < variable.from do
      in_scope[#in_scope] = nil
    end
    lists[#in_scope] = lists[#in_scope] or {}
    table.insert(lists[#in_scope], variable)
    in_scope[#in_scope + 1] = variable
  end
  return lists
end

---The name of the local variable in a register, unless it is a temporary or the code is stripped.
---@param proto cuda.gpu.Prototype
---@param register integer
---@param pc integer
---@return string?
function undump.local_name(proto, register, pc)
  proto.by_register = proto.by_register or by_register(proto.locals)
  local list = proto.by_register[register] or {}
  local low, high = 1, #list
  while low <= high do
    local middle = (low + high) // 2
    if pc < list[middle].from then
      high = middle - 1
    elseif pc > list[middle].to then
      low = middle + 1
    else
      return list[middle].name
    end
  end
  return nil
end

return undump
