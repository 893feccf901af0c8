-- What the specs of the algorithms share.
local cuda = require "cuda"
local numpy = require "spec.cuda.array.numpy"
local samples = require "spec.cuda.array.samples"

local fixture = {}

--- Call this inside `describe`, with busted's hooks. The result's `ctx` is open during each spec.
function fixture.install(setup, before_each, teardown)
  local shared = {}
  setup(function() shared.ctx = cuda.context() end)
  before_each(function() math.randomseed(16) end)
  teardown(function()
    shared.ctx:close()
    numpy.stop()
  end)
  return shared
end

--- Like samples.number, but floats are often NaN, an infinity or either zero.
function fixture.awkward(type)
  if type:find "^[ui]" or math.random(6) > 1 then return samples.number(type) end
  return samples.pick { 0 / 0, -(0 / 0), math.huge, -math.huge, 0.0, -0.0 }
end

--- A small whole number. Sums and products of these are exact, whatever their order.
function fixture.small(type) return math.random(type:find "^u" and 0 or -3, 3) end

--- The number that NumPy gives to one of a buffer's axes.
function fixture.axis(buffer, name) return buffer.rank - ("xyz"):find(name) end

return fixture
