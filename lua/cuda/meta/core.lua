---@meta cuda.core
--- The C module. Programs use it through `cuda`; the functions that `cuda` does not pass on are private.

---@class cuda.core
---@field version string luacuda's own.
---@field Result cuda.Results Maps error names to codes, and codes to names.
---@field MemoryType cuda.MemoryTypes Maps the names of memory types to numbers, and back.
local core = {}

--- The base of every options table. The language server accepts unknown keys in a table. This
--- field gives such keys a type that no real value has, so that a misspelt option is reported as a type mismatch.
---@class cuda.Options
---@field [string] "no such option"

---@class cuda.Results
---@field [cuda.ErrorName] integer
---@field [integer] cuda.ErrorName

---@class cuda.MemoryTypes
---@field [cuda.MemoryType] integer
---@field [integer] cuda.MemoryType

---@class cuda.Object
---@field closed boolean
local Object = {}

--- Releases the object and all that it owns, once their queued work has run. A second call does nothing.
function Object:close() end

---@class cuda.Error
---@field name cuda.ErrorName
---@field code integer
---@field call string The function that failed.
---@field message string What happened, and what to do about it.
---@field log string? The compiler's or the JIT's output.
---@field fatal boolean Whether the context is lost.
---@field position string "file:line: " of the script's call.
---@field traceback string
---@operator concat(any): string

---@class cuda.Driver
---@field kind "nvidia"|"cpu"|"custom"
---@field path string? Absent in restricted mode.
---@field version integer 12040 for CUDA 12.4.

---@class cuda.Range: cuda.Object
---@field recorded boolean Whether an NVTX library was found to record it.

--- Loads the driver, once for the process.
---@param which? "auto"|"nvidia"|"cpu"|string A name, or a library's path. The default is LUACUDA_DRIVER.
---@return cuda.Driver
function core.load(which) end

--- Tells whether a real GPU is usable. It never raises, and does not choose the driver.
---@return boolean
---@return string? reason
function core.available() end

--- Tells whether a value is an error object and, if a name is given, whether it has that name.
---@param value any
---@param name? cuda.ErrorName
---@return boolean
function core.is_error(value, name) end

--- Returns the driver's own name and text for a result.
---@param code integer
---@return string name
---@return string text
function core.describe_result(code) end

--- Returns an object's kind, such as "buffer", "closed buffer" or "error", or nil if the value is not luacuda's.
---@param value any
---@return string?
function core.type(value) end

--- Returns CUDA C++ that belongs to no context, and is compiled once for each one in which it is used.
---@param text string
---@param options? cuda.CompileOptions
---@return cuda.Source
function core.source(text, options) end

--- Starts a named range for NVIDIA's profilers. It ends when it is closed.
---@param name string
---@return cuda.Range
function core.range(name) end

---@return cuda.Device[]
function core.devices() end

---@param which? integer|string An ordinal, from 0, or a PCI bus id.
---@return cuda.Device
function core.device(which) end

---@param options? cuda.ContextOptions
---@return cuda.Context
function core.context(options) end

--- Returns the context that libraries on the runtime API share. Closing it releases only this reference.
---@param device? cuda.DeviceLike
---@return cuda.Context
function core.primary_context(device) end

--- Returns the thread's current context. One that Lua did not create is borrowed, and never destroyed.
---@return cuda.Context?
function core.current_context() end

--- Copies between any two buffers of the same shape and element size. They may overlap. If either holds floats,
--- both must have the same type.
---@param dst cuda.Buffer
---@param src cuda.Buffer
---@param options? cuda.StreamOption
---@return cuda.Buffer dst
function core.copy(dst, src, options) end

---@param descriptor cuda.Memcpy2D
function core.memcpy2d(descriptor) end

--- Waits for both events, and gives the time between them.
---@param from cuda.Event
---@param to cuda.Event
---@return number milliseconds
function core.elapsed(from, to) end

--- Runs the `on_done` callbacks whose work has finished.
---@return integer count
function core.poll() end

--- Returns a file descriptor that is readable when `poll` has something to do.
---@return integer
function core.pollfd() end

