-- The specs of cuda.mpi, which `make test-mpi` runs for each MPI.
local annotated = require "spec.docs.api.annotated"
local build = require "spec.support.build"
local documented = require "spec.docs.api.documented"
local launcher = require "spec.mpi.launcher"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

-- The example's plate after its steps, in doubles.
local function heat_in_lua(steps)
  local width, height, plate = 96, 67, {}
  for i = 0, width * height - 1 do
    plate[i] = math.exp(((i % width - width // 3) ^ 2 + (i // width - height // 2) ^ 2) / -200)
  end
  for _ = 1, steps do
    local after = {}
    for i = 0, width * height - 1 do
      local x, here = i % width, plate[i]
      local sides = (x > 0 and plate[i - 1] or here) + (x < width - 1 and plate[i + 1] or here)
      after[i] = here + 0.2 * (sides + (plate[i - width] or here) + (plate[i + width] or here) - 4 * here)
    end
    plate = after
  end
  return plate
end

for _, name in ipairs(launcher.names()) do
  describe("cuda.mpi on " .. name, function()
    local mpi
    setup(function() mpi = launcher.install(name) end)
    teardown(function() mpi:remove() end)

    it("makes every call rightly on three ranks, and refuses mistakes", function()
      local output = process.succeeded(mpi:script(3, "spec/mpi/programs/calls.lua"))
      assert.matches(("^%s[%%a ]*\t%s\n"):format(mpi.name, mpi.is_aware or false), output)
      assert.matches("\ncollective calls that disagree\n$", output)
    end)

    it(
      "is a world of one with no launcher",
      function()
        assert.matches("\nmistakes of one rank\n$", process.succeeded(mpi:script(nil, "spec/mpi/programs/calls.lua")))
      end
    )

    it("solves the heat equation bit for bit as one process does, on 1 to 4 ranks", function()
      local plates = {}
      for ranks = 1, 4 do
        process.succeeded(mpi:script(ranks, "examples/mpi/heat.lua", "plate.npy", "20"))
        plates[ranks] = mpi:read("plate.npy")
        assert.is_true(plates[ranks] == plates[1])
      end
      local data = plates[1]:sub(-4 * 96 * 67)
      for i, want in pairs(heat_in_lua(20)) do
        assert.near(want, string.unpack("<f", data, 4 * i + 1), 1e-5)
      end
    end)

    it("estimates pi alike on one rank and on three", function()
      local gpu, hits = require "cuda.gpu", 0
      for i = 0, 19999 do
        local x, y = gpu.random(2026, i, 1), gpu.random(2026, i, 2)
        if x * x + y * y < 1 then hits = hits + 1 end
      end
      for _, ranks in ipairs { 1, 3 } do
        local output = process.succeeded(mpi:script(ranks, "examples/mpi/monte_carlo.lua", "20000"))
        assert.matches(("(%d hits of 20000)"):format(hits), output, 1, true)
      end
    end)

    it("ends the whole job when a rank dies of an error", function()
      local result = mpi:script(3, "spec/mpi/programs/ending.lua", "error")
      assert.is_not.equal(0, result.status)
      assert.matches("rank 1 gives up", result.stderr)
    end)

    it("fails a collective call that an ended rank will never make", function()
      local result = mpi:script(3, "spec/mpi/programs/ending.lua", "return")
      assert.is_not.equal(0, result.status)
      assert.matches("called barrier, but rank 1 has ended", result.stderr)
    end)

    it("leaves MPI to a host that has started it", function()
      local output = process.succeeded(mpi:run(2, { mpi:compile("spec/mpi/programs/host.c") }))
      assert.equal("finalized 0, handler kept 1\n", output)
    end)

    it("has the names that the reference and the annotations have", function()
      local script = [[local world = require("cuda.mpi").world()
        for _, names in ipairs { world, getmetatable(world).__index } do for key in pairs(names) do print(key) end end]]
      local loaded, listed, known = {}, {}, {}
      for key in process.succeeded(mpi:run(nil, { build.lua, "-e", script })):gmatch("[^\n]+") do
        loaded[key] = true
      end
      for entry in pairs(documented.sections(scratch.read("docs/reference.md"))["cuda.mpi"]) do
        local key = entry:match("^world%.([%w_]+)$")
        if key then listed[key] = true end
      end
      for key in pairs(annotated.members("cuda.mpi.World")) do
        known[key] = true
      end
      assert.same(loaded, listed)
      assert.same(loaded, known)
    end)

    if name == "mpich" or name == "openmpi" then
      it("refuses the launcher of another MPI", function()
        local result = mpi:run(2, { build.lua, "-e", 'print("size", require("cuda.mpi").world().size)' }, mpi.other)
        assert.is_not.equal(0, result.status)
        assert.equal(0, count(result.stdout, "size"))
        assert.matches("the launcher started 2 processes", result.stderr)
      end)
    end

    if os.getenv("HUGE") == "1" then
      it("sends more than 2 GiB with at most 64 MiB of staging", function()
        local size, growth = process.succeeded(mpi:script(2, "spec/mpi/programs/huge.lua")):match("(%d+)\t(%d+)")
        assert.is_true(tonumber(size) > 1 << 31)
        assert.is_true(tonumber(growth) <= 64 << 20)
      end)
    end
  end)
end
