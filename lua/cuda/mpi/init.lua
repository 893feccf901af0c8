--- Several processes, through MPI. This file checks the arguments, and that all ranks make the same collective call.

local collective = require "cuda.mpi.collective"
local cuda = require "cuda"
local native = require "cuda.mpi.native"
local transfer = require "cuda.mpi.transfer"

local MAX_TAG <const> = 32767 -- the most that every MPI allows

---@class cuda.mpi
local mpi = {}

---@class cuda.mpi.TagOptions: cuda.Options
---@field tag? integer

--- A group of processes.
---@class cuda.mpi.World
---@field rank integer This process's number, from 0.
---@field size integer
---@field local_rank integer This process's number among those of the whole job that run on its machine.
---@field library string The name and version of the MPI library.
---@field cuda_aware boolean Whether MPI is given device addresses.
local World = {}
local METATABLE = { __index = World, __name = "cuda.mpi.world" }

---@type table<cuda.mpi.World, cuda.mpi.Group>
local groups = setmetatable({}, { __mode = "k" })

-- Each of these gives what is wrong with an argument, or nothing.

---@param value any
---@return string
local function describe(value)
  if type(value) == "number" then return tostring(value) end
  return cuda.type(value) or type(value)
end

---@param position integer
---@param value any
---@return string?
local function bad_buffer(position, value)
  if cuda.type(value) ~= "buffer" then return ("#%d|buffer expected, got %s"):format(position, describe(value)) end
end

---@param position integer
---@param value any
---@param max integer
---@param what string
---@return string?
local function bad_integer(position, value, max, what)
  if math.type(value or false) and value >= 0 and value <= max and value % 1 == 0 then return nil end
  return ("#%d|the %s must be an integer from 0 to %d, got %s"):format(position, what, max, describe(value))
end

---@param position integer
---@param options any
---@return string?
local function bad_options(position, options)
  if options == nil then return nil end
  if type(options) ~= "table" then return ("#%d|the options must be a table"):format(position) end
  for key in pairs(options) do
    if key ~= "tag" then return ("#%d|unknown option '%s'; the valid ones are: tag"):format(position, key) end
  end
  return options.tag ~= nil and bad_integer(position, options.tag, MAX_TAG, "tag") or nil
end

---@param call string
---@param problem string?
---@param depth? integer how many of our functions lie between the public one and this
local function refuse(call, problem, depth)
  if not problem then return end
  local position, reason = problem:match("^(#%d)|(.*)")
  error(("bad argument %s to '%s' (%s)"):format(position, call, reason), 3 + (depth or 0))
end

---@param world cuda.mpi.World
---@param call string
---@return cuda.mpi.Group
local function group_of(world, call) return groups[world] or error(("call it as world:%s(...)"):format(call), 3) end

---@param group cuda.mpi.Group
---@param position integer
---@param rank any
---@return string?
local function bad_peer(group, position, rank)
  if rank ~= group.rank then return bad_integer(position, rank, group.size - 1, "rank") end
  return ("#%d|rank %d is this process, which would wait for itself; use exchange"):format(position, rank)
end

---@param group cuda.mpi.Group
---@param position integer
---@param root any
---@return string?
local function bad_root(group, position, root) return bad_integer(position, root, group.size - 1, "root") end

--- Begins a collective call. A rank that cannot go on still takes part, so that all of them raise and none hangs.
---@param group cuda.mpi.Group
---@param call string
---@param problem string?
---@param details fun(): string which waits for the buffers, and tells what must be the same on every rank
local function agree(group, call, problem, details)
  local ok, result = not problem, problem --[[@as any]]
  if ok then
    ok, result = pcall(details)
  end
  local mine = ok and ("called %s%s"):format(call, result) or ("failed in %s: %s"):format(call, result):gsub("#%d|", "")
  local all = group.link:disagreement(mine)
  refuse(call, problem, 1)
  if not ok then error(result, 0) end
  if not all then return end
  for rank, theirs in ipairs(all) do
    if theirs ~= all[group.rank + 1] then
      local text = "the ranks disagree: rank %d %s, but rank %d %s"
      cuda.raise("invalid_value", call, text:format(group.rank, mine, rank - 1, theirs:match("^[^\0]*")))
    end
  end
end

---@param buffer cuda.Buffer
---@return string
local function settled_shape(buffer)
  buffer:synchronize()
  return transfer.describe(buffer.type, buffer.width, buffer.height, buffer.depth)
end

--- Sends a buffer to another rank. It returns when the buffer may be changed.
---@param buffer cuda.Buffer
---@param rank integer
---@param options? cuda.mpi.TagOptions
function World:send(buffer, rank, options)
  local group = group_of(self, "send")
  refuse("send", bad_buffer(1, buffer) or bad_peer(group, 2, rank) or bad_options(3, options))
  transfer.exchange(group.messages, group.on_device, "send", options and options.tag or 0, buffer, rank, buffer)
end

--- Fills a buffer with the next one that the rank has sent with this tag.
---@param buffer cuda.Buffer
---@param rank integer
---@param options? cuda.mpi.TagOptions
---@return cuda.Buffer buffer
function World:receive(buffer, rank, options)
  local group = group_of(self, "receive")
  refuse("receive", bad_buffer(1, buffer) or bad_peer(group, 2, rank) or bad_options(3, options))
  transfer.exchange(group.messages, group.on_device, "receive", options and options.tag or 0, buffer, nil, buffer, rank)
  return buffer
end

