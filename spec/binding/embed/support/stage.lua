-- The private install that `make test` has made, and programs built against it.
local build = require "spec.support.build"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local stage = {}

stage.prefix = build.dir .. "/stage/lua cuda"
stage.archive = stage.prefix .. "/lib/libluacuda.a"
stage.driver_dir = stage.prefix .. "/lib/luacuda"

--- What pkg-config prints, which is shell text.
function stage.pkg_config(...)
  local env = { PKG_CONFIG_PATH = stage.prefix .. "/lib/pkgconfig:" .. (os.getenv("PKG_CONFIG_PATH") or "") }
  return (process.output({ "pkg-config", ... }, { env = env }):gsub("%s+$", ""))
end

--- Builds a program from the installed files alone. The job has `files` or `source`; and perhaps `cxx`, `packages`,
--- and `flags`, which come last. Where pkg-config knows no Lua, the host brings the build's.
function stage.program(job)
  local path = scratch.path("host")
  process.output(table.concat({
    job.cxx and build.cxx .. " -x c++" or build.cc,
    build.cflags,
    process.quote(table.unpack(job.files or { scratch.file("host.c", job.source) })),
    "-x none -o " .. process.quote(path),
    stage.pkg_config("--cflags", "--libs", "luacuda", table.unpack(job.packages or {})),
    stage.pkg_config("--print-requires", "luacuda") == "" and build.lua_cflags .. " " .. build.lua_libs or "",
    process.quote(table.unpack(job.flags or {})),
  }, " "))
  return path
end

--- An environment in which Lua finds no file of ours, plus `extra`.
function stage.env(extra)
  local env = { LUA_PATH = "/nowhere/?.lua", LUA_CPATH = "/nowhere/?.so" }
  for name, value in pairs(extra or {}) do
    env[name] = value
  end
  return env
end

--- The same for a host that loads libcuda.so.1 itself, which is the installed CPU driver unless a GPU is under test.
function stage.libcuda_env() return stage.env(build.driver == "cpu" and { LD_LIBRARY_PATH = stage.driver_dir }) end

return stage