--- Makes `await` call `waiter` in place of yielding. It should return once the descriptor is readable.
---@param waiter fun(fd: integer)|nil
function core.set_waiter(waiter) end

--- Collects garbage if an error of `io.open` says that descriptors have run out, and tells whether to try again.
---@param errno integer
---@return boolean
function core.reclaim_descriptors(errno) end

--- Why "libpng", "TurboJPEG" or "zlib" cannot be loaded, if it cannot.
---@param name string
---@return string?
function core.missing_codec(name) end

--- Allocates device memory whose pitch is the least multiple of `alignment` that holds a row.
---@param ctx cuda.Context
---@param alignment integer
---@param type string
---@param ... integer width, height [, depth]
---@return cuda.Buffer
function core.alloc_aligned(ctx, alignment, type, ...) end

--- Writes bytes from an offset into a buffer's elements, not counting padding.
---@param buf cuda.Buffer
---@param offset integer
---@param bytes string
function core.write_part(buf, offset, bytes) end

--- Decodes the PNG image whose signature has just been read.
---@param handle file*
---@param path string for errors to name
---@param scale boolean whether grey samples of under 8 bits are scaled to 255
---@param allocate fun(type: string, width: integer, height: integer, stored_bytes: number): cuda.Buffer
---@return cuda.Buffer
function core.decode_png(handle, path, scale, allocate) end

--- Decodes the JPEG image that is `header` and the rest of the file.
---@param buf cuda.Buffer of the upright image's shape
---@param handle file*
---@param path string for errors to name
---@param header string
---@param orientation integer as in EXIF
---@return cuda.Buffer buf
function core.decode_jpeg(buf, handle, path, header, orientation) end

--- Encodes packed pixels as a PNG file.
---@param bytes string
---@param type string
---@param width integer
---@param height integer
---@return string
function core.encode_png(bytes, type, width, height) end

--- Encodes packed pixels as a JPEG file.
---@param bytes string
---@param type string
---@param width integer
---@param height integer
---@param quality integer
---@return string
function core.encode_jpeg(bytes, type, width, height, quality) end

--- Draws packed elements as pixels of 8 bits.
---@param bytes string
---@param type string
---@param width integer
---@param height integer
---@param min? number
---@param max? number
---@param palette? string 256 colours of three bytes
---@return string pixels, integer channels
function core.render(bytes, type, width, height, min, max, palette) end

--- Starts to deflate or to inflate a raw stream.
---@param deflates boolean
---@return userdata
function core.zlib_open(deflates) end

--- Gives up to `count` bytes from the input after its first `used` bytes, or else nil and the problem.
---@param stream userdata
---@param input string
---@param used integer
---@param count integer
---@param is_last? boolean whether no input follows
---@return string output, any used, boolean ended
function core.zlib_step(stream, input, used, count, is_last) end

--- Continues a CRC-32, which starts at 0.
---@param crc integer
---@param bytes string
---@return integer
function core.crc32(crc, bytes) end

--- Writes a file so that a failure leaves the old one whole. Raises on behalf of `cuda.file.save`.
---@param path string
---@param ... string the contents, in pieces
function core.save_file(path, ...) end

--- Raises an error object that blames the script's line.
---@param name string
---@param call string
---@param message string
---@param log? string
function core.raise(name, call, message, log) end

--- Whether the host denies this state raw addresses, driver paths and files.
---@return boolean
function core.restricted() end

--- Whether the host lets this state launch only checked Lua kernels and lent ones.
---@return boolean
function core.kernels_restricted() end

--- Enters restricted mode, for good.
function core.restrict() end

--- Marks the caller's folder as luacuda's own, so that errors skip its frames and blame the script.
---@param version string that of the Lua modules, which must be that of the C module
function core.mark_library(version) end

--- Returns the position of the script's own code that called the library, such as "script.lua:12: ".
---@return string
function core.position() end

--- Gives C the function with which it loads the modules that are written in Lua.
---@param require fun(name: string): any
function core.set_require(require) end

return core
