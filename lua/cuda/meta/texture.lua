---@meta
--- Textures and surfaces, and the objects of `cuda.legacy`.

---@alias cuda.Filter "point"|"linear"
---@alias cuda.AddressMode "clamp"|"border"|"wrap"|"mirror"
---@alias cuda.ReadMode "element"|"normalized"

---@class cuda.SamplingOptions: cuda.Options
---@field filter? cuda.Filter The default is "point".
---@field address? cuda.AddressMode|cuda.AddressMode[] For all axes, or for each. The default is "clamp".
---@field normalized? boolean Whether coordinates run from 0 to 1. "wrap" and "mirror" need it.
---@field read? cuda.ReadMode "normalized" turns 8- and 16-bit integers into floats, and is their default when filtered.

---@class cuda.TextureOptions: cuda.SamplingOptions
---@field border? number|number[] What "border" gives outside, for all channels or for each. The default is 0.

--- A kernel takes it as a `cudaTextureObject_t`. It closes with its buffer.
---@class cuda.Texture: cuda.Object
---@field buffer cuda.Buffer
---@field context cuda.Context
---@field handle integer For packing into a struct. Restricted mode refuses it.
---@field filter cuda.Filter
---@field address cuda.AddressMode[] One for each axis.
---@field normalized boolean
---@field read cuda.ReadMode

--- A kernel takes it as a `cudaSurfaceObject_t`. It closes with its buffer.
---@class cuda.Surface: cuda.Object
---@field buffer cuda.Buffer
---@field context cuda.Context
---@field handle integer For packing into a struct. Restricted mode refuses it.

---@class cuda.Context
local Context = {}

--- Creates a texture on an array, or on 1D or 2D linear memory.
---@param buffer cuda.Buffer
---@param options? cuda.TextureOptions
---@return cuda.Texture
function Context:texture(buffer, options) end

--- Creates a surface on an array that was allocated with `{surface = true}`.
---@param buffer cuda.Buffer
---@return cuda.Surface
function Context:surface(buffer) end

---@class cuda.TexrefState
---@field type cuda.ElementType
---@field filter cuda.Filter
---@field address cuda.AddressMode[] One for each axis.
---@field normalized boolean
---@field read cuda.ReadMode

---@class cuda.Texref: cuda.Object
---@field context cuda.Context
local Texref = {}

--- Replaces the whole binding: an option that is left out gets its default.
---@param buffer cuda.Buffer
---@param options? cuda.SamplingOptions
---@return integer offset Elements that the kernel must add to its indices; 0 unless the buffer is an unaligned 1D view.
function Texref:bind(buffer, options) end

function Texref:unbind() end

--- Returns its type and options as the driver has them, or nil while it is unbound.
---@return cuda.TexrefState?
function Texref:state() end

--- Returns the address that it is bound to, or nil if that is not linear memory. Restricted mode refuses this.
---@return integer?
function Texref:address() end

--- Returns the array that it is bound to, if any.
---@return cuda.Buffer?
function Texref:array() end

--- Adds one to a context's usage count, until it is closed.
---@class cuda.Attachment: cuda.Object
---@field context cuda.Context

---@class cuda.core
---@field legacy cuda.legacy
