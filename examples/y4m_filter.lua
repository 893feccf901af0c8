-- Sharpens a Y4M video from stdin to stdout, reading one frame while the device works on the one before:
--
--   ffmpeg -i in.mp4 -pix_fmt yuv420p -f yuv4mpegpipe - | lua5.4 y4m_filter.lua | ffmpeg -i - out.mp4
local cuda = require "cuda"
local gpu = require "cuda.gpu"

local LONGEST_LINE, LARGEST_SIDE = 4096, 1 << 14

-- How many chroma planes follow the luma, and by how much each is narrower and shorter.
local CHROMA = { ["420"] = { 2, 2, 2 }, ["422"] = { 2, 2, 1 }, ["444"] = { 2, 1, 1 }, mono = { 0, 1, 1 } }
for _, siting in ipairs { "jpeg", "mpeg2", "paldv" } do
  CHROMA["420" .. siting] = CHROMA["420"]
end

local sharpen = gpu.kernel(function(dst, src)
  local x, y = gpu.index()
  if x < dst.width and y < dst.height then
    local around = src[y][math.max(x - 1, 0)] + src[y][math.min(x + 1, dst.width - 1)]
    around = around + src[math.max(y - 1, 0)][x] + src[math.min(y + 1, dst.height - 1)][x]
    dst[y][x] = math.max(0, math.min(255, 5 * src[y][x] - around))
  end
end)

---@param message string
local function fail(message)
  io.stderr:write("y4m_filter: ", message, "\n")
  os.exit(1, true)
end

---@return string? line With its newline, if it has one; nil at the end of the input.
local function read_line()
  local bytes = {}
  repeat
    local byte = io.read(1)
    bytes[#bytes + 1] = byte
  until not byte or byte == "\n" or #bytes == LONGEST_LINE
  return bytes[1] and table.concat(bytes)
end

---@param header string
---@return integer width
---@return integer height
---@return integer frame_size
local function parse_header(header)
  if not header:find "^YUV4MPEG2 .*\n" then fail "the input is not Y4M; make it with ffmpeg's -f yuv4mpegpipe" end
  local width, height = tonumber(header:match " W(%d+)") or 0, tonumber(header:match " H(%d+)") or 0
  if math.min(width, height) < 1 or math.max(width, height) > LARGEST_SIDE then
    fail(("the width and the height must be from 1 to %d"):format(LARGEST_SIDE))
  end
  local colours = header:match " C(%S+)" or "420"
  if not CHROMA[colours] then fail(("cannot filter C%s; convert it with ffmpeg's -pix_fmt yuv420p"):format(colours)) end
  local planes, across, down = table.unpack(CHROMA[colours])
  return width, height, width * height + planes * -(-width // across) * -(-height // down)
end

local header = read_line() or ""
local width, height, frame_size = parse_header(header)
local ctx <close> = cuda.context()

---All that one frame in flight needs.
---@class Lane
---@field frame cuda.Buffer Pinned, so that copies overlap with the host's work.
---@field run fun()
---@field line string? The FRAME line, while a frame is in flight.

---@return Lane
local function new_lane()
  local stream, frame = ctx:stream(), ctx:alloc_host("u8", frame_size)
  local luma = ctx:wrap(frame.address, "u8", width, height, { owner = frame })
  local src, dst = ctx:alloc_pitch("u8", width, height), ctx:alloc_pitch("u8", width, height)
  local function run()
    local _ <close> = stream:use()
    cuda.copy(src, luma)
    sharpen:launch({ threads = { width, height } }, dst, src)
    cuda.copy(luma, dst)
  end
  return { frame = frame, run = run }
end

local lanes, written = { new_lane(), new_lane() }, 0
local shows_progress = os.execute "test -t 2"

---@param lane Lane
local function drain(lane)
  if not lane.line then return end
  assert(io.write(lane.line, lane.frame:read())) -- the read waits for this lane alone
  lane.line, written = nil, written + 1
  if shows_progress then io.stderr:write(("\rframe %d, on %s"):format(written, ctx.device.name)) end
end

assert(io.write(header))
local problem
for line in read_line do
  lanes[1], lanes[2] = lanes[2], lanes[1]
  local pixels = line:find "^FRAME.*\n" and io.read(frame_size)
  drain(lanes[2])
  if not pixels or #pixels < frame_size then
    problem = "is cut short or damaged"
    break
  end
  lanes[2].frame:write(pixels)
  lanes[2].line = line
  lanes[2].run()
end
drain(lanes[1])
drain(lanes[2])
assert(io.stdout:flush())
if shows_progress then io.stderr:write "\n" end
if problem then fail(("frame %d %s"):format(written + 1, problem)) end
