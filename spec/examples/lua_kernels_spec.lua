local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local file = require "cuda.file"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- In this process, so that ptxas gets to see the examples' kernels.
local function run(path, ...)
  local lines = {}
  local environment = setmetatable(
    { arg = { ... }, print = function(line) lines[#lines + 1] = line end },
    { __index = _G }
  )
  assert(loadfile(path, "t", environment))()
  return table.concat(lines, "\n")
end

describe("the examples with kernels in Lua", function()
  it("draw the Mandelbrot set, black inside and coloured outside", function()
    local ctx <close> = cuda.context()
    local path = scratch.path("set.ppm")
    assert.matches("the pixels checked are right", run("examples/mandelbrot.lua", path, "160"))
    local image = file.load(ctx, path)
    assert.same({ 160, 120 }, { image.width, image.height })
    assert.same({ 0, 0, 0 }, { image:get(110, 60) }) -- the origin
    assert.same({ 3, 18, 98 }, { image:get(0, 0) }) -- which escapes after one step
  end)

  it("spread heat as theory says", function()
    local ctx <close> = cuda.context()
    local path = scratch.path("plate.pgm")
    assert.matches("40 +25%.00%d +25%.000", run("examples/heat.lua", path, "40"))
    local image = file.load(ctx, path)
    assert.same({ 255, 0 }, { image:get(image.width // 2, image.height // 2), (image:get(0, 0)) })
  end)

  it("write PPM where there is no libpng", function()
    local dir = scratch.dir()
    for _, name in ipairs { "heat", "mandelbrot" } do
      local script = 'arg = { nil, "8" }; dofile((...))'
      local path = ("%s/examples/%s.lua"):format(require("spec.support.build").root, name)
      process.lua_output(script, { args = { path }, cwd = dir, env = { LUACUDA_PNG = "none" } })
    end
    assert.same({ "heat.ppm", "mandelbrot.ppm" }, scratch.list(dir))
  end)

  it("trace paths exactly as the interpreter does", function()
    local ctx <close> = cuda.context()
    local path = scratch.path("spheres.ppm")
    assert.matches("equal the interpreter's", run("examples/path_tracer.lua", path, "24", "2")) -- every pixel
    local image = file.load(ctx, path)
    local left, right = { image:get(5, 9) }, { image:get(18, 9) }
    assert.is_true(left[1] > left[3] and right[3] > right[1]) -- a red sphere and a blue one
  end)

  it(
    "move bodies as the interpreter does, with a last tile that is not full",
    function() assert.matches("all 70 bodies are within", run("examples/nbody.lua", "70", "3")) end
  )

  it("run where there is no NVRTC", function()
    local options = { env = { LUACUDA_NVRTC = scratch.path("missing.so") }, args = { scratch.path("out.npy"), "8" } }
    assert.matches("are right", process.succeeded(process.script("examples/mandelbrot.lua", options)))
    assert.matches("agrees with theory", process.succeeded(process.script("examples/heat.lua", options)))
  end)

  it("become PTX that ptxas accepts", device.assemble)
end)
