---@meta

---@class cuda.Device: cuda.Object
---@field ordinal integer
---@field name string
---@field total_memory integer
---@field pci_bus_id string
local Device = {}

---@alias cuda.DeviceLike cuda.Device|integer|string A device, an ordinal or a PCI bus id.

---@return integer major
---@return integer minor
function Device:compute_capability() end

---@param name cuda.DeviceAttribute A CU_DEVICE_ATTRIBUTE name in lower case, such as "multiprocessor_count".
---@return integer
function Device:attribute(name) end

---@class cuda.DeviceProperties
---@field max_threads_per_block integer
---@field max_threads_dim integer[] The max size of a block in x, y and z.
---@field max_grid_size integer[] The max size of a grid in x, y and z.
---@field shared_mem_per_block integer In bytes.
---@field total_constant_memory integer In bytes.
---@field simd_width integer The number of threads in a warp.
---@field mem_pitch integer The max pitch, in bytes.
---@field regs_per_block integer
---@field clock_rate integer In kHz.
---@field texture_align integer In bytes.

--- Returns the device's common limits.
---@return cuda.DeviceProperties
function Device:properties() end

---@param peer cuda.DeviceLike
---@return boolean
function Device:can_access_peer(peer) end

---@alias cuda.Schedule "auto"|"spin"|"yield"|"blocking_sync"

---@class cuda.ContextOptions: cuda.Options
---@field device? cuda.DeviceLike
---@field sched? cuda.Schedule How the host thread waits.
---@field map_host? boolean Whether pinned memory can be mapped for kernels. The default is true.
---@field lmem_resize_to_max? boolean
---@field interruptible? boolean Whether its checked Lua kernels look for `ctx:interrupt`.

---@class cuda.WaitOptions: cuda.Options
---@field timeout? number Seconds after which the call raises `timeout`. The work goes on.

---@alias cuda.Limit
---| "stack_size"
---| "printf_fifo_size"
---| "malloc_heap_size"
---| "dev_runtime_sync_depth"
---| "dev_runtime_pending_launch_count"
---| "max_l2_fetch_granularity"
---| "persisting_l2_cache_size"

--- Undoes a `ctx:push` or a `stream:use` when it is closed.
---@class cuda.Guard: cuda.Object

---@class cuda.Context: cuda.Object
---@field device cuda.Device
local Context = {}

--- Makes the context current on this thread, for other libraries that call CUDA.
---@return cuda.Guard
function Context:push() end

function Context:pop() end

--- Waits for all of its streams, runs the callbacks that are ready, and raises any failure not yet reported.
---@param options? cuda.WaitOptions
function Context:synchronize(options) end

--- Stops the interruptible kernels that are running or queued. The wait that depends on them raises.
function Context:interrupt() end

---@return integer free
---@return integer total
function Context:memory_info() end

---@param name cuda.Limit
---@param value integer
function Context:set_limit(name, value) end

---@param name cuda.Limit
---@return integer
function Context:limit(name) end

--- Lets this context's kernels use the peer's buffers.
---@param peer cuda.Context
function Context:enable_peer_access(peer) end

---@param peer cuda.Context
function Context:disable_peer_access(peer) end
