---@meta

---@alias cuda.LuaKernelArgument cuda.Buffer|cuda.Texture|number|boolean|table|nil

---A kernel written in Lua, from `require("cuda.gpu").kernel`. It belongs to no context: each launch runs in that of
---its stream, or else of its first buffer.
---@class cuda.LuaKernel: cuda.Object
local LuaKernel = {}

---Queues the kernel. The first launch with each list of argument types compiles it.
---@param options cuda.LaunchOptions
---@param ... cuda.LuaKernelArgument
function LuaKernel:launch(options, ...) end

---Checks the options once, and returns a function that launches the kernel.
---@param options cuda.LaunchOptions
---@return fun(...: cuda.LuaKernelArgument)
function LuaKernel:bind(options) end

---Returns the PTX for these arguments.
---@param ... cuda.LuaKernelArgument
---@return string
function LuaKernel:ptx(...) end

---Returns what NVIDIA's compiler gives the code for these arguments, or with none the latest launch's code.
---@param options? cuda.ResourcesOptions
---@param ... cuda.LuaKernelArgument
---@return cuda.KernelResources
function LuaKernel:resources(options, ...) end

---Returns an attribute of the code for these arguments. With no arguments, it describes the latest launch's code.
---@param name cuda.KernelAttribute
---@param ... cuda.LuaKernelArgument
---@return integer
function LuaKernel:attribute(name, ...) end

---Returns the block size that fills the device best. With no arguments, it describes the latest launch's code.
---@param shared integer? bytes of dynamic shared memory
---@param ... cuda.LuaKernelArgument
---@return integer block
---@return integer grid the smallest grid that fills the device with that block
function LuaKernel:occupancy(shared, ...) end

---Reads a function's upvalues, globals and table fields for the compiler. Each read is a numbered step. It returns its
---step number, the type of the value, and the value itself if that is a number or a boolean. For a string or a function
---it returns a placeholder, which is equal only to the placeholder of the same value.
---@class cuda.UpvalueGuard
---@field subject fun(self: cuda.UpvalueGuard): integer, string, any
---@field upvalue fun(self: cuda.UpvalueGuard, step: integer, number: integer): integer, string, any
---@field field fun(self: cuda.UpvalueGuard, step: integer, key: string|number|boolean): integer, string, any
---@field field_at fun(self: cuda.UpvalueGuard, step: integer, key_step: integer): integer, string, any
---@field global fun(self: cuda.UpvalueGuard, step: integer, name: string): integer, string, any
---@field metatable fun(self: cuda.UpvalueGuard, step: integer): integer, string, any
---@field length fun(self: cuda.UpvalueGuard, step: integer): integer, string, integer
---@field numbers fun(self: cuda.UpvalueGuard, step: integer, min: integer?): number[]?
---@field other_keys fun(self: cuda.UpvalueGuard, step: integer, length: integer): integer[]
---@field count_keys fun(self: cuda.UpvalueGuard, step: integer): integer, string, integer
---@field given fun(self: cuda.UpvalueGuard, value: table|function): integer, string, any
---@field pin fun(self: cuda.UpvalueGuard, step: integer)
---@field hide fun(self: cuda.UpvalueGuard, step: integer): integer
---@field lookup fun(self: cuda.UpvalueGuard, step: integer, choices: table): any
---@field dump fun(self: cuda.UpvalueGuard, step: integer): string?

---@class cuda.core
local core = {}

---@param fn function
---@return cuda.UpvalueGuard
function core.upvalue_guard(fn) end

---@param fn function?
---@param compile fun(fn: function, arguments: cuda.gpu.Argument[], wide: boolean,
---  interruptible: boolean, must_check: boolean): cuda.UpvalueGuard, ...
---@return cuda.LuaKernel
function core.lua_kernel(fn, compile) end

---Launches with `fn` as the kernel's function. Every such function must have the same bytecode.
---@param kernel cuda.LuaKernel
---@param fn function
---@param options cuda.LaunchOptions
---@param ... any
function core.launch_lua_kernel(kernel, fn, options, ...) end

