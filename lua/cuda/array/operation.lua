-- One call of a whole-buffer method: its arguments, its scratch memory, its output and its launches.
--
--   local op = operation.begin("twice", buffer, options, operation.BUFFER_OPTIONS)
--   local out = op:output(buffer.type, operation.extents(buffer))
--   op:launch(kernel, { threads = out.width }, out, op:readable(buffer))
--   return op:finish()
--
-- A buffer is *readable* if a kernel can index it, which is not so for a CUDA array. It is *packed* if it has no
-- padding either. Whatever falls short is *staged*: it is copied to or from scratch, which `finish` discards.

local check = require "cuda.check"
local core = require "cuda.core"

local layout, launch_lua_kernel = core.layout, core.launch_lua_kernel

local operation = {}

---@class cuda.array.Operation
---@field name string the public function's
---@field options table
---@field stream cuda.Stream?
---@field beside cuda.Buffer the buffer in whose context memory is allocated
---@field position integer that buffer's place among the arguments, where 0 is a method's own object
---@field options_position integer
---@field positions table<any, integer>? of the other buffers, for errors
---@field result cuda.Buffer? what `finish` returns
---@field target cuda.Buffer? what the kernels write in place of the result
---@field is_staged boolean? whether the target must be copied to the result
---@field is_shared boolean? whether the result is the user's, so that it may overlap an input
---@field [integer] cuda.Buffer its scratch
local Operation = {}
Operation.__index = Operation

---@param key string
---@param kind string
---@return cuda.check.Option
local function object_option(key, kind)
  return { key = key, expected = "a " .. kind, accepts = function(value) return check.is(value, kind) end }
end

---@param key string
---@param ... string
---@return cuda.check.Option
function operation.choice(key, ...)
  local valid = {}
  for _, name in ipairs { ... } do
    valid[name] = true
  end
  local expected = ("one of '%s'"):format(table.concat({ ... }, "', '"))
  return { key = key, expected = expected, accepts = function(value) return valid[value] or false end }
end

operation.STREAM, operation.OUT = object_option("stream", "stream"), object_option("out", "buffer")
operation.AXIS = operation.choice("axis", "x", "y", "z")
operation.BUFFER_OPTIONS = { operation.STREAM, operation.OUT }

---The number of each axis, which is also its place among a buffer's extents.
operation.AXES = { x = 1, y = 2, z = 3 }

---Raises a standard argument error at the script's line, however deep in the library the call is.
---@param name string
---@param position integer 0 for a method's own object
---@param reason string
---@return any never
function operation.refuse(name, position, reason)
  local what = position == 0 and ("calling '%s' on bad self"):format(name)
    or ("bad argument #%d to '%s'"):format(position, name)
  error(("%s%s (%s)"):format(core.position(), what, reason), 0)
end

---@param buffer cuda.Buffer
---@return integer ... one extent for each of its dimensions
function operation.extents(buffer)
  local _, width, height, depth, rank = layout(buffer)
  if rank == 1 then return width end
  if rank == 2 then return width, height end
  return width, height, depth
end

---@param buffer cuda.Buffer
---@return integer elements
function operation.count(buffer)
  local _, width, height, depth = layout(buffer)
  return width * height * depth
end

---@param buffer cuda.Buffer
---@return string shape such as "640 x 480"
function operation.shape(buffer) return table.concat({ operation.extents(buffer) }, " x ") end

---Returns a view of the same elements with another rank. The dimensions that it drops must have an extent of 1.
---@param buffer cuda.Buffer
---@param rank integer
---@return cuda.Buffer
function operation.with_rank(buffer, rank)
  local _, width, height, depth, own = layout(buffer)
  if rank == own then return buffer end
  if rank == 1 then return buffer:view(0, width) end
  return rank == 2 and buffer:view(0, 0, width, height) or buffer:view(0, 0, 0, width, height, depth)
end

---@param buffer cuda.Buffer which must be packed
---@return cuda.Buffer row all its elements
function operation.as_row(buffer) return buffer.rank == 1 and buffer or buffer:reshape(operation.count(buffer)) end

local NO_OPTIONS = {}

