-- Compares random functions on the device with the same functions in the Lua interpreter.
--
-- Every program must compile and agree on every input, unless it uses the grammar's doubtful feature. One that does may
-- be refused at its own line, or fail a check. It must still never give another answer, nor one where Lua raises.
local device = require "spec.cuda.gpu.device"
local generator = require "spec.cuda.gpu.differential.generator"
local gpu = require "cuda.gpu"
local grammar = require "spec.cuda.gpu.differential.grammar"

local differential = {}

-- Narrow types, so that the compiler has ranges to reason about and get wrong.
local TYPES = { "u8", "i16", "i32", "u32", "i64", "f64", "f64" }
local ROWS, CELLS, REALS = 32, 13, 10

differential.FAMILIES = {
  { "numbers" },
  { "numbers", "mixed" },
  { "numbers", "tables" },
  { "numbers", "closures" },
  { "numbers", "classes" },
  { "numbers", "mixed", "tables", "closures", "classes" },
  { "numbers", "mixed", "tables", "closures", "classes", "doubtful", doubtful = true },
}

local function count_into(cells, count)
  local k = 0
  while k < count do -- a `for` would be unrolled, which costs ptxas time
    cells[k], k = k, k + 1
  end
  return cells
end

local function random_input(type)
  if type == "f64" then
    return grammar.FLOATS[math.random(2 * #grammar.FLOATS)] or (math.random() - 0.5) * 2.0 ^ math.random(-3, 12)
  end
  local special = grammar.INTEGERS[math.random(2 * #grammar.INTEGERS)]
  return gpu[type](special or math.random(0) // (1 << math.random(0, 62)))
end

local function random_inputs(ctx)
  local inputs = { buffers = {}, scalar = random_input(math.random(3) == 1 and "i64" or "i16") }
  inputs.setting = grammar.INTEGERS[math.random(#grammar.INTEGERS)]
  for i, type in ipairs(TYPES) do
    inputs[i] = {}
    for row = 1, ROWS do
      inputs[i][row] = random_input(type)
    end
    inputs.buffers[i] = device.buffer(ctx, type, inputs[i])
  end
  return inputs
end

local function arguments_of(inputs, row)
  local function at(column) return inputs[column][row] end
  return { at(1), at(2), at(3), at(4), at(5), inputs.scalar, at(6), at(7) }
end

-- What stands for a row of a buffer in the interpreter. It converts what is stored in it, as a buffer does.
local function typed_row(convert, count)
  local items = {}
  local function store(_, index, value) items[index] = convert(value) end
  return count_into(setmetatable({}, { __index = items, __newindex = store }), count)
end

-- What is wrong with one row that the device finished, if anything.
local function difference(fn, inputs, row, integers, floats)
  local arguments, cells, reals = arguments_of(inputs, row), typed_row(gpu.i64, CELLS), typed_row(gpu.f64, REALS)
  local given = ("%q, "):rep(#arguments):format(table.unpack(arguments))
  local ok, problem =
    pcall(fn, table.unpack(table.move({ cells, typed_row(gpu.i64, CELLS), reals }, 1, 3, 9, arguments)))
  if not ok then return ("no failure: for %sLua raises %s"):format(given, problem) end
  for k = 0, CELLS - 1 do
    local got = integers[(row - 1) * CELLS + k + 1]
    if got ~= cells[k] then return ("wrong: for %srow[%d] is %q, not %q"):format(given, k, got, cells[k]) end
  end
  for k = 0, REALS - 1 do
    local got, wanted = floats[(row - 1) * REALS + k + 1], reals[k]
    if not device.same(got, wanted) then
      return ("wrong: for %sreals[%d] is %q, not %q"):format(given, k, got, wanted)
    end
  end
end

local function kernel_of(fn, unchecked)
  return gpu.kernel(function(first, integers, floats, n, a, b, c, d, e, x, y)
    local i = first + gpu.index()
    local row, tile = count_into(integers[i], CELLS), count_into(gpu.shared("i64", CELLS, ROWS)[i], CELLS)
    fn(a[i], b[i], c[i], d[i], e[i], n, x[i], y[i], row, tile, count_into(floats[i], REALS))
  end, { unchecked = unchecked })
end

-- Returns "agreed", "refused", "failed a check" (on every input) or nil, and a message.
local function outcome(ctx, source, inputs, family, unchecked, changing)
  local fn, change = assert(load(source, "=generated"))(gpu, inputs.setting)
  local integers <close> = ctx:alloc_pitch("i64", CELLS, ROWS)
  local floats <close> = ctx:alloc_pitch("f64", REALS, ROWS)
  local kernel, finished = kernel_of(fn, unchecked), {}
  local function run(first, count)
    kernel:launch({ block = count }, first - 1, integers, floats, inputs.scalar, table.unpack(inputs.buffers))
    ctx:synchronize()
  end
  if changing then -- which makes hidden arguments of the numbers that change
    pcall(kernel.ptx, kernel, 0, integers, floats, inputs.scalar, table.unpack(inputs.buffers))
    change()
  end
  local ok, problem = pcall(run, 1, ROWS)
  local message = not ok and tostring(problem) or nil
  if message and not (family.doubtful and message:find "generated:%d+: ") then
    return nil, "not allowed: " .. message
  end
  local reason = message and message:match "cannot compile for the GPU: (.*)"
  -- A refusal says what to write instead, unless it is for using nil, on which Lua raises too.
  if reason and not (reason:find "; ." or reason:find "%f[%w]nil%f[%W]") then return nil, "no advice: " .. message end
  if reason then return "refused", message end
  for row = 1, ROWS do
    finished[#finished + 1] = (ok or pcall(run, row, 1)) and row or nil
  end
  local stored_integers, stored_floats = integers:totable(), floats:totable()
  for _, row in ipairs(finished) do
    local wrong = difference(fn, inputs, row, stored_integers, stored_floats)
    if wrong then return nil, wrong end
  end
  return finished[1] and "agreed" or "failed a check", message
end

local function kind(fault)
  local difference_found = fault:match "^wrong" or fault:match "^no failure"
  return difference_found or fault:gsub("%d+", ""):sub(1, 70)
end

--- Tries the program of one seed, and returns its outcome, its family and any message. If it shows a fault, this raises
--- with the source of the smallest program found that shows the same kind of fault.
function differential.try(ctx, seed)
  math.randomseed(seed)
  local family = differential.FAMILIES[seed % #differential.FAMILIES + 1]
  local program, inputs = generator.program(family), random_inputs(ctx)
  local function judge()
    return outcome(ctx, generator.source(program), inputs, family, seed % 3 == 0 and not family.doubtful, seed % 5 == 0)
  end
  local result, message = judge()
  if result then return result, family, message end
  generator.shrink(program, function()
    local ran, smaller_result, smaller_message = pcall(judge)
    local same = ran and not smaller_result and kind(smaller_message) == kind(message)
    message = same and smaller_message or message
    return same
  end)
  error(("seed %d: %s\n%s"):format(seed, message, generator.source(program)), 0)
end

return differential
