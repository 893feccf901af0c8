-- PyCUDA, numba-cuda and cuda.core, unmodified, under `luacuda run`. The programs are the Python files in this folder.
local client = require "spec.clients.client"
local process = require "spec.support.process"

local function output(name, module, ...) return process.succeeded(client.run(module, "spec/clients/" .. name, ...)) end

describe("the CPU driver runs a program that uses", function()
  it("PyCUDA", function() assert.equal("luacuda CPU device\n320 right\n", output("with_pycuda.py", "pycuda")) end)

  it(
    "numba-cuda",
    function() assert.equal("luacuda CPU device\n16 right\n", output("with_numba.py", "numba_cuda", "--strict")) end
  )

  it("cuda.core", function()
    local expected = "luacuda CPU device\n100 right from ptx\n100 right from cubin\n"
    assert.equal(expected, output("with_cuda_core.py", "cuda.core", "--strict"))
  end)
end)