---Checks the main buffer and the options. By default they are a method's own object and its first argument.
---@param name string
---@param buffer any
---@param options any
---@param valid cuda.check.Option[]
---@param options_position integer?
---@param position integer?
---@return cuda.array.Operation
function operation.begin(name, buffer, options, valid, options_position, position)
  local op = setmetatable({
    name = name,
    options = options or NO_OPTIONS,
    beside = buffer,
    position = position or 0,
    options_position = options_position or 1,
  }, Operation)
  if not layout(buffer) then op:refuse(op.position, "buffer expected, got %s", check.kind(buffer)) end
  if options == nil then return op end
  local problem = check.options_problem(options, valid)
  if problem then op:refuse_option("%s", problem) end
  op.stream = options.stream
  return op
end

---@param position integer
---@param format string
---@param ... any
---@return any never
function Operation:refuse(position, format, ...) return operation.refuse(self.name, position, format:format(...)) end

---@param format string
---@param ... any
---@return any never
function Operation:refuse_option(format, ...) return self:refuse(self.options_position, format, ...) end

---Checks that a further argument is a buffer.
---@param position integer
---@param value any
---@return cuda.Buffer value
function Operation:buffer(position, value)
  if not layout(value) then self:refuse(position, "buffer expected, got %s", check.kind(value)) end
  self.positions = self.positions or {}
  self.positions[value] = position
  return value
end

---Makes an error about a view name the argument that it is a view of.
---@param view cuda.Buffer
---@param buffer cuda.Buffer
function Operation:stands_for(view, buffer)
  if self.positions then self.positions[view] = self.positions[buffer] end
end

---Returns the number of the `axis` option, after checking that the main buffer has that axis.
---@return integer? axis none if it was not given
function Operation:axis()
  local axis = operation.AXES[self.options.axis]
  if axis and axis > self.beside.rank then
    self:refuse_option(
      "the buffer's shape is %s, so it has no axis '%s'",
      operation.shape(self.beside),
      self.options.axis
    )
  end
  return axis
end