--- Sends and receives at once. A rank of nil skips that half.
---@param outgoing cuda.Buffer?
---@param to integer?
---@param incoming cuda.Buffer?
---@param from integer?
---@param options? cuda.mpi.TagOptions
---@return cuda.Buffer? incoming
function World:exchange(outgoing, to, incoming, from, options)
  local group = group_of(self, "exchange")
  local is_own = to == group.rank and from == group.rank
  if to ~= nil then refuse("exchange", bad_buffer(1, outgoing) or not is_own and bad_peer(group, 2, to) or nil) end
  if from ~= nil then refuse("exchange", bad_buffer(3, incoming) or not is_own and bad_peer(group, 4, from) or nil) end
  refuse("exchange", bad_options(5, options))
  local tag, any = options and options.tag or 0, to and outgoing or from and incoming
  if any then transfer.exchange(group.messages, group.on_device, "exchange", tag, any, to, incoming or any, from) end
  return incoming
end

--- Gives every rank's buffer the contents of the root's.
---@param buffer cuda.Buffer
---@param root integer
---@return cuda.Buffer buffer
function World:broadcast(buffer, root)
  local group = group_of(self, "broadcast")
  local function details() return (" of (%s) from rank %d"):format(settled_shape(buffer), root) end
  agree(group, "broadcast", bad_buffer(1, buffer) or bad_root(group, 2, root), details)
  collective.broadcast(group, buffer, root)
  return buffer
end

--- Combines all ranks' buffers in place, element by element, or their numbers.
---@generic T: cuda.Buffer|number
---@param value T
---@param operation "sum"|"min"|"max"
---@return T
function World:allreduce(value, operation)
  local group, is_number = group_of(self, "allreduce"), type(value) == "number"
  local problem = not is_number and bad_buffer(1, value) or nil
  if operation ~= "sum" and operation ~= "min" and operation ~= "max" then
    problem = problem or '#2|the operation must be "sum", "min" or "max"'
  end
  local function details()
    return (" for the %s of (%s)"):format(operation, is_number and "a number" or settled_shape(value))
  end
  agree(group, "allreduce", problem, details)
  if is_number then return collective.fold(group, value, operation) end
  collective.allreduce(group, value, operation)
  return value
end

--- Begins a call that moves parts of a whole.
---@param part cuda.Buffer
---@param whole cuda.Buffer?
---@param root integer?
---@return fun(): string
local function part_details(part, whole, root)
  return function()
    part:synchronize()
    if whole and whole:synchronize().type ~= part.type then
      cuda.raise(
        "invalid_value",
        "cuda.mpi",
        ("the part holds %s, but the whole holds %s"):format(part.type, whole.type)
      )
    end
    return (" of %s%s"):format(part.type, root and (" with root %d"):format(root) or "")
  end
end

--- Puts the ranks' parts one after another on the last axis of the root's `whole`. Other ranks may pass nil for it.
---@param whole cuda.Buffer?
---@param part cuda.Buffer
---@param root integer
---@return cuda.Buffer? whole
function World:gather(whole, part, root)
  local group = group_of(self, "gather")
  local used = root == group.rank and whole or nil
  local problem = bad_buffer(2, part) or bad_root(group, 3, root) or root == group.rank and bad_buffer(1, whole) or nil
  agree(group, "gather", problem, part_details(part, used, root))
  collective.gather(group, used, part, root)
  return whole
end

--- The same into every rank's `whole`.
---@param whole cuda.Buffer
---@param part cuda.Buffer
---@return cuda.Buffer whole
function World:allgather(whole, part)
  local group = group_of(self, "allgather")
  agree(group, "allgather", bad_buffer(1, whole) or bad_buffer(2, part), part_details(part, whole))
  collective.allgather(group, whole, part)
  return whole
end

--- The reverse of `gather`.
---@param part cuda.Buffer
---@param whole cuda.Buffer?
---@param root integer
---@return cuda.Buffer part
function World:scatter(part, whole, root)
  local group = group_of(self, "scatter")
  local used = root == group.rank and whole or nil
  local problem = bad_buffer(1, part) or bad_root(group, 3, root) or root == group.rank and bad_buffer(2, whole) or nil
  agree(group, "scatter", problem, part_details(part, used, root))
  collective.scatter(group, part, used, root)
  return part
end

local function no_details() return "" end

--- Returns once every rank has called it.
function World:barrier() agree(group_of(self, "barrier"), "barrier", nil, no_details) end

---@param link cuda.mpi.Link
---@param job {local_rank: integer, library: string, cuda_aware: boolean}
---@return cuda.mpi.World
local function new_world(link, job)
  local rank, size = link:place()
  local world = { rank = rank, size = size, local_rank = job.local_rank, library = job.library }
  world.cuda_aware = job.cuda_aware
  groups[world] =
    { link = link, messages = assert(link:split(0)), rank = rank, size = size, on_device = job.cuda_aware }
  return setmetatable(world, METATABLE)
end

--- Returns the world of the ranks that give this colour, in their present order, or nil for no colour.
---@param colour integer?
---@return cuda.mpi.World?
function World:split(colour)
  local group = group_of(self, "split")
  agree(group, "split", colour ~= nil and bad_integer(1, colour, 0x7fffffff, "colour") or nil, no_details)
  local link = group.link:split(colour)
  return link and new_world(link, self)
end

local everyone ---@type cuda.mpi.World?

--- Returns the world of all processes, and starts MPI if need be. Every process must call it.
---@return cuda.mpi.World
function mpi.world()
  if everyone then return everyone end
  local link = native.start(cuda.raise)
  local version, says_aware = native.library()
  -- An MPI can use only the addresses of the driver that it has loaded itself.
  local is_aware = says_aware and native.is_libcuda(cuda.load().path or "libcuda.so.1")
  everyone = new_world(link, {
    local_rank = assert(link:split(nil, true)):place(),
    library = version:match("^[^\n,]*"):gsub("%s+", " "),
    cuda_aware = is_aware,
  })
  return everyone
end

return mpi
