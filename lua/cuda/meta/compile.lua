---@meta
-- The private functions of the C module that cuda.compile uses.

---In restricted mode it has no `path` or `identity`.
---@class cuda.compile.Nvrtc
---@field version integer 13000 for CUDA 13.0
---@field architectures integer[]
---@field makes_cubins boolean
---@field include_dirs string[] of the toolkit's headers
---@field path string
---@field identity string changes with the library

---An optional library. It has a `path` if it was found, and otherwise `message` and `tried`.
---@class cuda.Library
---@field name string
---@field variable? string the environment variable that can name its file
---@field path? string
---@field message? string says what needs the library, and which package has it
---@field tried? string the places that were searched, as indented lines

---@class cuda.core
---@field pitched_header string the text of luacuda/pitched.cuh
---@field checked_header string the same with checks
---@field separator string of the folders in a path
local core = {}

---Tries to load each optional library, for `luacuda info`.
---@return cuda.Library[]
function core.libraries() end

---Finds and loads NVRTC.
---@return cuda.compile.Nvrtc?
---@return string reason if there is none
function core.nvrtc() end

---The child process in which NVRTC runs. It starts when it is first used, and ends when the value is closed.
---@class cuda.compile.Session

---@return cuda.compile.Session
function core.nvrtc_session() end

---@param source string
---@param name string
---@param headers table<string, string>
---@param options string[]
---@param expressions string[] names to mangle
---@param session? cuda.compile.Session By default, the call has one of its own.
---@return cuda.compile.Build? build without `probes` and `image`
---@return cuda.compile.Failure failure if there is no build
function core.nvrtc_compile(source, name, headers, options, expressions, session) end

---@param path string
---@return string?
function core.read_file(path) end

---@param bytes string
---@return string sha256 in hexadecimal
function core.digest(bytes) end

---@param key string a digest
---@return string?
function core.cache_get(key) end

---@param key string a digest
---@param payload string
function core.cache_put(key, payload) end

---Returns nothing if there is no cache.
---@return string? folder
---@return integer entries
---@return integer bytes
---@return integer limit
function core.cache_info() end
