-- A server that keeps answering while kernels run, and survives a script whose kernel never ends. It needs cqueues
-- (Debian's lua-cqueues), and listens on 127.0.0.1 only.
--
--   lua5.4 examples/server/server.lua examples/server/job.lua [PORT [SECONDS]]
--
-- A client sends lines. "ping" gets "pong". "run" loads the script again, runs it and gets its answer; a job that takes
-- more than SECONDS is interrupted. "quit" stops the server.
local condition = require "cqueues.condition"
local cqueues = require "cqueues"
local cuda = require "cuda"
local socket = require "cqueues.socket"

local script, port, seconds = arg[1], math.tointeger(tonumber(arg[2] or 0)), tonumber(arg[3] or 5)
if not (script and port and seconds) then
  io.stderr:write("usage: server.lua SCRIPT [PORT [SECONDS]]\n")
  os.exit(2)
end

local ctx <close> = cuda.context { interruptible = true }
local stream, loop = ctx:stream(), cqueues.new()
local is_busy, is_stopping = false, false

cuda.set_waiter(function(fd) cqueues.poll { pollfd = fd, events = "r" } end)

---@return string answer
local function run_job()
  local finished, job_ended = false, condition.new()
  loop:wrap(function()
    if not finished then job_ended:wait(seconds) end
    while not finished do -- again and again, in case the script launches more
      ctx:interrupt()
      job_ended:wait(0.1)
    end
  end)
  local ok, answer = pcall(function() return dofile(script)(ctx, stream) end)
  local drained, failure = pcall(stream.await, stream) -- the script may have left work behind
  finished = true
  job_ended:signal()
  if ok and drained then return tostring(answer) end
  return "error: " .. tostring(ok and failure or answer)
end

---@param request string
---@return string answer
local function answer_to(request)
  if request == "ping" then return "pong" end
  if request == "quit" then
    is_stopping = true
    return "bye"
  end
  if request ~= "run" then return "error: the requests are ping, run and quit" end
  if is_busy then return "error: a job is running" end -- an interrupt would stop every job in the context
  is_busy = true
  local answer = run_job()
  is_busy = false
  return answer
end

local server = socket.listen { host = "127.0.0.1", port = port }
assert(server:listen())
print(("listening on 127.0.0.1:%d"):format((select(3, server:localname()))))
io.stdout:flush()

loop:wrap(function()
  for client in server:clients() do
    loop:wrap(function()
      pcall(function() -- a client that goes away ends only its own connection
        for request in client:lines() do
          client:write((answer_to(request):gsub("\n", " ")), "\n")
        end
      end)
      client:close()
    end)
  end
end)

while not is_stopping or is_busy do
  assert(loop:step())
end
