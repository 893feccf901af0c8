"""Compiles a kernel with numba-cuda, and checks its results against NumPy's."""
import numpy
from numba import cuda


@cuda.jit
def histogram(counts, values):
    i = cuda.grid(1)
    if i < values.size:
        cuda.atomic.add(counts, values[i], 1)


values = numpy.random.default_rng(1).integers(0, 16, 1000)
counts = numpy.zeros(16, dtype=numpy.int32)
stream = cuda.stream()
with cuda.pinned(counts):
    on_device = cuda.to_device(counts, stream)
    histogram[4, 256, stream](on_device, cuda.to_device(values, stream))
    on_device.copy_to_host(counts, stream)
    stream.synchronize()

print(cuda.get_current_device().name)
print(numpy.count_nonzero(counts == numpy.bincount(values)), "right")
