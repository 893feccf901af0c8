---@meta cuda.mpi.native

--- The C half of cuda.mpi (src/mpi). A range is `buffer, offset, size` in bytes, of a packed buffer whose work has run.
local native = {}

--- One MPI communicator.
---@class cuda.mpi.Link
local Link = {}

--- Starts to send a string of at most 64 KiB, or a range.
---@param rank integer
---@param tag integer
---@param data string|cuda.Buffer
---@param offset? integer
---@param size? integer
function Link:start_send(rank, tag, data, offset, size) end

--- Starts to receive into a range or, if none is given, a string.
---@param rank integer
---@param tag integer
---@param buffer? cuda.Buffer
---@param offset? integer
---@param size? integer
function Link:start_receive(rank, tag, buffer, offset, size) end

--- Waits until the send or the receive ends.
---@return boolean? has_received nil if neither was under way
---@return string? text if a string was received
function Link:wait() end

---@param root integer
---@param buffer cuda.Buffer
---@param offset integer
---@param size integer
function Link:broadcast(root, buffer, offset, size) end

---@param scalar string
---@param operation string
---@param buffer cuda.Buffer
---@param offset integer
---@param size integer
function Link:allreduce(scalar, operation, buffer, offset, size) end

--- Gives each rank's string. All must have one length.
---@param mine string
---@return string[]
function Link:gather(mine) end

--- Gives nothing if all ranks have this description, and otherwise each one's, padded with NULs.
---@param description string
---@return string[]?
function Link:disagreement(description) end

--- Gives the link of the ranks with this colour, or of those on this machine.
---@param colour integer?
---@param by_machine? boolean
---@return cuda.mpi.Link?
function Link:split(colour, by_machine) end

---@return integer rank
---@return integer size
function Link:place() end

--- Starts MPI unless the host has, and gives a link of all ranks.
---@param raise function which raises MPI's errors from then on
---@return cuda.mpi.Link
function native.start(raise) end

---@return string version
---@return boolean says_it_is_cuda_aware
function native.library() end

--- Whether that library is the process's libcuda.so.1.
---@param path string
---@return boolean
function native.is_libcuda(path) end

---@param buffer cuda.Buffer
---@return integer address
---@return integer span the bytes from there to the end of its last row's pitch
function native.layout(buffer) end

--- Whether a CUDA-aware MPI can do that reduction in device memory.
---@param scalar string
---@param operation string
---@return boolean
function native.takes_device_memory(scalar, operation) end

return native
