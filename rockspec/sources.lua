--- Writes the C file that holds the Lua modules for libluacuda: lua sources.lua lua/cuda/init.lua ... > sources.c
--- The files go in as text, since bytecode would tie the archive to the machine that built it.

---@param bytes string
---@return string
local function initializer(bytes)
  local numbers = bytes:gsub(".", function(byte) return byte:byte() .. (byte == "\n" and ",\n" or ",") end)
  return "{\n" .. numbers .. "0}"
end

io.write('/* Written by rockspec/sources.lua. */\n#include "library/sources.h"\n')

local entries = {}
for number, path in ipairs(arg) do
  local file <close> = assert(io.open(path, "rb"))
  local text = file:read("a")
  assert(load(text, "@" .. path, "t"))
  local relative = assert(path:match("^lua/([%w_/]+%.lua)$"), "not a module's path: " .. path)
  local name = relative:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
  io.write(("static const unsigned char text%d[] = %s;\n"):format(number, initializer(text)))
  -- Errors blame the innermost line whose chunk name does not start as init.lua's does, so no script's may.
  entries[number] = ('  {"%s", "=[luacuda] %s", text%d, %d},\n'):format(name, relative, number, #text)
end

io.write("const LuaSource luacuda_sources[] = {\n", table.concat(entries), "  {NULL, NULL, NULL, 0}};\n")
