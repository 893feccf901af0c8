-- Runs the programs in contenders/ side by side, and lets them take turns.
--
-- A contender reads requests, one a line, with tabs between the fields: a count, the name of a case, and that case's
-- arguments. It sets the case up unless it has seen those before, repeats it `count` times, waits for the device,
-- and prints the wall seconds that this took. Its one argument is the PTX of saxpy.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local clock_library = require "spec.bench.support.clock_library"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local child_library = cc.library { files = { "spec/bench/support/child.c" }, lua = true, shared = "child" }
local child = assert(package.loadlib(child_library, "luaopen_child"))()

local FOLDER = "spec/bench/contenders/"
local LOADER = { "src/driver/loader.c", "src/driver/log.c", "src/driver/os/posix.c", "src/driver/result_info.c" }
local PEERS = { -- the script, and the modules that it needs
  ["cuda.core"] = { "with_cuda_core.py", "numpy", "cuda.core", "cuda.bindings" },
  ["cuda.bindings"] = { "with_cuda_bindings.py", "numpy", "cuda.bindings" },
  PyCUDA = { "with_pycuda.py", "pycuda" },
  CuPy = { "with_cupy.py", "cupy" },
}
local ANSWER_SECONDS, EXIT_SECONDS = 40, 5

local contest, commands = {}, {}

--- The words that start a contender when they follow `env`; or nil and a reason if it is not installed.
function contest.command(name)
  if name == "C" then
    return { cc.program { files = { FOLDER .. "with_c.c", table.unpack(LOADER) }, shared = "with_c" } }
  end
  if name == "luacuda" then return { build.lua, FOLDER .. "with_luacuda.lua", clock_library() } end
  local python, reason = tools.python(table.unpack(PEERS[name], 2))
  if not python then return nil, reason end
  local words = { python, "-B", FOLDER .. PEERS[name][1] }
  -- conda's CuPy cannot be imported without being told its prefix.
  if python:find(build.deps, 1, true) == 1 then table.insert(words, 1, "CONDA_PREFIX=" .. python:match "^(.*)/bin/") end
  return words
end

local Contender = {}
Contender.__index = Contender

function Contender:start()
  self.pid, self.socket = child.start(("exec env %s 2>%s"):format(self.command, process.quote(self.log)))
end

--- Ends the process, and gives its exit status, or nil if it had to be killed.
function Contender:stop(seconds)
  local pid = self.pid
  self.pid = nil
  return child.stop(pid, self.socket, seconds)
end

-- Libraries print warnings of their own, so the answer is the first line that is a number.
function Contender:answer()
  local text, limit = "", math.max(1, math.min(self.limit, (self.deadline or math.maxinteger) - os.time()))
  local deadline = os.time() + limit
  repeat
    local more = child.receive(self.socket, 0.2)
    if not more then
      local status = self:stop(EXIT_SECONDS)
      local said = scratch.read(self.log):gsub("%s+", " "):sub(-400)
      error(("it ended with status %s: %s"):format(status or "unknown", said), 0)
    end
    text = text .. more
    for line in text:gmatch "([^\n]*)\n" do
      if tonumber(line) then return tonumber(line) end
    end
    text = text:sub(-200):match "[^\n]*$"
  until os.time() > deadline
  self:stop(0)
  self.stalls = self.stalls + 1
  error(("it gave no answer in %d s"):format(limit), 0)
end

--- The seconds that one repetition of a case took, on average over `count`. Raises if the contender dies or stalls;
--- the next call then starts it again. If it has been given a `deadline`, an os.time, no wait goes much past that.
function Contender:time(count, case)
  if not self.pid then self:start() end
  child.send(self.socket, ("%d\t%s\n"):format(count, table.concat(case, "\t")))
  local ok, seconds = pcall(self.answer, self)
  if not ok then error(("%s in the case '%s': %s"):format(self.name, case[1], seconds), 0) end
  return seconds / count
end

function Contender:__close(earlier_error)
  if self.pid then assert(self:stop(EXIT_SECONDS) == 0 or earlier_error, self.name .. " did not end cleanly") end
end

--- Starts any program that answers requests. `limit` is the seconds that it may take over one.
function contest.spawn(name, words, limit)
  local contender = setmetatable({
    name = name,
    command = process.quote(table.unpack(words)),
    limit = limit or ANSWER_SECONDS,
    log = scratch.file("stderr", ""),
    stalls = 0,
  }, Contender)
  contender:start()
  return contender
end

--- Starts a contender on `driver`: "nvidia", or the path of a file named libcuda.so.1. Gives nil and a reason if it is
--- not installed. Further arguments are settings of its environment, as NAME=value.
function contest.start(name, driver, saxpy_ptx, ...)
  commands[name] = commands[name] or { contest.command(name) }
  local command, reason = table.unpack(commands[name], 1, 2)
  if not command then return nil, reason end
  local words, folder = { "LUACUDA_DRIVER=" .. driver, ... }, driver:match "^(.*)/libcuda%.so%.1$"
  if folder then
    words[#words + 1] = "LD_LIBRARY_PATH=" .. table.concat({ folder, os.getenv "LD_LIBRARY_PATH" }, ":")
  end
  table.move(command, 1, #command, #words + 1, words)
  words[#words + 1] = scratch.file("saxpy.ptx", saxpy_ptx)
  return contest.spawn(name, words)
end

--- Gives each entry, { contender, case }, the least `seconds` of its turns. Turns are short and alternate, so that all
--- meet the same noise. An entry without a contender gets none. Options: `deadline`, an os.time after which one
--- round is enough; `on_failure`, which is given the message that would be raised, while that entry alone is left with
--- no `seconds` and with `failed` set.
function contest.run(entries, rounds, count, options)
  local on_failure, deadline = options and options.on_failure, options and options.deadline or math.maxinteger
  for round = 0, rounds do -- the first only warms up
    if round > 1 and os.time() > deadline then break end
    for _, entry in ipairs(entries) do
      if entry[1] and not entry.failed then
        local ok, answer = pcall(entry[1].time, entry[1], entry.count or count, entry[2])
        if not ok then
          if not on_failure then error(answer, 0) end
          entry.failed, entry.seconds = true, nil
          on_failure(answer)
        elseif round > 0 then
          entry.seconds = math.min(entry.seconds or math.huge, answer)
        end
      end
    end
  end
end

return contest
