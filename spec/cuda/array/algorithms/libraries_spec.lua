local build = require "spec.support.build"
local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

describe("with cuBLAS and cuFFT,", function()
  local doubles

  local function environment(extra)
    needs.cpu_driver "the doubles are linked to it"
    if not doubles then
      local flags = {}
      needs.header "cblas.h"
      needs.header "fftw3.h"
      for i, folder in ipairs(needs.header "cublas_v2.h") do
        flags[i] = "-isystem" .. folder
      end
      local libs = { "-L" .. build.libcuda_dir, "-l:libcuda.so.1", "-lblas", "-lfftw3", "-lfftw3f" }
      doubles = cc.library { files = { "spec/cuda/array/algorithms/doubles.c" }, flags = flags, libs = libs }
    end
    local env = { LD_LIBRARY_PATH = build.libcuda_dir, LUACUDA_CUBLAS = doubles, LUACUDA_CUFFT = doubles }
    for name, value in pairs(extra or {}) do
      env[name] = value
    end
    return env
  end

  local PRELUDE = [[
    local cuda = require "cuda"
    local ctx <close> = cuda.context()
    local function show(buffer) print(table.concat(buffer:totable(), " ")) end
    local a = ctx:upload("f32", { { 1, 2 }, { 3, 4 } })
  ]]

  local function output(source, extra) return process.lua_output(PRELUDE .. source, { env = environment(extra) }) end

  local function info(extra)
    return process.succeeded(process.script("src/cli/luacuda.lua", { args = { "info" }, env = environment(extra) }))
  end

  local function count(text, line) return select(2, text:gsub("%f[^\n\0]" .. line .. "\n", "")) end

  local BOTH = "show(a:matmul(a)) show(a:fft():channel(1))"
  local PRODUCT, TRANSFORM = "7.0 10.0 15.0 22.0\n", "10.0 -2.0 -4.0 0.0\n"

  it("matmul and fft hand a real BLAS and FFTW the arguments that give NumPy's results", function()
    needs.python()
    local text = output [[
      for _, case in pairs(require "spec.cuda.array.algorithms.products") do
        math.randomseed(16)
        case(ctx)
      end
      require("spec.cuda.array.numpy").stop()
      require("spec.support.scratch").remove_all()
    ]]
    assert.same({ 29, 2, 1, 1 }, {
      count(text, "gemm f32"),
      count(text, "gemm f64"),
      count(text, "gemm f16"),
      count(text, "gemm bf16"),
    })
    assert.is_true(count(text, "fft") >= 40)
    assert.equal(count(text, "create"), count(text, "destroy"))
  end)

  it("their work follows that of other streams, and outlives its buffers", function()
    local text = output [[
      local first, second = ctx:stream(), ctx:stream()
      local b = a:like():fill(0)
      cuda.copy(b, a, { stream = first })
      local product, transform = b:matmul(b, { stream = second }), b:fft { stream = second }
      b:fill(9, { stream = first })
      b = nil
      collectgarbage()
      show(product)
      show(transform:channel(1))
    ]]
    assert.equal("create\ngemm f32\ncreate\nfft\n" .. PRODUCT .. TRANSFORM .. "destroy\ndestroy\n", text)
  end)

  it("a graph holds their work once they have started, and keeps its plan", function()
    local text = output [[
      local b, product, transform = a:like():fill(0), a:like(), a:like "f32x2"
      local function work()
        b:matmul(b, { out = product })
        b:fft { out = transform }
      end
      local cold = ctx:capture(work)
      print "warm"
      work()
      local graph = ctx:capture(work)
      for length = 2, 41 do
        ctx:alloc("f32x2", length):fill(0):fft()
      end
      ctx:synchronize()
      collectgarbage()
      ctx:synchronize()
      print "collected"
      cuda.copy(b, a)
      for _, each in ipairs { graph, cold } do
        product:fill(0)
        transform:fill(0)
        each:launch()
        show(product)
        show(transform:channel(1))
      end
    ]]
    assert.matches("warm\ncreate\ngemm f32\ncreate\nfft\ngemm f32\nfft\n", text:sub(1, 46), 1, true)
    assert.matches("destroy\ncollected\n" .. (PRODUCT .. TRANSFORM):rep(2), text, 1, true)
  end)

  it(
    "a transform along y of many small planes does not take a call for each",
    function()
      assert.equal("2000.0\n", output 'print(ctx:alloc("f32", 2, 2, 500):fill(1):fft({ axis = "y" }):sum()[1])')
    end
  )

  it("a library that does not start is not used, and `luacuda info` says why", function()
    assert.equal(PRODUCT .. TRANSFORM, output(BOTH, { DOUBLE_CREATE = "1" }))
    local text = info { DOUBLE_CREATE = "1" }
    assert.matches("not used: it does not start on this driver: cublasCreate gave status 1", text, 1, true)
    assert.matches("cufftCreate gave status 1", text, 1, true)
    assert.not_matches("not used", info())
  end)

  it("a library that would load another driver is not used", function()
    local other = { LUACUDA_DRIVER = scratch.file("copy.so", scratch.read(build.cpu_driver)) }
    assert.equal(PRODUCT .. TRANSFORM, output(BOTH, other))
    assert.matches("not used: it would use libcuda.so.1, which is not the driver", info(other), 1, true)
  end)

  it("a failure of their work is raised", function()
    local text =
      output("print(select(2, pcall(a.matmul, a, a))) print(select(2, pcall(a.fft, a)))", { DOUBLE_RUN = "6" })
    assert.matches("cublasGemmStridedBatchedEx: unknown.*status 6.*cufftExec: unknown.*status 6", text)
  end)
end)
