---@meta
-- Modules and kernels.

---@class cuda.CompileOptions: cuda.Options
---@field name? string the file name in messages; quoted includes are also looked for in its folder
---@field defines? table<string|integer, string|number|boolean> macros by name, or a sequence of "NAME=value"
---@field include_dirs? string[]
---@field headers? table<string, string> the text of headers, by the name that includes them
---@field options? string[] NVRTC's own, one to a string
---@field kernels? string[] template instances to compile now, such as "scale<float>"
---@field checked? boolean Makes luacuda::pitched<T> check its indices.

---@class cuda.Context
local Context = {}

---Loads PTX, a cubin or a fatbin.
---@param bytes string
---@return cuda.Module
function Context:load_module(bytes) end

---Loads a file of PTX, a cubin or a fatbin.
---@param path string
---@return cuda.Module
function Context:load_module_file(path) end

---Links PTX, cubins and fatbins into one module.
---@param images string[]
---@return cuda.Module
function Context:link(images) end

---Compiles CUDA C++ with NVRTC, or takes the result from the cache on disk, and loads it.
---@param source string
---@param options? cuda.CompileOptions
---@return cuda.Module
function Context:compile(source, options) end

---Compiles CUDA C++ to PTX without loading it, to link it or to ship it.
---@param source string
---@param options? cuda.CompileOptions
---@return string ptx
---@return string log the compiler's warnings
function Context:compile_ptx(source, options) end

---@class cuda.Module: cuda.Object
---@field context cuda.Context
---@field log string the compiler's warnings
local Module = {}

---Finds a kernel by its name in the source: "saxpy", "ns::blur" or "scale<float>".
---@param name string
---@param signature? string such as "i32, f32, f32*, f32*", for parameter types that the module lacks
---@return cuda.Kernel
function Module:kernel(name, signature) end

---Returns a __device__ or __constant__ variable, as a buffer.
---@param name string
---@param type? cuda.ElementType The default is "u8".
---@return cuda.Buffer
function Module:global(name, type) end

---@alias cuda.Dimension integer|integer[]

---@class cuda.LaunchOptions: cuda.Options
---@field threads? cuda.Dimension The total number of threads, which is rounded up to whole blocks.
---@field grid? cuda.Dimension The number of blocks in the grid.
---@field block? cuda.Dimension The number of threads in a block. With `threads` alone, luacuda chooses it.
---@field shared? integer bytes of dynamic shared memory
---@field cooperative? boolean Runs all blocks at once, so that they can wait for one another.
---@field stream? cuda.Stream

---@alias cuda.KernelAttribute
---| "max_threads_per_block"
---| "shared_size_bytes"
---| "const_size_bytes"
---| "local_size_bytes"
---| "num_regs"
---| "ptx_version"
---| "binary_version"
---| "cache_mode_ca"
---| "max_dynamic_shared_size_bytes"
---| "preferred_shared_memory_carveout"

---@class cuda.Kernel: cuda.Object
---@field name string
---@field signature string what its arguments are checked against
---@field context cuda.Context
local Kernel = {}

---Checks the options and the arguments, and queues the kernel.
---@param options cuda.LaunchOptions
---@param ... any
function Kernel:launch(options, ...) end

---Checks the options once, and returns a function that checks its arguments and queues the kernel.
---@param options cuda.LaunchOptions
---@return fun(...: any)
function Kernel:bind(options) end

---@param name cuda.KernelAttribute
---@return integer
function Kernel:attribute(name) end

---Returns the block size that fills the device best, and the smallest grid that then fills it.
---@param shared? integer bytes of dynamic shared memory
---@return integer block
---@return integer grid
function Kernel:occupancy(shared) end

---Returns the PTX of the kernel's module.
---@return string
function Kernel:ptx() end

---@class cuda.ResourcesOptions: cuda.Options
---@field arch? string such as "sm_90". The default is that of the kernel's device.

---@class cuda.KernelResources
---@field registers integer of each thread
---@field spills integer the bytes that its code stores to local memory for lack of registers
---@field shared_bytes integer of static shared memory in each block
---@field local_bytes integer of each thread, which includes the room for spills

---Returns what NVIDIA's compiler gives the kernel on an architecture. It needs NVRTC, and no GPU.
---@param options? cuda.ResourcesOptions
---@return cuda.KernelResources
function Kernel:resources(options) end

---CUDA C++ that belongs to no context, from `cuda.source`.
---@class cuda.Source: cuda.Object
local Source = {}

---Returns a kernel for any context. The name is looked up when the kernel is first used in one.
---@param name string
---@param signature? string
---@return cuda.SourceKernel
function Source:kernel(name, signature) end

---Returns the source's module in a context, and compiles it on first use.
---@param ctx cuda.Context
---@return cuda.Module
function Source:module(ctx) end

---Each launch runs in the context of its stream, or else of its first buffer. The other methods use the context of the
---first buffer among their further arguments, or else the one used last.
---@class cuda.SourceKernel: cuda.Object
---@field name string
local SourceKernel = {}

---Queues the kernel. The first launch in a context compiles the source.
---@param options cuda.LaunchOptions
---@param ... any
function SourceKernel:launch(options, ...) end

---Checks the options once, and returns a function that launches the kernel.
---@param options cuda.LaunchOptions
---@return fun(...: any)
function SourceKernel:bind(options) end

---@param name cuda.KernelAttribute
---@param ... any
---@return integer
function SourceKernel:attribute(name, ...) end

---Returns the block size that fills the device best, and the smallest grid that then fills it.
---@param shared? integer bytes of dynamic shared memory
---@param ... any
---@return integer block
---@return integer grid
function SourceKernel:occupancy(shared, ...) end

---Returns the PTX. With no context, it is for the oldest architecture that NVRTC knows.
---@param ... any
---@return string
function SourceKernel:ptx(...) end

---Returns what NVIDIA's compiler gives the kernel on an architecture. With an `arch`, it needs no context.
---@param options? cuda.ResourcesOptions
---@param ... any
---@return cuda.KernelResources
function SourceKernel:resources(options, ...) end
