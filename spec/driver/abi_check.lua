-- Turns our declarations of CUDA's ABI into C assertions about NVIDIA's cuda.h.
--
-- It reads the preprocessed headers declaration by declaration and raises on any that it does not understand, so a new
-- declaration cannot go unchecked. Our text is repeated after cuda.h with each of CUDA's names prefixed `our_`.
local cc = require "spec.support.cc"

local abi_check = {}

-- Newer than the header that the specs use; checked as soon as it has them.
local SINCE = { CUDA_ERROR_STREAM_DETACHED = 13020 }

local PREAMBLE = [[
#define __CUDA_API_VERSION_INTERNAL /* declares every generation of each function */
#include <cuda.h>
#include <stddef.h>
#include <stdint.h>
#define SAME(a, b) __builtin_types_compatible_p(a, b)
#define FIELD(type, field) (((type *)0)->field)
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
]]

local function ours(text) return (text:gsub("%f[%w_]CU", "our_CU")) end

local function trim(text) return (text:gsub("%s+", " "):match("^ ?(.-) ?$")) end

-- The preprocessor's output for our own headers alone, with their #define lines.
local function preprocess(root)
  local source = '#include "cpu/core/exports.h"\n'
  local text = cc.preprocess { source = source, flags = { "-dD", "-iquote", root } }
  local kept, inside = {}, false
  for line in text:gmatch("[^\n]+") do
    local file = line:match('^# %d+ "(.*)"')
    if file then
      inside = file:sub(1, #root) == root
    elseif inside then
      kept[#kept + 1] = line
    end
  end
  assert(#kept > 0, "the compiler did not read the headers under " .. root)
  return table.concat(kept, "\n")
end

-- The parts of `text` between semicolons that no braces enclose.
local function statements(text)
  local list, depth, start = {}, 0, 1
  for at, mark in text:gmatch("()([{};])") do
    depth = depth + (mark == "{" and 1 or mark == "}" and -1 or 0)
    if mark == ";" and depth == 0 then
      list[#list + 1], start = trim(text:sub(start, at - 1)), at + 1
    end
  end
  assert(trim(text:sub(start)) == "", "text after the last declaration")
  return list
end

local Check = {}
Check.__index = Check

function Check:emit(format, ...) self.lines[#self.lines + 1] = format:format(...) end

function Check:claim(kind, name, format, ...)
  self.counts[kind] = (self.counts[kind] or 0) + 1
  self:emit("#if CUDA_VERSION >= %d", SINCE[name] or 0)
  self:emit('_Static_assert(%s, "differs: %s");\n#endif', format:format(...), name)
end

function Check:macro(name, value)
  self:emit("#define %s %s", ours(name), ours(value))
  if value == "" or value:find("^CUDAAPI") then
    self:claim("constants", name, "sizeof EXPANDED(%s) == sizeof EXPANDED(%s)", ours(name), name)
  else
    self:claim(
      "constants",
      name,
      "(intptr_t)(%s) == (intptr_t)(%s) && SAME(__typeof__(%s), __typeof__(%s))",
      ours(name),
      name,
      value,
      name
    )
  end
end

function Check:fields(struct, prefix, body)
  for _, field in ipairs(statements(body)) do
    local inner, name = field:match("^%a+ (%b{}) ([%w_]+)$")
    local path = prefix .. (name or assert(field:gsub("%b[]", ""):match("([%w_]+)$"), field))
    local label = struct .. "." .. path
    self:claim("fields", label, "offsetof(%s, %s) == offsetof(%s, %s)", ours(struct), path, struct, path)
    if inner then
      self:fields(struct, path .. ".", inner:sub(2, -2))
    else
      local member = path:match("[%w_]+$")
      self:emit("typedef struct { %s; } Field%d;", field, self.counts.fields)
      self:claim(
        "types",
        label,
        "SAME(__typeof__(&FIELD(Field%d, %s)), __typeof__(&FIELD(%s, %s)))",
        self.counts.fields,
        member,
        struct,
        path
      )
    end
  end
end

function Check:aggregate(declaration, keyword, body, name)
  self:emit("%s;", ours(declaration))
  self:claim(
    "types",
    name,
    "sizeof(%s) == sizeof(%s) && _Alignof(%s) == _Alignof(%s)",
    ours(name),
    name,
    ours(name),
    name
  )
  if keyword == "struct" then return self:fields(name, "", body) end
  for item in body:gmatch("[^,]+") do
    local constant = item:match("[%w_]+")
    if constant then self:claim("constants", constant, "(long)%s == (long)%s", ours(constant), constant) end
  end
end

-- A declaration that is repeated in terms of NVIDIA's types must mean what NVIDIA's own does.
function Check:repeated(kind, declaration, name)
  self:emit("%s;", (declaration:gsub("%f[%w_]" .. name .. "%f[^%w_]", "same_" .. name)))
  self:claim(kind, name, "SAME(__typeof__(same_%s), __typeof__(%s))", name, name)
end

function Check:declaration(text)
  if text:find("luacuda_") then return end -- our extension, which NVIDIA has no word on
  local keyword, body, name = text:match("^typedef (%a+) (%b{}) ([%w_]+)$")
  if keyword then return self:aggregate(text, keyword, body:sub(2, -2), name) end
  local prototype, symbol = text:match("(CUresult ([%w_]+) %b())$")
  if prototype then return self:repeated("functions", prototype, symbol) end
  name = text:match("^typedef [^(]*%( ?%*([%w_]+)%)") or text:match("^typedef [^{]-([%w_]+)$")
  assert(name, "a declaration that the check does not understand: " .. text)
  self:emit("%s;", ours(text))
  self:repeated("types", text, name)
end

--- Checks a copy of our headers, under `root`, against those in `include`.
--- Gives the compiler's result, and how many claims of each kind were made.
function abi_check.run(root, include)
  local check = setmetatable({ lines = { PREAMBLE }, counts = {} }, Check)
  local macros = {}
  local code = preprocess(root):gsub("#(%a+) ([%w_]+)([^\n]*)", function(directive, name, value)
    if directive == "define" and not name:find("^LUACUDA_") then macros[#macros + 1] = { name, trim(value) } end
    return ""
  end)
  for _, declaration in ipairs(statements(code)) do
    check:declaration(declaration)
  end
  for _, macro in ipairs(macros) do
    check:macro(table.unpack(macro))
  end
  local flags = { "-isystem", include, "-w" }
  return cc.check { source = table.concat(check.lines, "\n") .. "\n", flags = flags }, check.counts
end

return abi_check
