local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- Starts the server, and talks to it on two connections.
local CLIENT = [[
  local command, job, endless = ...
  local server = io.popen(command)
  local port = tonumber(server:read("l"):match("^listening on 127.0.0.1:(%d+)$"))
  local socket = require "cqueues.socket"
  local first, second = socket.connect("127.0.0.1", port), socket.connect("127.0.0.1", port)
  local function ask(connection, request) return connection:write(request, "\n"):read("*l") end
  print(ask(first, "run"))
  assert(os.rename(job, job .. ".good") and os.rename(endless, job))
  first:write("run\n")
  repeat until ask(second, "ping") == "pong" and io.open(job .. ".started")
  print(ask(second, "run"), ask(second, "ping"))
  print(first:read("*l"):match("interrupted"))
  assert(os.rename(job .. ".good", job))
  print(ask(first, "run"), ask(first, "quit"), (server:close()))]]

describe("the server", function()
  it("answers while a reloaded script's endless kernel runs, interrupts that, and runs the next script", function()
    needs.module("cqueues")
    local max = 0
    for start = 1, 100 do
      local n, steps = start, 0
      while n ~= 1 do
        n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1
      end
      max = math.max(max, steps)
    end
    local text = scratch.read("examples/server/job.lua")
    local job = scratch.file("job.lua", text)
    local endless = text:gsub("x %+ 1, 0", "x, 0")
    endless = ("io.open(%q, 'w'):close() %s"):format(job .. ".started", endless)
    local command = "exec " .. process.quote(build.lua, "examples/server/server.lua", job, "0", "2")
    local output =
      process.lua_output(CLIENT, { args = { command, job, scratch.file("endless.lua", endless) }, timeout = 60 })
    local good = ("at most %d steps"):format(max)
    assert.equal(("%s\nerror: a job is running\tpong\ninterrupted\n%s\tbye\ttrue\n"):format(good, good), output)
  end)
end)
