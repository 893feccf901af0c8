-- Trains a network with one hidden layer to tell whether a point lies inside a circle, by gradient descent.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local ctx <close> = cuda.context()

local COUNT, HIDDEN, STEPS, RATE = 128, 8, 100, 2
local function normal(seed, ...) return ctx:alloc("f32", ...):fill_random { seed = seed, distribution = "normal" } end
local function sigmoid(v) return 1 / (1 + math.exp(-v)) end

local points = normal(1, 2, COUNT) -- one in each row
local inside = (points * points):sum({ axis = "x" }):lt(1.4)
local w1, b1, w2, b2 = normal(2, HIDDEN, 2), normal(3, HIDDEN), normal(4, 1, HIDDEN) / HIDDEN, 0

local loss, accuracy
for step = 0, STEPS do
  local hidden = gpu.map(gpu.tanh, nil, points:matmul(w1) + b1)
  local guess = gpu.map(sigmoid, nil, hidden:matmul(w2) + b2)
  if step % 25 == 0 then
    loss, accuracy = -gpu.map(math.log, nil, inside:where(guess, 1 - guess)):mean(), guess:gt(0.5):eq(inside):mean()
    print(("step %d: loss %.5f, accuracy %.3f"):format(step, loss, accuracy))
  end
  local d2 = (guess - inside) * (RATE / COUNT) -- the loss's gradient before each activation, times the rate
  local d1 = d2:matmul(w2, { transpose_b = true }) * (1 - hidden * hidden)
  w2, b2 = w2 - hidden:matmul(d2, { transpose_a = true }), b2 - d2:sum { axis = "y" }
  w1, b1 = w1 - points:matmul(d1, { transpose_a = true }), b1 - d1:sum { axis = "y" }
end
assert(loss < 0.2 and accuracy > 0.95, "the network has not learned")
