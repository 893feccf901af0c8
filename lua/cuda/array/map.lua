-- gpu.map and gpu.generate, which apply a user's function at each element.

local check = require "cuda.check"
local core = require "cuda.core"
local elementwise = require "cuda.array.elementwise"
local intrinsics = require "cuda.gpu.ir.intrinsics"
local kernel = require "cuda.gpu.kernel"
local kernels = require "cuda.array.kernels"
local operation = require "cuda.array.operation"

local gather, layout, report = intrinsics.private.gather, core.layout, kernels.report

local map = {}

map.UNCHECKED = check.flag "unchecked"

local OPTIONS = { operation.STREAM, map.UNCHECKED }

---Checks a user's function, and returns it as a subject with its bytecode.
---@param name string
---@param position integer
---@param fn any
---@return function
---@return string
function map.subject(name, position, fn)
  local subject, bytecode = kernels.subject(fn)
  if subject then return subject, bytecode end
  local got = type(fn) == "function" and "a C function" or type(fn)
  return operation.refuse(name, position, "Lua function expected, got " .. got), ""
end

local function probe_wrapper(fn, ...) return report(fn(gather(0, 0, 0, ...))) end

---Returns the type that a subject gives for these sources, or "" if it gives none, and how often a thread may call it.
---@param fn function
---@param bytecode string
---@param ... any
---@return string type
---@return integer repeats
function map.result_type(fn, bytecode, ...)
  local store = kernels.store(bytecode)
  store.probe = store.probe or kernels.probe(probe_wrapper)
  return kernels.ask(store.probe, fn, ...)
end

---@param fn function
---@param bytecode string
---@param checked boolean
---@return cuda.array.Mapping
function map.mapping(fn, bytecode, checked)
  local store = kernels.store(bytecode)
  store[checked] = store[checked] or {}
  local function repeats(...)
    local type, count = map.result_type(fn, bytecode, ...)
    return type ~= "" and not type:find "x" and count or 1
  end
  return { fn = fn, checked = checked, store = store[checked], repeats = repeats }
end

---Removes the options from the end of a list of arguments.
---@param arguments table
---@param are_options fun(last: table): boolean
---@return table? options
local function take_options(arguments, are_options)
  local last = arguments[arguments.n]
  if arguments.n == 0 or not (last == nil or type(last) == "table" and are_options(last)) then return nil end
  arguments.n = arguments.n - 1
  return last
end

---@param last table
---@return boolean
local function is_no_sequence(last) return last[1] == nil end

---@param op cuda.array.Operation
---@param position integer
---@param source any
---@param out cuda.Buffer?
local function check_source(op, position, source, out)
  if type(source) == "number" or type(source) == "boolean" or type(source) == "table" then return end
  local _, width, height, depth = layout(op:buffer(position, source))
  if not out then return end
  local _, out_width, out_height, out_depth = layout(out)
  if width ~= 1 and width ~= out_width or height ~= 1 and height ~= out_height or depth ~= 1 and depth ~= out_depth then
    op:refuse(position, "its shape is %s, but the output's is %s", operation.shape(source), operation.shape(out))
  end
end

---Records that nest deeper than this are left for the launch to refuse.
local MAX_RECORD_DEPTH <const> = 16

---Returns an argument that the function may index anywhere. Each buffer in it is readable, and apart from the output.
---@param op cuda.array.Operation
---@param value any
---@param seen table<any, any> what has been returned for each buffer and record, so that aliases stay aliases
---@param depth integer
---@return any
local function whole_argument(op, value, seen, depth)
  if seen[value] ~= nil then return seen[value] end
  if layout(value) then
    seen[value] = op:readable(value)
  elseif type(value) == "table" and depth < MAX_RECORD_DEPTH then
    seen[value] = value
    local copy = {}
    for key, field in next, value do
      copy[key] = whole_argument(op, field, seen, depth + 1)
      if not rawequal(copy[key], field) and field == field then seen[value] = copy end
    end
  end
  return seen[value] or value
end

---Sets each element of `out` to `fn` of the sources' elements at the same place. An extent of 1 broadcasts.
---@param fn function
---@param out cuda.Buffer? by default a new buffer, of the type that `fn` returns
---@param ... cuda.Buffer|number|boolean|number[]|cuda.gpu.AlgorithmOptions|nil sources, then options
---@return cuda.Buffer out
function map.map(fn, out, ...)
  local subject, bytecode = map.subject("map", 1, fn)
  local sources = table.pack(...)
  local options, beside, position = take_options(sources, is_no_sequence), out, 2
  local count = sources.n
  for i = count, out and count + 1 or 1, -1 do
    if layout(sources[i]) then
      beside, position = sources[i], i + 2
    end
  end
  local op = operation.begin("map", beside, options, OPTIONS, count + 3, position)
  for i = 1, count do
    check_source(op, i + 2, sources[i], out)
  end
  if out then
    out = op:write_to(out)
  else
    local type = map.result_type(subject, bytecode, table.unpack(sources, 1, count))
    if type == "" then op:refuse(1, "the function must return a number, a boolean or up to 4 channels") end
    out = op:output(type, elementwise.common_shape(op, 3, table.unpack(sources, 1, count)))
  end
  for i = 1, count do
    if type(sources[i]) == "table" then sources[i] = whole_argument(op, sources[i], {}, 0) end
  end
  elementwise.run(
    op,
    map.mapping(subject, bytecode, kernel.is_checked(op.options)),
    out,
    table.unpack(sources, 1, count)
  )
  return op:finish()
end

local generator = elementwise.over_output(function(fn, rank, x, y, z, ...)
  if rank == 1 then return fn(x, ...) end
  if rank == 2 then return fn(x, y, ...) end
  return fn(x, y, z, ...)
end)

---@type cuda.gpu.Label
local function generator_label(i, arguments)
  if i == 1 then return "the output" end
  return "argument #" .. i + 1, arguments[1].rank + i - 1
end

---A record is an argument too. So a last table holds options only if it names a stream, or has no other key.
---@param last table
---@return boolean
local function has_only_options(last)
  local only = true
  for key, value in pairs(last) do
    if check.is(value, "stream") then return true end
    only = only and (key == "stream" or key == "unchecked")
  end
  return only
end

---Sets each element of `out` to `fn(x [, y [, z]], ...)`. The other arguments reach `fn` whole.
---@param fn function
---@param out cuda.Buffer
---@param ... cuda.Buffer|number|boolean|table|cuda.gpu.AlgorithmOptions|nil arguments, then options
---@return cuda.Buffer out
function map.generate(fn, out, ...)
  local subject, bytecode = map.subject("generate", 1, fn)
  local arguments = table.pack(...)
  local options = take_options(arguments, has_only_options)
  local op = operation.begin("generate", out, options, OPTIONS, arguments.n + 3, 2)
  local target, seen = op:write_to(out), {}
  for i = 1, arguments.n do
    local argument = arguments[i]
    if layout(argument) then op:buffer(i + 2, argument) end
    arguments[i] = whole_argument(op, argument, seen, 0)
  end
  local checked = kernel.is_checked(op.options)
  local store, key = kernels.store(bytecode), checked and "generator" or "unchecked generator"
  store[key] = store[key] or kernel.new(nil, checked, generator, generator_label)
  local size = elementwise.launch_size(out.width, out.height, out.depth)
  op:launch({ kernel = store[key], subject = subject }, size, target, table.unpack(arguments, 1, arguments.n))
  return op:finish()
end

return map
