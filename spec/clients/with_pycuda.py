"""Compiles a kernel with nvcc through PyCUDA, and checks its results against NumPy's."""
import numpy
import pycuda.autoinit
import pycuda.driver as driver
from pycuda.compiler import SourceModule

SOURCE = """
__global__ void reverse_rows(int *out, const int *in) {
  __shared__ int row[64];
  row[threadIdx.x] = in[64 * blockIdx.x + threadIdx.x];
  __syncthreads();
  out[64 * blockIdx.x + threadIdx.x] = row[63 - threadIdx.x];
}
"""

reverse_rows = SourceModule(SOURCE).get_function("reverse_rows")
rows = numpy.arange(5 * 64, dtype=numpy.int32).reshape(5, 64)
result = driver.pagelocked_zeros_like(rows)
stream = driver.Stream()
on_device, reversed_on_device = driver.to_device(rows), driver.mem_alloc(rows.nbytes)
reverse_rows(reversed_on_device, on_device, grid=(5, 1), block=(64, 1, 1), stream=stream)
on_device.free()  # the kernel is still queued, so this must wait for it
driver.memcpy_dtoh_async(result, reversed_on_device, stream)
stream.synchronize()

print(pycuda.autoinit.device.name())
print(numpy.count_nonzero(result == rows[:, ::-1]), "right")
