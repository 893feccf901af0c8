-- Compares our declarations of an optional library with the library's own header, by compiling assertions.
--
-- The job is a table:
--   ours       the path of our header, such as "src/driver/nvrtc.h"
--   functions  the name of the X-macro in it
--   header     the library's header, such as "nvrtc.h"
--   include    optional: a list of the folders that the library's header needs
--   names      optional: a list of Lua patterns that match the library's names, such as { "^nvrtc", "^NVRTC_" }
--
-- Each function must have the type that the library declares. So must each typedef that matches `names`, except that an
-- enumeration or an opaque pointer need only have the same size. Each matching constant must have the same value,
-- and each matching struct the same layout.
local cc = require "spec.support.cc"
local scratch = require "spec.support.scratch"

local declarations = {}

local PREAMBLE = [[
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <%s>
#define CLAIM(name, condition) _Static_assert(condition, "differs: " name);
#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define SAME_FIELD(a, b, f) (offsetof(a, f) == offsetof(b, f) && sizeof ((a *)0)->f == sizeof ((b *)0)->f)
#define CHECK_FUNCTION(name, required, result, parameters) CLAIM(#name, SAME_TYPE(name, result parameters))
]]

local function is_theirs(job, name)
  for _, pattern in ipairs(job.names or {}) do
    if name:find(pattern) then return true end
  end
  return false
end

-- Gives the library's names a prefix, so that our declarations can stand beside its own.
local function renamed(job, text)
  return (text:gsub("[%a_][%w_]*", function(name) return is_theirs(job, name) and "our_" .. name or name end))
end

local function check_constants(job, text, emit)
  local function claim(name) emit('CLAIM("%s", (long long)(our_%s) == (long long)(%s))', name, name, name) end
  for name, value in text:gmatch "#define ([%w_]+) ([^\n]+)" do
    if is_theirs(job, name) then
      emit("#define our_%s %s", name, renamed(job, value))
      claim(name)
    end
  end
  for body, type_name in text:gmatch "enum[%s%w_]*(%b{})%s*([%w_]*)" do
    emit("enum %s;", renamed(job, body))
    if is_theirs(job, type_name) then emit('CLAIM("%s", sizeof(%s) == sizeof(int))', type_name, type_name) end
    for name in body:gmatch "[{,]%s*([%w_]+)" do
      if is_theirs(job, name) then claim(name) end
    end
  end
end

local function check_types(job, text, emit)
  for declaration in text:gsub("%b{}", "{}"):gmatch "typedef [^;]+" do
    local name = declaration:match "%(%s*%*%s*([%w_]+)%)" or declaration:match "([%w_]+)%s*$"
    if is_theirs(job, name) and not declaration:find "^typedef enum" then
      assert(not declaration:find "{", ("cannot compare the fields of %s"):format(name))
      emit("%s;", (declaration:gsub("%f[%w_]" .. name .. "%f[^%w_]", "our_" .. name)))
      local is_opaque = declaration:find "^typedef struct [%w_]+ %*"
      emit(
        'CLAIM("%s", ' .. (is_opaque and "sizeof(%s) == sizeof(our_%s))" or "SAME_TYPE(%s, our_%s))"),
        name,
        name,
        name
      )
    end
  end
end

local function check_structs(job, text, emit)
  for name, body in text:gmatch "\nstruct ([%w_]+) (%b{})" do
    if is_theirs(job, name) then
      emit('struct our_%s %s; CLAIM("%s", sizeof(struct %s) == sizeof(struct our_%s))', name, body, name, name, name)
      for declaration in body:gmatch "[^;]+;" do
        local field = declaration:match "%(%*([%w_]+)%)" or declaration:match "([%w_]+);"
        emit('CLAIM("%s.%s", SAME_FIELD(struct %s, struct our_%s, %s))', name, field, name, name, field)
      end
    end
  end
end

--- The compiler's result. Its stderr has "differs: NAME" for each declaration that disagrees.
function declarations.check(job)
  local text = scratch.read(job.ours):gsub("/%*.-%*/", ""):gsub("\\\n", " ")
  local lines = { PREAMBLE:format(job.header) }
  local function emit(template, ...) lines[#lines + 1] = template:format(...) end
  check_constants(job, text, emit)
  check_types(job, text, emit)
  check_structs(job, text, emit)
  local macro = assert(text:match("#define " .. job.functions .. "%(X%)[^\n]+"), "no X-macro " .. job.functions)
  emit("%s\n%s(CHECK_FUNCTION)\n", macro, job.functions)
  local flags = { "-w" }
  for _, folder in ipairs(job.include or {}) do
    flags[#flags + 1] = "-isystem" .. folder
  end
  return cc.check { source = table.concat(lines, "\n"), flags = flags }
end

return declarations
