-- The operations of the intermediate code.
--
-- An operation is described by a form. Its opcode says what it does, as far as any pass needs to know, and its text is
-- the PTX that it becomes. Only the emitter reads the text.

---@enum (key) cuda.gpu.Opcode
local OPCODES = {
  compute = true, -- any other function of the operands
  add = true, -- the sum of two integers
  min = true, -- the smaller of two integers
  max = true, -- the larger of two integers
  lt = true, -- whether an integer is less than another
  le = true, -- whether it is less or equal
  eq = true, -- whether it is equal
  negate = true, -- the opposite of a boolean
  both = true, -- whether two booleans are true
  call = true, -- a call of a routine of the math library
  load = true, -- reads memory at its first operand
  channel = true, -- one of the results of the load of a whole element, which is its operand
  store = true, -- writes memory at its first operand
  atomic = true, -- reads and writes memory at its first operand, in one step
  fence = true, -- orders the thread's accesses for other threads
  warp = true, -- exchanges values with the other threads of the warp
  check = true, -- ends the thread with a report unless its first operand is true
  gate = true, -- the branch that several checks share; see ptx/checks.lua
}

---A signature has a letter for the result and one for each operand: `r` and `l` are integers of 32 and 64 bits, `f`
---and `d` floats of those sizes, `p` a predicate and `-` no result. `i` is an integer of whichever size the result
---turns out to need, which suits operations whose low bits depend only on their operands' low bits.
---@class cuda.gpu.Form
---@field id integer
---@field opcode cuda.gpu.Opcode
---@field text string a mnemonic, in which `#` is the size chosen for `i`; or whole statements with $0 to $9 in them
---@field template boolean whether `text` is whole statements
---@field result string
---@field [integer] string the operands' letters
---@field routine string? the library routine that it calls

local known, count = {}, 0

---@param text string
---@param signature string
---@param opcode cuda.gpu.Opcode? "compute" by default
---@return cuda.gpu.Form
return function(text, signature, opcode)
  local form = known[text]
  if not form then
    count, opcode = count + 1, opcode or "compute"
    assert(count < 1024 and OPCODES[opcode], "a form needs a known opcode, and an id that fits ten bits")
    form = { id = count, opcode = opcode, text = text, template = text:find(";") ~= nil, result = signature:sub(1, 1) }
    for i = 2, #signature do
      form[i - 1] = signature:sub(i, i)
    end
    known[text] = form
  end
  return form
end
