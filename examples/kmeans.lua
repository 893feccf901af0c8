-- Finds three clusters of points with k-means. A point is a row, and broadcasting compares it with every centre.
local cuda = require "cuda"
local ctx <close> = cuda.context()

local K, DIMENSIONS, COUNT = 3, 2, 1500
local truth = ctx:upload("f32", { { -3, -1 }, { 1, 3 }, { 4, -2 } })
local points = ctx:alloc("f32", DIMENSIONS, K, COUNT // K):fill_random { seed = 1, distribution = "normal" } + truth
points = points:reshape(DIMENSIONS, COUNT)

local centres, labels = points:view(0, 0, DIMENSIONS, K), ctx:upload("i64", { 0, 1, 2 })
for _ = 1, 8 do
  local distances = ((points:reshape(DIMENSIONS, 1, COUNT) - centres) ^ 2):sum({ axis = "x" }):reshape(K, COUNT)
  local members = distances:argmin({ axis = "x" }):eq(labels):astype "f32" -- a 1 in each row, at the nearest centre
  centres = members:matmul(points, { transpose_a = true }) / members:sum({ axis = "y" }):transpose()
end

print("centres " .. centres:format())
assert(centres:allclose(truth, { atol = 0.2 }))
