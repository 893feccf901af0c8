-- Raises the contrast of a photograph by histogram equalisation: equalize.lua [OUTPUT.png [INPUT.jpg]].
local cuda = require "cuda"
local file = require "cuda.file"
local gpu = require "cuda.gpu"
local ctx <close> = cuda.context()

local function dim_ripples(x, y) return 80 + x // 8 + (x * x + y * y) // 100 % 20 end
local image = arg[2] and file.load(ctx, arg[2]) or gpu.generate(dim_ripples, ctx:alloc("u8", 320, 200))
assert(image.type == "u8" or image.type == "u8x3", "the input must be a grey or RGB image of 8 bits")

-- Each level is replaced by the share of the values that are no brighter. The channels share one histogram.
local values = image:cast "u8"
local totals = values:histogram(256, { min = 0, max = 256 }):cumsum()
local result = (255 * totals // totals:max()):astype("u8"):take(values)

file.save(result:cast(image.type), arg[1] or (file.available "png" and "equalized.png" or "equalized.npy"))
print(("the mean level was %.3f, and is now %.3f"):format(values:mean(), result:mean()))
assert(result:max() == 255, "the brightest level must become white")