---Returns the name that the kernel's compiler gave the variant for `fn` and these arguments. Nothing is launched.
---@param kernel cuda.LuaKernel
---@param fn function
---@param ... any
---@return string
function core.variant_name(kernel, fn, ...) end

---Describes an open buffer. It raises for a closed one, and returns nothing for any other value.
---@param value any
---@return string type
---@return integer width
---@return integer height
---@return integer depth
---@return integer rank
---@return boolean is_indexable by a kernel
---@return boolean is_packed whether it is indexable and has no padding
function core.layout(value) end

---@param buffer cuda.Buffer
---@return integer alignment that the start of every row has, up to 16
function core.row_alignment(buffer) end

---Applies an operator, if the operands are usual ones and there is a shortcut for their types.
---@param shortcuts table<integer, table>
---@param max_elements integer
---@param a any
---@param b any
---@return cuda.Buffer? result
---@return integer? key under which a shortcut for these types belongs
function core.operate(shortcuts, max_elements, a, b) end

---@param out cuda.Buffer
---@param source cuda.Buffer
---@return boolean clash whether writing an element of `out` could change an element of `source` at another position
---@return boolean overlap whether they may share a byte
function core.clashes(out, source) end

---Waits for the work on a buffer, unless all of it is in the stream that is about to read it.
---@param buffer cuda.Buffer
---@param stream cuda.Stream?
function core.await_others(buffer, stream) end

---Allocates an unpadded buffer from the pool, in the context of `stream`, or else of `beside`.
---@param beside cuda.Buffer
---@param stream cuda.Stream?
---@param type string
---@param width integer
---@param height integer?
---@param depth integer?
---@return cuda.Buffer
function core.result(beside, stream, type, width, height, depth) end

---Like `core.result`, for memory that is passed to `core.discard` once the operation's work is queued.
---@param beside cuda.Buffer
---@param stream cuda.Stream?
---@param type string
---@param width integer
---@param height integer?
---@param depth integer?
---@return cuda.Buffer
function core.scratch(beside, stream, type, width, height, depth) end

---Like `core.result`, but zeroed once, and not by each launch of the graph that is being captured.
---@param beside cuda.Buffer
---@param stream cuda.Stream?
---@param type string
---@param width integer
---@return cuda.Buffer? state none if the device has no pools
function core.graph_state(beside, stream, type, width) end

---A number that differs from one process or Lua state to the next.
---@return integer
function core.new_seed() end

---Makes the current stream wait on the device for the work in the context's other streams.
---@param ctx cuda.Context
function core.join_streams(ctx) end

---Frees scratch memory once its work has run. During a capture, the graph keeps it for its later steps.
---@param scratch cuda.Buffer
function core.discard(scratch) end

---Tells whether work queued in `stream` (by default, the current stream of the object's context) is being captured.
---@param object cuda.Buffer|cuda.Context
---@param stream cuda.Stream?
---@return boolean
function core.is_captured(object, stream) end

---Makes a cuBLAS handle.
---@param ctx cuda.Context
---@return userdata? handle
---@return string? reason why there is none
function core.start_cublas(ctx) end

---Queues a matrix product, unless cuBLAS declines it.
---@param handle userdata
---@param stream cuda.Stream?
---@param workspace cuda.Buffer
---@param out cuda.Buffer
---@param a cuda.Buffer
---@param b cuda.Buffer
---@param transpose_a boolean
---@param transpose_b boolean
---@return boolean? taken
function core.multiply(handle, stream, workspace, out, a, b, transpose_a, transpose_b) end

---Makes a cuFFT plan.
---@param ctx cuda.Context
---@param is_double boolean
---@param ... integer the batch, the stride, the distance, and the lengths from the outermost on
---@return userdata? plan
---@return integer|string workspace its bytes, or the reason why there is no plan
function core.plan_cufft(ctx, is_double, ...) end

---Queues a transform, unless cuFFT cannot use the buffers.
---@param plan userdata
---@param stream cuda.Stream?
---@param workspace cuda.Buffer
---@param out cuda.Buffer
---@param source cuda.Buffer
---@param inverse boolean?
---@return boolean? taken
function core.transform(plan, stream, workspace, out, source, inverse) end
