"""Compiles a kernel with cuda.core, both to PTX and to a cubin, and checks its results against NumPy's."""
import numpy
from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch

SOURCE = """
template <typename T> __global__ void powers(T *out, T exponent) {
  out[threadIdx.x] = 1;
  for (T i = 0; i < exponent; i++) out[threadIdx.x] *= threadIdx.x;
}
"""
NAME = "powers<int>"

device = Device()
device.set_current()
stream = device.create_stream()
print(device.name)

for target, exponent in ("ptx", 2), ("cubin", 3):
    program = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}", lineinfo=True))
    powers = program.compile(target, name_expressions=(NAME,)).get_kernel(NAME)
    on_device = device.allocate(400, stream)
    on_host = LegacyPinnedMemoryResource().allocate(400)
    launch(stream, LaunchConfig(grid=1, block=100), powers, on_device, numpy.int32(exponent))
    on_device.copy_to(on_host, stream=stream)
    on_device.close(stream)
    stream.sync()
    result = numpy.from_dlpack(on_host).view(numpy.int32)
    print(numpy.count_nonzero(result == numpy.arange(100) ** exponent), "right from", target)
