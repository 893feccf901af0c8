-- Compiles C for the specs, with the compiler and flags of the build under test.
--
-- Each function takes one table: `source` (C text) and/or `files` (paths), and optionally `flags` and `libs` (lists of
-- words), `name` (of the output), `lua` (true for Lua's headers and, in a program, its library; "linked" for
-- that in a library too) and `cxx` (for C++).
--
-- A program or library that many spec files need also takes `shared`, a key that is unique to it. It is then compiled
-- once for the whole run, so no spec may change or move the file.
local build = require "spec.support.build"
local lfs = require "lfs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local cc = {}

local LINKED_LUA = "-Wl,-Bsymbolic,--wrap=stdin,--wrap=stdout,--wrap=stderr spec/support/linked_lua.c "

local function words(list) return process.quote(table.unpack(list or {})) end

local function compile(job, mode, libraries)
  return process.run(table.concat({
    job.cxx and build.cxx .. " -x c++" or build.cc .. " -std=c11",
    build.cflags,
    "-Isrc -pthread",
    job.lua and build.lua_cflags or "",
    mode,
    words(job.flags),
    job.source and process.quote(scratch.file("source.c", job.source)) or "",
    words(job.files),
    "-x none",
    words(job.libs),
    libraries,
  }, " "))
end

local function link(job, name, mode, libraries)
  local file = "/" .. (job.name or name)
  local shared = job.shared and build.shared and ("%s/shared %s"):format(build.shared, job.shared)
  if shared and lfs.attributes(shared) then return shared .. file end
  local folder = scratch.dir()
  process.succeeded(compile(job, mode .. " -o " .. process.quote(folder .. file), libraries .. " -lm -ldl"))
  -- The rename is atomic. It fails if another spec file has finished first, and then this one uses its own copy.
  return (shared and os.rename(folder, shared) and shared or folder) .. file
end

--- The path of a new program.
function cc.program(job) return link(job, "program", "", job.lua and build.lua_libs or "") end

--- The path of a new shared library, alone in its folder. Its symbols are visible.
function cc.library(job)
  local libraries = job.lua == "linked" and LINKED_LUA .. build.lua_libs or ""
  return link(job, "library.so", "-shared -fPIC", libraries)
end

--- Only checks the source, and returns the compiler's result, failed or not.
function cc.check(job)
  -- A coverage build writes notes even so, and puts them beside the output.
  return compile(job, "-fsyntax-only -o " .. process.quote(scratch.path("unused")), "")
end

--- The preprocessor's output.
function cc.preprocess(job) return process.succeeded(compile(job, "-E", "")) end

return cc
