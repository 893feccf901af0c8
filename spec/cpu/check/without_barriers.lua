-- The child of library_barriers_spec.lua. Its arguments are the library's barriers, as "file:line". For each one
-- it prints the report of the first workload that fails without that barrier.
--
-- Every barrier is compiled with a guard that skips it when a word of managed memory holds its number. The kernels are
-- therefore compiled only once.
local cuda = require "cuda"
local form = require "cuda.gpu.ir.opcode"
local threads = require "cuda.gpu.ops.threads"

local keeper <close> = cuda.context()
local omitted = keeper:alloc_managed("u32", 1):fill(0)
local GUARDED = "{ .reg .pred keep; .reg .b32 n; ld.global.u32 n, [%d]; setp.ne.u32 keep, n, %d; @keep %s }"

local users, running = {}, nil
for name, text in pairs { sync_threads = "bar.sync 0;", sync_warp = "bar.warp.sync -1;" } do
  threads[name] = function(t)
    local place, number = ("%s:%d"):format(t.frame.ins.file, t.frame.ins.line), nil
    for i, barrier in ipairs(arg) do
      if place:sub(-#barrier) == barrier then number = i end
    end
    users[assert(number, place)] = users[number] or {}
    if users[number][#users[number]] ~= running then table.insert(users[number], running) end
    t.b:effect(form(GUARDED:format(omitted.address, number, text), "-"), "none")
  end
end

local function numbers(ctx, type, ...)
  return require("cuda.gpu").generate(function(x) return x * 7919 % 251 end, ctx:alloc(type, ...))
end

-- Each is a method of a buffer, the buffer's shape, and a function that gives the method's arguments.
local WORKLOADS = {
  { "sum", { 5000 } },
  { "sum", { 70, 600 }, function() return { axis = "y" } end },
  { "cumsum", { 9000 } },
  { "cumsum", { 70, 600 }, function() return { axis = "y" } end },
  { "sort", { 300 } },
  { "sort", { 9000 } },
  { "sort", { 70000 }, type = "u8" },
  { "argsort", { 9000 } },
  { "select", { 9000 }, function(buffer) return buffer:gt(99) end },
  { "histogram", { 9000 }, function() return 16 end },
  { "transpose", { 70, 70 } },
  { "matmul", { 70, 70 }, function(buffer) return buffer end },
  { "matmul", { 700, 2 }, function(buffer) return buffer, { transpose_b = true } end },
  { "fft", { 1024 } },
}

local function run(workload, number)
  omitted:set(0, number)
  keeper:synchronize()
  local ctx = cuda.context()
  local ok, err = pcall(function()
    local buffer = numbers(ctx, workload.type or "f32", table.unpack(workload[2]))
    local has_method, method = pcall(function() return buffer[workload[1]] end)
    if has_method and method then method(buffer, (workload[3] or function() end)(buffer)) end
    ctx:synchronize()
  end)
  pcall(ctx.close, ctx)
  return not ok and tostring(err) or nil
end

for _, workload in ipairs(WORKLOADS) do
  running = workload
  local report = run(workload, 0)
  assert(not report, report)
end
for number in ipairs(arg) do
  local report
  for _, workload in ipairs(users[number] or {}) do
    report = report or run(workload, number)
  end
  io.write(report or users[number] and "no report" or "no workload in without_barriers.lua reaches it", "\0")
end
