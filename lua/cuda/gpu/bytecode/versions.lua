-- What differs between the bytecode of Lua 5.4 and that of Lua 5.5, apart from the layout of a dump, which undump.lua
-- knows.

---@class cuda.gpu.Version
---@field header string how a dump starts, if its numbers have 64 bits
---@field opcodes table<integer, string> the names, from 0
---@field for_variable integer how many registers lie between the first of a numeric `for` and its variable
---@field for_in_variable integer the same for a generic `for`
---@field list_count_bits integer the width of a SETLIST's count, which shares 16 bits with its offset
---@field method_is_constant boolean whether a SELF always names a constant, whatever its k says

---@param shifts string
---@param varargs string
---@return table<integer, string>
local function opcodes(shifts, varargs)
  local names, count = {}, 0
  local text = [[
    MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP GETTABLE GETI
    GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK
    %s ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC
    JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP
    TFORCALL TFORLOOP SETLIST CLOSURE %s VARARGPREP EXTRAARG]]
  for name in text:format(shifts, varargs):gmatch("%S+") do
    names[count], count = name, count + 1
  end
  return names
end

---@type table<string, cuda.gpu.Version>
return {
  ["5.4"] = {
    header = "\27Lua\x54\0\x19\x93\r\n\x1a\n\4\8\8" .. string.pack("=jn", 0x5678, 370.5),
    opcodes = opcodes("SHRI SHLI", "VARARG"),
    for_variable = 3,
    for_in_variable = 4,
    list_count_bits = 8,
    method_is_constant = false,
  },
  ["5.5"] = {
    header = "\27Lua\x55\0\x19\x93\r\n\x1a\n"
      .. string.pack("=Bi4BI4BjBn", 4, -0x5678, 4, 0x12345678, 8, -0x5678, 8, -370.5),
    opcodes = opcodes("SHLI SHRI", "VARARG GETVARG ERRNNIL"),
    for_variable = 2,
    for_in_variable = 3,
    list_count_bits = 6,
    method_is_constant = true,
  },
}
