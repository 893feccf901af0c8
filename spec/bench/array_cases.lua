-- The operations on whole buffers that are benchmarked. contenders/arrays.py has the same for NumPy and CuPy.
--
-- `target` is the least speed on a GPU as a share of CuPy's. `has_library` marks those that use cuBLAS or cuFFT
-- where it starts. `run` does the operation once, on what `inputs` gives.
local gpu = require "cuda.gpu"

local function add(a, b) return a + b end
local function formula(a, b) return a * b + math.sqrt(a) end

local cases = {
  { name = "a + b with out", target = 1, run = function(d) gpu.map(add, d.out, d.a, d.b) end },
  { name = "gpu.map", target = 1, run = function(d) gpu.map(formula, d.out, d.a, d.b) end },
  { name = "sum", target = 1, run = function(d) d.a:sum { out = d.one } end },
  { name = "max", target = 1, run = function(d) d.a:max { out = d.one } end },
  { name = "transpose", target = 1, run = function(d) d.matrix:transpose() end },
  { name = "fill_random", target = 1, run = function(d) d.out:fill_random() end },
  { name = "a * b + a / 2", target = 0.8, run = function(d) return d.a * d.b + d.a / 2 end },
  { name = "cumsum", target = 0.8, run = function(d) d.a:cumsum() end },
  { name = "histogram", target = 0.8, run = function(d) d.a:histogram(256, { min = 0, max = 1 }) end },
  { name = "select", target = 0.8, run = function(d) d.a:select(d.mask) end },
  { name = "sort", target = 0.5, run = function(d) d.a:sort() end },
  { name = "matmul", target = 0.95, has_library = true, run = function(d) d.matrix:matmul(d.square) end },
  { name = "fft", target = 0.95, has_library = true, run = function(d) d.complex:fft() end },
}

function cases.named(name)
  for _, case in ipairs(cases) do
    if case.name == name then return case end
  end
  error("there is no case named " .. name)
end

--- The inputs of width * height elements. Each is made when it is first read.
function cases.inputs(ctx, width, height)
  local function random(seed, type, ...) return ctx:alloc(type, ...):fill_random { seed = seed } end
  local makers = {
    a = function() return random(1, "f32", width * height) end,
    b = function() return random(2, "f32", width * height) end,
    complex = function() return random(3, "f32x2", width * height) end,
    square = function() return random(4, "f32", width, width) end,
    matrix = function(inputs) return inputs.a:reshape(width, height) end,
    mask = function(inputs) return inputs.a:lt(0.5) end,
    out = function() return ctx:alloc("f32", width * height) end,
    one = function() return ctx:alloc("f32", 1) end,
  }
  return setmetatable({}, {
    __index = function(inputs, name)
      inputs[name] = makers[name](inputs)
      return inputs[name]
    end,
  })
end

return cases
