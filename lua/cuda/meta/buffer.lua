---@meta

---@alias cuda.MemoryType "host"|"device"|"array"|"unified"

---@class cuda.Buffer: cuda.Object
---@field type cuda.ElementType
---@field channels 1|2|3|4
---@field element_size integer In bytes.
---@field width integer In elements.
---@field height integer
---@field depth integer
---@field rank 1|2|3
---@field pitch integer Bytes from one row to the next.
---@field size integer Bytes, without padding.
---@field address integer Nil for a CUDA array.
---@field memory_type cuda.MemoryType
---@field context cuda.Context
local Buffer = {}

--- Returns a buffer on a part of the same memory.
---@param x integer
---@param y integer
---@param width integer
---@param height integer
---@return cuda.Buffer
---@overload fun(self: cuda.Buffer, x: integer, width: integer): cuda.Buffer
---@overload fun(self: cuda.Buffer, x: integer, y: integer, z: integer, w: integer, h: integer, d: integer): cuda.Buffer
function Buffer:view(x, y, width, height) end

--- Returns a view with one dimension fewer: a volume's plane, or an image's row.
---@param index integer
---@return cuda.Buffer
function Buffer:slice(index) end

--- Returns a view of the same elements in another shape. The buffer must have no padding.
---@param width integer
---@param height? integer
---@param depth? integer
---@return cuda.Buffer
function Buffer:reshape(width, height, depth) end

--- Returns a new buffer of the same shape, in the same kind of memory. Its elements are not set.
---@param type? cuda.ElementType
---@param options? cuda.StreamOption
---@return cuda.Buffer
---@overload fun(self: cuda.Buffer, options: cuda.StreamOption): cuda.Buffer
function Buffer:like(type, options) end

--- Returns a copy without padding, in the same kind of memory.
---@param options? cuda.StreamOption
---@return cuda.Buffer
function Buffer:clone(options) end

--- Returns the same bytes as another type.
---@param type cuda.ElementType
---@return cuda.Buffer
function Buffer:cast(type) end

--- Returns the same bytes as one row, padding included.
---@return cuda.Buffer
function Buffer:flat() end

--- Uploads a string, or a flat sequence of numbers, of exactly the buffer's size.
---@param data string|number[]
---@param options? cuda.WriteOptions
---@return cuda.Buffer self
function Buffer:write(data, options) end

--- Waits for all the work that is queued on the buffer, in any stream, and raises its failure.
---@return cuda.Buffer self
function Buffer:synchronize() end

--- Downloads the buffer as a string, without padding.
---@return string
function Buffer:read() end

--- Downloads the buffer as a flat sequence of numbers.
---@return number[]
function Buffer:totable() end

--- Reads one element, and returns a number for each channel.
---@param x integer
---@param y? integer
---@param z? integer
---@return number ...
function Buffer:get(x, y, z) end

--- Sets one element. The value comes after the coordinates.
---@param x integer
---@param ... number|number[]
---@return cuda.Buffer self
function Buffer:set(x, ...) end

--- Sets every element, and leaves the padding alone. One number stands for all channels.
---@param value number|number[]
---@param options? cuda.StreamOption
---@return cuda.Buffer self
function Buffer:fill(value, options) end

--- Returns what the driver reports of a CUDA array.
---@return cuda.ArrayDescriptor
function Buffer:array_descriptor() end

--- Returns the 64 bytes with which another process can open this memory.
---@return string
function Buffer:ipc_handle() end

---@class cuda.ArrayDescriptor
---@field format string
---@field channels integer
---@field width integer
---@field height integer
---@field depth integer
---@field surface boolean

---@class cuda.WriteOptions: cuda.StreamOption
---@field pitch? integer The bytes from one row of the string to the next.

---@class cuda.ArrayOptions: cuda.Options
---@field surface? boolean Whether `ctx:surface` may be used on the array.

---@class cuda.PitchOption: cuda.Options
---@field pitch? integer The bytes from one row to the next. By default the rows have no padding.

---@class cuda.Memcpy2D: cuda.Options
---@field dst cuda.Buffer
---@field src cuda.Buffer|string
---@field width_in_bytes integer
---@field height integer
---@field dst_x_in_bytes? integer
---@field dst_y? integer
---@field dst_pitch? integer
---@field src_x_in_bytes? integer
---@field src_y? integer
---@field src_pitch? integer
---@field stream? cuda.Stream

---@class cuda.HostOptions: cuda.Options
---@field mapped? boolean Whether kernels can reach it. The default is true.
---@field portable? boolean Whether the kernels of every context can.
---@field write_combined? boolean Makes the memory faster to upload from, and very slow for the host to read.

---@class cuda.WrapOptions: cuda.PitchOption
---@field owner? any A value that the buffer keeps alive.

---@class cuda.Context
local Context = {}

--- Allocates device memory without padding. The height, the depth and then the options may follow. With a named or a
--- current stream, the memory comes from the stream-ordered pool.
---@param type cuda.ElementType
---@param width integer
---@param ... integer|cuda.StreamOption
---@return cuda.Buffer
function Context:alloc(type, width, ...) end

--- Makes a buffer from a sequence, or from nested ones. For a type with channels, the innermost are the elements.
---@param type cuda.ElementType
---@param data table
---@param options? cuda.StreamOption
---@return cuda.Buffer
function Context:upload(type, data, options) end

--- Allocates device memory whose rows are padded for alignment.
---@param type cuda.ElementType
---@param width integer
---@param height integer
---@param depth? integer
---@return cuda.Buffer
function Context:alloc_pitch(type, width, height, depth) end

--- Allocates pinned host memory. The height, the depth and then the options may follow.
---@param type cuda.ElementType
---@param width integer
---@param ... integer|cuda.HostOptions
---@return cuda.Buffer
function Context:alloc_host(type, width, ...) end

--- Allocates managed memory.
---@param type cuda.ElementType
---@param width integer
---@param height? integer
---@param depth? integer
---@return cuda.Buffer
function Context:alloc_managed(type, width, height, depth) end

--- Allocates a CUDA array, for textures and surfaces. The height, the depth and then the options may follow.
---@param type cuda.ElementType
---@param width integer
---@param ... integer|cuda.ArrayOptions
---@return cuda.Buffer
function Context:alloc_array(type, width, ...) end

--- Makes a buffer on memory that someone else owns. The height, the depth and then the options may follow.
---@param address integer|lightuserdata
---@param type cuda.ElementType
---@param width integer
---@param ... integer|cuda.WrapOptions
---@return cuda.Buffer
function Context:wrap(address, type, width, ...) end

--- Opens another process's memory. The height, the depth and then the options may follow.
---@param handle string
---@param type cuda.ElementType
---@param width integer
---@param ... integer|cuda.PitchOption
---@return cuda.Buffer
function Context:open_ipc_buffer(handle, type, width, ...) end
