-- Raises the error with which any stage rejects a function. The message starts with the user's file and line.

---@class cuda.gpu.Position
---@field file string
---@field line integer

---@param where cuda.gpu.Position
---@param format string
---@param ... any
---@return any never
return function(where, format, ...)
  error(("%s:%d: cannot compile for the GPU: %s"):format(where.file, where.line, format:format(...)), 0)
end
