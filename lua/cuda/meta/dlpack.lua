---@meta

---@class cuda.DLPackOptions: cuda.Options
---@field versioned? boolean True (the default) means a DLManagedTensorVersioned, and false a DLManagedTensor.

---@class cuda.DLPackExchangeOptions: cuda.DLPackOptions
---@field stream? cuda.Stream|lightuserdata|false The other library's stream, or false for no ordering.

---@class cuda.DLPackExportOptions: cuda.DLPackExchangeOptions
---@field as_device? boolean Labels managed or pinned memory as device memory, which PyTorch needs.

---@class cuda.DLPackImportOptions: cuda.DLPackExchangeOptions
---@field channels? integer The length of a last axis that holds channels, or 1 if there is none.

---@class cuda.Buffer
local Buffer = {}

---Returns a DLPack tensor on this buffer's memory, which lasts until its deleter is called or the context closes.
---@param options? cuda.DLPackExportOptions
---@return lightuserdata
---@nodiscard
function Buffer:to_dlpack(options) end

---@class cuda.Context
local Context = {}

---Returns a buffer on a DLPack tensor's memory. The buffer calls the deleter, unless this call raises.
---@param tensor lightuserdata
---@param options? cuda.DLPackImportOptions
---@return cuda.Buffer
function Context:from_dlpack(tensor, options) end

---@class cuda.core
local core = {}

---Calls the deleter of a DLPack tensor that nobody has taken.
---@param tensor lightuserdata
---@param options? cuda.DLPackOptions
function core.delete_dlpack(tensor, options) end