---Allocates packed memory that lasts until `finish`.
---@param type string
---@param ... integer its extents
---@return cuda.Buffer
function Operation:scratch(type, ...)
  local scratch = core.scratch(self.beside, self.stream, type, ...)
  self[#self + 1] = scratch
  return scratch
end

---@param destination cuda.Buffer
---@param source cuda.Buffer
---@return cuda.Buffer destination
function Operation:copy(destination, source) return core.copy(destination, source, { stream = self.stream }) end

---@param op cuda.array.Operation
---@param buffer cuda.Buffer
---@param is_usable any
---@param clash integer which result of `core.clashes` rules the buffer out
---@return cuda.Buffer
local function staged(op, buffer, is_usable, clash)
  if is_usable and not (op.is_shared and select(clash, core.clashes(op.target, buffer))) then return buffer end
  return op:copy(op:scratch(buffer.type, operation.extents(buffer)), buffer)
end

---Returns the buffer, or a copy if it is not readable or overlaps the output. Call `output` first.
---@param buffer cuda.Buffer
---@param in_place boolean? whether it may be the output itself, since each thread reads only what it then writes
---@return cuda.Buffer
function Operation:readable(buffer, in_place)
  return staged(self, buffer, select(6, layout(buffer)), in_place and 1 or 2)
end

---Like `readable`, but the result has no padding either.
---@param buffer cuda.Buffer
---@return cuda.Buffer
function Operation:packed(buffer) return staged(self, buffer, select(7, layout(buffer)), 2) end

---Makes one of the user's buffers the result.
---@param out cuda.Buffer
---@param is_packed boolean? whether the kernels need it to have no padding
---@return cuda.Buffer target what the kernels should write
function Operation:write_to(out, is_packed)
  local type, _, _, _, _, is_indexable, has_no_padding = layout(out)
  self.is_staged = not is_indexable or is_packed and not has_no_padding
  self.result, self.is_shared = out, not self.is_staged
  self.target = self.is_staged and self:scratch(type, operation.extents(out)) or out
  return self.target
end

---A buffer holds at most 2^56 bytes, and an element has at most 32.
local MAX_RESULT <const> = 2 ^ 51

---@param op cuda.array.Operation
---@param is_packed boolean
---@param type string
---@param ... integer
---@return cuda.Buffer
local function output(op, is_packed, type, ...)
  local out, width, height, depth = op.options.out, ...
  if not out then
    if 1.0 * width * (height or 1) * (depth or 1) > MAX_RESULT then
      op:refuse(op.position, "the result's shape would be %s, which no memory holds", table.concat({ ... }, " x "))
    end
    op.result = core.result(op.beside, op.stream, type, ...)
    op.target = op.result
    return op.target
  end
  if out.width ~= width or out.height ~= (height or 1) or out.depth ~= (depth or 1) then
    op:refuse_option(
      "the shape of out is %s, but the result's is %s",
      operation.shape(out),
      table.concat({ ... }, " x ")
    )
  elseif out.type ~= type then
    op:refuse_option("the type of out is %s, but the result's is %s", out.type, type)
  end
  op:buffer(op.options_position, out)
  return operation.with_rank(op:write_to(out, is_packed), select("#", ...))
end

---Checks the `out` option or allocates the result, and returns a readable buffer of this shape for the kernels to
---write.
---@param type string
---@param ... integer its extents
---@return cuda.Buffer
function Operation:output(type, ...) return output(self, false, type, ...) end

---Like `output`, but the buffer has no padding.
---@param type string
---@param ... integer
---@return cuda.Buffer
function Operation:packed_output(type, ...) return output(self, true, type, ...) end

---Our own functions that can fail. Their lines mean nothing to the user, so their errors name the user's call.
---@type table<function, true>
operation.can_fail = setmetatable({}, { __mode = "k" })

---Raises an error again. If the compiler refused a function of ours, the position becomes that of the user's call.
---@param subject function
---@param err any
---@return any never
function operation.raise_again(subject, err)
  local reason = operation.can_fail[subject] and type(err) == "string" and err:match "^.-:%d+: (cannot compile .*)"
  error(reason and core.position() .. reason or err, 0)
end

---@return table<string, integer> call_site as gpu/compile.lua defines it
local function call_site()
  local file, line = core.position():match "^(.*):(%d+): $"
  return { [file or "?"] = tonumber(line) or 0 }
end

---The kernel, the subject and the options come before a launch's arguments.
local LAUNCH_PARAMETERS <const> = 3

---@param op cuda.array.Operation
---@param kernel cuda.array.Kernel
---@param size cuda.LaunchOptions
---@param ... any
local function launch(op, kernel, size, ...)
  local ok, err = pcall(launch_lua_kernel, kernel.kernel, kernel.subject, size, ...)
  if ok then return end
  if type(err) ~= "table" or not rawget(err, "argument") then return operation.raise_again(kernel.subject, err) end
  local refused = err.argument > LAUNCH_PARAMETERS and select(err.argument - LAUNCH_PARAMETERS, ...)
  op:refuse(op.positions and op.positions[refused or false] or op.position, "%s", err.message)
end

---Launches in the operation's stream. If the launch refuses a buffer, the error names the user's argument.
---@param kernel cuda.array.Kernel
---@param size cuda.LaunchOptions which gets the stream
---@param ... any
function Operation:launch(kernel, size, ...)
  size.stream = self.stream
  if operation.can_fail[kernel.subject] then return launch(self, kernel, size, call_site(), ...) end
  return launch(self, kernel, size, ...)
end

---Call this before the work of a method that returns Lua values, for each buffer that it reads. Such a method cannot be
---captured, and like `buf:get` it sees the work of every stream.
---@param buffer cuda.Buffer
function Operation:will_wait_for(buffer)
  if core.is_captured(buffer, self.stream) then
    self:refuse_option "the stream is being captured, and a graph cannot wait for a result"
  end
  core.await_others(buffer, self.stream)
end

---Copies a staged result to its place, and discards the scratch.
---@return cuda.Buffer result
function Operation:finish()
  if self.is_staged then self:copy(self.result, self.target) end
  for i = #self, 1, -1 do
    core.discard(self[i])
    self[i] = nil
  end
  return self.result
end

return operation
