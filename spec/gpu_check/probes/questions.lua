-- The probes, in order. Each part is a function in `file`, and runs in a process of its own because it may hang or
-- ruin its context.
local function question(title, file, ...) return { title = title, file = file, parts = { ... } } end

return {
  SIZES = {
    full = { threads = 1 << 24, busy_seconds = 1, launches = 1000000 },
    small = { threads = 1 << 18, busy_seconds = 0.1, launches = 100000 },
    quick = { threads = 1 << 10, busy_seconds = 0.02, launches = 1000 },
  },
  question("Pitches, and the 2D copies and memsets that are refused", "pitches", "chosen", "odd", "huge"),
  question("Lanes that fail a check before a barrier or a shuffle", "checks", "barrier", "shuffle"),
  question("Many threads failing a check at once", "checks", "all_at_once"),
  question("Calls made while a long kernel runs in another stream", "stalls", "binding", "driver"),
  question("Calls inside a blocking stream's capture", "capture", "launch", "array", "texture", "write", "copy"),
  question("Wrapping memory of another owner", "wraps", "primary", "pytorch", "neighbours"),
  question("The cost of pushing and popping the context", "calls", "push_and_pop"),
  question("Releases with no current context", "calls", "free", "free_host", "unload"),
  question("Deprecated calls", "calls", "linear_texref", "array_texref", "launch_grid", "attach"),
  question("Occupancy by register count", "calls", "occupancy"),
}
