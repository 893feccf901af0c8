-- Two processes work on one device buffer, with no copy. The parent starts this same script again as the child.
local cuda = require "cuda"

local ctx <close> = cuda.context()
local WIDTH, HEIGHT = 24, 3

if arg[1] == "child" then
  local memory, event, pitch = string.unpack("c64 c64 j", io.read "a")
  local image = ctx:open_ipc_buffer(memory, "u8", WIDTH, HEIGHT, { pitch = pitch })
  ctx:open_ipc_event(event):synchronize() -- only an event orders the work of two processes
  image:view(2, 1, 20, 1):write "hello from the child"
  return
end

---@param word string
---@return string
local function quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

local image, filled = ctx:alloc_pitch("u8", WIDTH, HEIGHT), ctx:event { interprocess = true }
local message = string.pack("c64 c64 j", image:ipc_handle(), filled:ipc_handle(), image.pitch)
image:fill(("."):byte())
filled:record()

local interpreter = 0
while arg[interpreter - 1] do
  interpreter = interpreter - 1
end
local child = assert(io.popen(("%s %s child"):format(quote(arg[interpreter]), quote(arg[0])), "w"))
child:write(message)
assert(child:close()) -- the buffer must outlive the child's use of it

assert(image:view(0, 1, WIDTH, 1):read() == "..hello from the child..", "the child's text did not arrive")
for y = 0, HEIGHT - 1 do
  print(image:view(0, y, WIDTH, 1):read())
end
