-- NVIDIA's Python cuda.bindings, unmodified, with the CPU driver standing in for libcuda.so.1.
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local SAXPY = [[
.version 7.0
.target sm_75
.address_size 64
.visible .entry saxpy(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) {
  .reg .pred %outside;
  .reg .u32 %i, %n, %block, %size;
  .reg .u64 %x, %y;
  .reg .f32 %a, %xi, %yi;
  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %i, %tid.x;
  mad.lo.u32 %i, %block, %size, %i;
  ld.param.u32 %n, [n];
  setp.ge.u32 %outside, %i, %n;
  @%outside ret;
  ld.param.f32 %a, [a];
  ld.param.u64 %x, [x];
  ld.param.u64 %y, [y];
  mad.wide.u32 %x, %i, 4, %x;
  mad.wide.u32 %y, %i, 4, %y;
  ld.global.f32 %xi, [%x];
  ld.global.f32 %yi, [%y];
  fma.rn.f32 %yi, %a, %xi, %yi;
  st.global.f32 [%y], %yi;
  ret;
}
]]

local PROGRAM = [[
import ctypes, sys
import numpy
from cuda.bindings import driver as cu

def ok(answer):
    assert answer[0] == cu.CUresult.CUDA_SUCCESS, answer[0]
    return answer[1] if len(answer) > 1 else None

def upload(values):
    address = ok(cu.cuMemAlloc(values.nbytes))
    ok(cu.cuMemcpyHtoDAsync(address, values, values.nbytes, stream))
    return address

ok(cu.cuInit(0))
device = ok(cu.cuDeviceGet(0))
context = ok(cu.cuCtxCreate(None, 0, device))
stream = ok(cu.cuStreamCreate(0))
module = ok(cu.cuModuleLoadData(sys.stdin.buffer.read() + b"\0"))
saxpy = ok(cu.cuModuleGetFunction(module, b"saxpy"))

n = 1000
x = numpy.arange(n, dtype=numpy.float32)
y = numpy.arange(n, 0, -1, dtype=numpy.float32)
dx, dy = upload(x), upload(y)
arguments = (n, 2.5, dx, dy), (ctypes.c_uint, ctypes.c_float, None, None)
ok(cu.cuLaunchKernel(saxpy, 4, 1, 1, 256, 1, 1, 0, stream, arguments, 0))
result = numpy.empty_like(y)
ok(cu.cuMemcpyDtoH(result, dy, result.nbytes))

print(ok(cu.cuDeviceGetName(64, device)).split(b"\0")[0].decode())
print(numpy.count_nonzero(result == 2.5 * x + y), "right")
print(ok(cu.cuGetErrorName(cu.cuMemFree(int(dx) + 4)[0])).decode())
ok(cu.cuCtxSynchronize())
ok(cu.cuCtxDestroy(context))
]]

describe("NVIDIA's Python bindings on the CPU driver", function()
  it("allocate, launch saxpy and read back the right values", function()
    local command = { needs.python "cuda.bindings", scratch.file("saxpy.py", PROGRAM) }
    local output = process.output(command, { env = process.foreign_env(), stdin = SAXPY })
    assert.equal("luacuda CPU device\n1000 right\nCUDA_ERROR_INVALID_VALUE\n", output)
  end)
end)
