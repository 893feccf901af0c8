"""NVIDIA's cuda.core as a contender. It has no pitched or pageable memory, so its users copy through cuda.bindings."""
from pathlib import Path

import numpy
from cuda import core
from cuda.bindings import driver as cu
from serve import A, N, SAXPY_PATH, kernel_arguments, repeated, serve


def ok(answer):
    assert answer[0] == cu.CUresult.CUDA_SUCCESS, answer[0]
    return answer[1] if len(answer) == 2 else answer[1:]


device = core.Device()
device.set_current()
stream = device.create_stream()


def synchronize():
    ok(cu.cuCtxSynchronize())  # Device.sync starts the runtime, which accepts only NVIDIA's driver


def load(path, name):
    return core.ObjectCode.from_ptx(Path(path).read_bytes()).get_kernel(name)


def upload(array):
    address = ok(cu.cuMemAlloc(array.nbytes))
    ok(cu.cuMemcpyHtoD(address, array, array.nbytes))
    return core.Buffer.from_handle(int(address), array.nbytes)


def saxpy_launcher():
    saxpy, config = load(SAXPY_PATH, "saxpy"), core.LaunchConfig(grid=1, block=256)
    x, y = (upload(numpy.zeros(256, numpy.float32)) for _ in range(2))
    n, a, launch = N, A, core.launch

    def run(count, queue=stream):
        for _ in range(count):
            launch(queue, config, saxpy, n, a, x, y)

    return run


def replay(nodes):
    launch = saxpy_launcher()
    builder = device.create_graph_builder().begin_building()
    launch(nodes, builder)
    graph = builder.end_building().complete()
    return repeated(lambda _alive=(launch, builder): graph.launch(stream))


def kernel(path, name, grid_x, grid_y, block_x, block_y, *fields):
    function, config = load(path, name), core.LaunchConfig(grid=(grid_x, grid_y), block=(block_x, block_y))
    values, (out, out_path) = kernel_arguments(fields, upload)
    synchronize()
    core.launch(stream, config, function, *values)
    stream.sync()
    result = numpy.zeros(out.size, numpy.uint8)
    ok(cu.cuMemcpyDtoH(result, int(out.handle), out.size))
    result.tofile(out_path)
    return repeated(lambda: core.launch(stream, config, function, *values))


def transfer(direction):
    def set_up(layout, width, height):
        size, host_side, device_side = width * height, "src", "dst"
        pageable = numpy.ones(size, numpy.uint8) if direction == "write" else None
        host = pageable.ctypes.data if direction == "write" else int(ok(cu.cuMemAllocHost(size)))
        if layout == "linear":
            address = ok(cu.cuMemAlloc(size))
            if direction == "download":
                return repeated(lambda: ok(cu.cuMemcpyDtoH(host, address, size)))
            return repeated(lambda _alive=pageable: ok(cu.cuMemcpyHtoD(address, host, size)))
        if direction == "download":
            host_side, device_side = device_side, host_side
        address, pitch = ok(cu.cuMemAllocPitch(width, height, 4))
        copy, kinds = cu.CUDA_MEMCPY2D(), cu.CUmemorytype
        copy.WidthInBytes, copy.Height = width, height
        for field, value in ("MemoryType", kinds.CU_MEMORYTYPE_HOST), ("Host", host), ("Pitch", width):
            setattr(copy, host_side + field, value)
        for field, value in ("MemoryType", kinds.CU_MEMORYTYPE_DEVICE), ("Device", address), ("Pitch", pitch):
            setattr(copy, device_side + field, value)
        return repeated(lambda _alive=pageable: ok(cu.cuMemcpy2D(copy)))

    return set_up


transfers = {direction: transfer(direction) for direction in ("write", "upload", "download")}
serve({"launch": saxpy_launcher, "replay": replay, "kernel": kernel, **transfers}, synchronize)
