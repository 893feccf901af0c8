local cases = require "spec.cpu.check.cases"

local RACE = "race between streams"
-- The binding does not order non-blocking streams, so only what a case says orders them.
local SETUP = [[
local function stream() return ctx:stream { non_blocking = true } end
local s1, s2, s3, s4 = stream(), stream(), stream(), stream()
local a = ctx:alloc("i32", 64):fill(0)
local outs = { [s1] = ctx:alloc("i32", 64), [s2] = ctx:alloc("i32", 64), [s3] = ctx:alloc("i32", 64) }
local produce = gpu.kernel(function(x, first) x[first + gpu.thread_idx()] = 1 end)
local consume = gpu.kernel(function(out, x) out[gpu.thread_idx()] = x[gpu.thread_idx()] end)
local count = gpu.kernel(function(x) gpu.atomic_add(x, 0, 1) end)
local function write(s, first) produce:launch({ block = 32, stream = s }, a, first or 0) end
local function read(s) consume:launch({ block = 32, stream = s }, outs[s], a) end
ctx:synchronize() write(s1) read(s1) count:launch({ block = 1, stream = s1 }, a)
ctx:synchronize()
]]

local LIST = {
  {
    "two kernels with no wait",
    "write(s1) read(s2)",
    RACE,
    "thread (0, 0, 0), at case.lua:5 ",
    "thread (0, 0, 0), at case.lua:6 ",
  },
  { "a wait for the stream", "write(s1) s2:wait(s1) read(s2)" },
  { "a wait through a third stream", "write(s1) s3:wait(s1) s2:wait(s3) read(s2)" },
  { "a wait that comes too early", "s2:wait(s1) write(s1) read(s2)", RACE },
  { "a wait by the host", "write(s1) s1:synchronize() read(s2)" },
  { "a query by the host", "write(s1) repeat until s1:query() read(s2)" },
  { "a wait by the host after both are queued", "write(s1) read(s2) s1:synchronize()", RACE },
  {
    "work that ran only because its queue was full",
    "write(s1) for _ = 1, 5000 do outs[s1]:fill(0, { stream = s1 }) end read(s2)",
    RACE,
  },
  { "two reads", "read(s1) read(s2)" },
  { "writes to different parts of a buffer", "write(s1, 0) write(s2, 32)" },
  { "writes of the same value to one element", "write(s1, 0) write(s2, 31)", RACE, "offset 124 " },
  {
    "atomics in two streams",
    "count:launch({ block = 9, stream = s1 }, a) count:launch({ block = 9, stream = s2 }, a)",
  },
  {
    "a memset and a copy",
    "a:fill(1, { stream = s1 }) cuda.copy(outs[s2], a, { stream = s2 })",
    RACE,
    "by a memset",
    "by a copy",
  },
  { "a kernel and a copy", "cuda.copy(outs[s2], a, { stream = s2 }) write(s1)", RACE, "by kernel '", "at case.lua:5 " },
  {
    "a write that waits for all three readers",
    "read(s1) read(s2) read(s3) s4:wait(s1) s4:wait(s2) s4:wait(s3) write(s4)",
  },
  {
    "a write that waits for two of them",
    "read(s1) read(s2) read(s3) s4:wait(s1) s4:wait(s3) write(s4) s1:synchronize() s2:synchronize()",
    RACE,
  },
  {
    "a graph whose branches are ordered",
    [[local g = s1:capture(function() write(s1) s2:wait(s1) read(s2) read(s1) s1:wait(s2) end)
      g:launch(s1) g:launch(s1)]],
  },
  {
    "a graph whose branches are not",
    "s1:capture(function() s2:wait(s1) write(s1) read(s2) s1:wait(s2) end):launch(s1)",
    RACE,
  },
  { "a graph and another stream", "s1:capture(function() write(s1) end):launch(s1) read(s2)", RACE },
}
for _, case in ipairs(LIST) do
  case[2], case.lua = SETUP .. case[2], true
end

describe("strict mode, between streams,", function() cases.define(it, "strict", LIST) end)
