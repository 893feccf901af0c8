-- Runs commands and Lua snippets in child processes.
local build = require "spec.support.build"
local scratch = require "spec.support.scratch"

local process = {}

local DEFAULT_TIMEOUT = 120
local TIMED_OUT = 124
local SANITIZER_REPORTS = { "ERROR: %a+Sanitizer", "WARNING: ThreadSanitizer", ":%d+:%d+: runtime error: " }

process.quote = require "spec.support.quote"

local function environment(env)
  local unset, set = {}, {}
  for name, value in pairs(env or {}) do
    local inherited = name == "LD_LIBRARY_PATH" and os.getenv(name) or ""
    if value and inherited ~= "" then value = value .. ":" .. inherited end
    if value then
      set[#set + 1] = process.quote(name .. "=" .. value)
    else
      unset[#unset + 1] = "-u " .. process.quote(name)
    end
  end
  return ("env %s %s"):format(table.concat(unset, " "), table.concat(set, " "))
end

-- A spec that expects its child to fail must not mistake a sanitizer's report for that failure.
local function refuse_sanitizer_report(result)
  for _, pattern in ipairs(SANITIZER_REPORTS) do
    if result.stderr:find(pattern) then error(("%s\n%s"):format(result.command, result.stderr), 0) end
  end
end

--- Runs a list of words, or shell text. Options: env (false unsets a variable), cwd, stdin, timeout (seconds).
--- A folder given as LD_LIBRARY_PATH goes before the inherited ones, among which the only libcuda.so.1 may be.
--- Returns { stdout, stderr, status, command }; death by signal N is status 128 + N. Raises on a timeout.
function process.run(command, options)
  options = options or {}
  local words = type(command) == "table" and command or { "/bin/sh", "-c", command }
  local timeout = options.timeout or DEFAULT_TIMEOUT
  local dir = scratch.dir()
  local result = { command = process.quote(table.unpack(words)) }
  local _, how, code = os.execute(table.concat({
    "exec <" .. process.quote(options.stdin and scratch.write(dir .. "/stdin", options.stdin) or "/dev/null"),
    ">" .. process.quote(dir .. "/stdout"),
    "2>" .. process.quote(dir .. "/stderr"),
    "&& cd " .. process.quote(options.cwd or "."),
    "&& exec timeout -k 5 " .. timeout,
    environment(options.env),
    -- env would take a program whose path holds "=" for a variable.
    [[/bin/sh -c 'exec "$@"' sh]],
    result.command,
  }, " "))
  result.status = how == "signal" and 128 + code or code
  result.stdout, result.stderr = scratch.read(dir .. "/stdout"), scratch.read(dir .. "/stderr")
  scratch.remove(dir)
  if result.status == TIMED_OUT then
    error(("no end after %s s: %s\n%s%s"):format(timeout, result.command, result.stdout, result.stderr), 0)
  end
  refuse_sanitizer_report(result)
  return result
end

--- Runs a Lua file as `run` does, with this build on its module paths and options.args as its arguments.
function process.script(path, options)
  return process.run({ build.lua, path, table.unpack(options and options.args or {}) }, options)
end

--- Runs Lua source as `script` does, from a file named script.lua.
function process.lua(source, options) return process.script(scratch.file("script.lua", source), options) end

--- The stdout of a result; raises with all that the child wrote unless it succeeded.
function process.succeeded(result)
  if result.status == 0 then return result.stdout end
  error(("status %d from %s\n%s%s"):format(result.status, result.command, result.stdout, result.stderr), 2)
end

--- The stdout of a command that must succeed.
function process.output(command, options) return process.succeeded(process.run(command, options)) end

--- The stdout of Lua source that must succeed.
function process.lua_output(source, options) return process.succeeded(process.lua(source, options)) end

--- The environment in which a program that is not ours loads the CPU driver as libcuda.so.1, plus `extra`.
function process.foreign_env(extra)
  local env = { LD_LIBRARY_PATH = build.libcuda_dir }
  if build.sanitize then
    local runtime = build.sanitize:find("thread") and "libtsan.so" or "libasan.so"
    env.LD_PRELOAD = process.output(build.cc .. " -print-file-name=" .. runtime):match("[^\n]+")
    env.ASAN_OPTIONS = (os.getenv("ASAN_OPTIONS") or "") .. ":detect_leaks=0"
  end
  for name, value in pairs(extra or {}) do
    env[name] = value
  end
  return env
end

return process
