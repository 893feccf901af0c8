-- Finds two tones that are buried in noise, by averaging the power spectra of many windowed segments of the signal.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local ctx <close> = cuda.context()

local RATE, LENGTH, SEGMENTS = 1000, 250, 40 -- samples a second; samples in a segment
local function tone(i, hertz) return math.sin(2 * math.pi * (hertz * i % RATE) / RATE) end
local function sample(i) return 0.5 * tone(i, 60) + 0.3 * tone(i, 220) + gpu.normal(1, i) end
local signal = gpu.generate(sample, ctx:alloc("f32", LENGTH * SEGMENTS))

local window = gpu.generate(function(i) return math.sin(math.pi * i / LENGTH) ^ 2 end, ctx:alloc("f32", LENGTH))
local spectra = (signal:reshape(LENGTH, SEGMENTS) * window):fft { axis = "x" }
local power = gpu.map(function(z) return gpu.dot(z, z) end, nil, spectra):mean { axis = "y" }
local density = power:slice(0):view(0, LENGTH // 2) * 2 / (RATE * window:dot(window)) -- for each hertz, one-sided

local low, high = density:argmax(), 25 + density:view(25, 100):argmax() -- the second is sought above 100 Hz
for _, bin in ipairs { low, high } do
  print(("a peak of %.6f at %d Hz"):format(density:get(bin), bin * RATE // LENGTH))
end
print(("the median density is %.7f"):format(density:sort():get(LENGTH // 4)))
assert(low * RATE // LENGTH == 60 and high * RATE // LENGTH == 220, "the peaks are not at the tones")
