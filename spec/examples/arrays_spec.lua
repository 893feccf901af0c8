-- Each example that computes with whole buffers must print what its twin in NumPy prints. The twins are in twins/, and
-- compute in doubles from the same random numbers.
local build = require "spec.support.build"
local cuda = require "cuda"
local file = require "cuda.file"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local NUMBER, TOLERANCE = "%-?%d[%d.]*", 3e-4

local function wording(text) return (text:gsub(NUMBER, "N"):gsub("%s", "")) end

describe("the example", function()
  local folder

  setup(function()
    folder = scratch.dir()
    local ctx <close> = cuda.context()
    local function save(distribution, seed, type, count)
      local numbers = ctx:alloc(type, count):fill_random { seed = seed, distribution = distribution }
      file.save(numbers, ("%s/%s%d.npy"):format(folder, distribution, seed))
    end
    save("uniform", 1, "f64", 1000)
    for seed, count in ipairs { 100000, 100, 100, 100 } do
      save("normal", seed, "f32", count)
    end
  end)

  local function run_example(name, ...)
    needs.no_sanitizer "the specs of whole buffers run the same C code in less time"
    local options = { cwd = folder, args = { ... }, env = { LUACUDA_CPU_CHECK = "strict" } }
    local result = process.script(("%s/examples/%s.lua"):format(build.root, name), options)
    local output = process.succeeded(result)
    assert.equal("", result.stderr)
    return output
  end

  local function run_twin(name, ...)
    local words = { needs.python(), "-B", ("%s/spec/examples/twins/%s.py"):format(build.root, name), ... }
    return process.output(words, { cwd = folder, env = { OPENBLAS_NUM_THREADS = "1" } })
  end

  for _, name in ipairs { "option_price", "kmeans", "conjugate_gradients", "power_spectrum", "neural_network" } do
    it(name .. " agrees with NumPy", function()
      local ours, theirs = run_example(name), run_twin(name)
      assert.matches(NUMBER, theirs)
      assert.equal(wording(theirs), wording(ours))
      local next_of_ours = ours:gmatch(NUMBER)
      for wanted in theirs:gmatch(NUMBER) do
        assert.near(tonumber(wanted), tonumber(next_of_ours()), TOLERANCE * math.abs(tonumber(wanted)), ours .. theirs)
      end
    end)
  end

  local function assert_equalizes_as_numpy(...)
    local output = run_example("equalize", "ours.npy", ...)
    assert.equal(run_twin("equalize", "theirs.npy", ...), output)
    local ctx <close> = cuda.context()
    local theirs, ours = file.load(ctx, folder .. "/theirs.npy"), file.load(ctx, folder .. "/ours.npy")
    assert.same({ theirs.type, theirs.width, theirs.height }, { ours.type, ours.width, ours.height })
    assert.is_true(theirs:read() == ours:read())
  end

  it("equalize gives NumPy's pixels for its own picture", function() assert_equalizes_as_numpy() end)

  it("equalize gives NumPy's pixels for a photograph", function()
    local ctx <close> = cuda.context()
    file.save(file.load(ctx, needs.photograph()), folder .. "/photograph.npy")
    assert_equalizes_as_numpy "photograph.npy"
  end)
end)
