-- What the compiler needs to know of each table that gpu.constant has made, keyed by the proxy that a program holds.

---@class cuda.gpu.Frozen
---@field data table the copy, whose nested tables are proxies too
---@field metatable table? that of the original

---@type table<table, cuda.gpu.Frozen>
return setmetatable({}, { __mode = "k" })
