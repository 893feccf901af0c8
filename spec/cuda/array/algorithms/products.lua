-- The cases of matmul and fft, which must hold for our own kernels and for NVIDIA's libraries alike.
local fixture = require "spec.cuda.array.algorithms.fixture"
local numpy = require "spec.cuda.array.numpy"
local samples = require "spec.cuda.array.samples"

local products = {}

local function operand(ctx, type, width, height, depth, is_transposed)
  return samples.buffer(
    ctx,
    type,
    is_transposed and { height, width, depth } or { width, height, depth },
    fixture.small
  )
end

local function check_product(ctx, type, rows, columns, terms, transpose_a, transpose_b, a_depth, b_depth)
  local a = operand(ctx, type, terms, rows, a_depth, transpose_a)
  local b = operand(ctx, type, columns, terms, b_depth, transpose_b)
  local out =
    samples.memory(ctx, type, { columns, rows, (a_depth or b_depth) and math.max(a_depth or 1, b_depth or 1) })
  local expression = (transpose_a and "a.mT" or "a") .. " @ " .. (transpose_b and "b.mT" or "b")
  numpy.check(a:matmul(b, { transpose_a = transpose_a, transpose_b = transpose_b, out = out }), { expression, a, b })
end

products["matmul is NumPy's, with either operand transposed"] = function(ctx)
  for case = 0, 3 do
    for _, sizes in ipairs { { 65, 9, 33 }, { 8, 70, 16 }, { 40, 1, 150 }, { 2, 37, 300 }, { 1, 1, 1 } } do
      check_product(ctx, "f32", sizes[1], sizes[2], sizes[3], case & 1 == 1, case & 2 == 2)
    end
  end
end

products["matmul takes each float type, and two different ones"] = function(ctx)
  for _, type in ipairs { "f16", "bf16", "f64" } do
    check_product(ctx, type, math.random(8, 70), math.random(8, 70), math.random(20))
  end
  local a, b = samples.buffer(ctx, "f16", { 30, 9 }), samples.buffer(ctx, "f64", { 10, 30 })
  numpy.check(a:matmul(b), { "a @ b", a, b, atol = 1e-10 })
end

products["matmul takes vectors and volumes as NumPy does"] = function(ctx)
  local vector, matrix = operand(ctx, "f32", 12), operand(ctx, "f32", 12, 12)
  local volume = operand(ctx, "f32", 12, 12, 3)
  for _, pair in ipairs { { matrix, vector }, { vector, matrix }, { volume, vector }, { vector, volume } } do
    numpy.check(pair[1]:matmul(pair[2]), { "a @ b", pair[1], pair[2] })
  end
  numpy.check(vector:matmul(vector), { "[a @ a]", vector })
  check_product(ctx, "f32", 9, 10, 5, false, true, 3, 3)
  check_product(ctx, "f32", 9, 10, 5, false, false, nil, 2)
  check_product(ctx, "f32", 3, 2, 5, true, false, 4, 1)
end

products["matmul may overwrite an operand, and keeps a NaN to its row"] = function(ctx)
  local a = ctx:alloc("f32", 17, 17):fill(1)
  a:view(16, 16, 1, 1):fill(0 / 0)
  local b, before = operand(ctx, "f32", 17, 17), a:clone()
  numpy.check(a:matmul(b, { out = a }), { "a @ b", before, b })
end

-- The tolerance is a few roundings of the largest result.
local function check_transform(buffer, axis, inverse)
  local input = buffer.channels == 2 and "a[..., 0] + 1j * a[..., 1].astype(float)" or "a.astype(float)"
  local axes = axis and ("[%d]"):format(fixture.axis(buffer, axis)) or "None"
  local exact = ("np.fft.%sfftn(%s, axes=%s)"):format(inverse and "i" or "", input, axes)
  local is_single = buffer.type:find "^f32" or buffer.element_size // buffer.channels <= 2
  local largest, bytes = numpy.eval(("abs(%s).max()"):format(exact), buffer).values[1], buffer:read()
  local case = { exact .. (is_single and ".astype(np.complex64)" or ""), buffer }
  case.atol = largest * (is_single and 2e-6 or 4e-15)
  numpy.check(buffer:fft { axis = axis, inverse = inverse }, case)
  assert(bytes == buffer:read(), "the input has changed")
end

products["fft is NumPy's for any length"] = function(ctx)
  for _, length in ipairs { 1, 2, 3, 4, 8, 13, 17, 34, 60, 77, 101, 512, 1021 } do
    check_transform(samples.buffer(ctx, "f32x2", { length }), nil, math.random(2) == 1)
    check_transform(samples.buffer(ctx, "f64x2", { length }), nil, math.random(2) == 1)
  end
end

products["fft goes over every axis, or over one"] = function(ctx)
  for _, extents in ipairs { { 6, 19 }, { 4, 1, 5 }, { 3, 17, 8 }, { 9, 4, 2 } } do
    for _, axis in ipairs { false, table.unpack({ "x", "y", "z" }, 1, #extents) } do
      check_transform(samples.buffer(ctx, "f32x2", extents), axis or nil, math.random(2) == 1)
    end
  end
end

products["fft takes real numbers of any type, and may overwrite its input"] = function(ctx)
  for _, type in ipairs { "f32", "f64", "f16", "u8", "u64", "i16x2" } do
    check_transform(samples.buffer(ctx, type, samples.extents(nil, 100)))
  end
  local buffer = ctx:alloc("f32x2", 8, 6):fill_random { seed = 1 }
  local wanted = buffer:fft():read()
  assert(wanted == buffer:fft({ out = buffer }):read(), "the result differs in place")
end

return products
