"""CuPy as a contender. It needs a GPU."""
import arrays
import cupy
import cupyx
import numpy
from cupy.cuda import runtime
from serve import A, N, SAXPY_PATH, kernel_arguments, repeated, serve

stream = cupy.cuda.Stream(non_blocking=True)
stream.use()


def load(path, name):
    return cupy.RawModule(path=path).get_function(name)


def launch():
    saxpy, x, y = load(SAXPY_PATH, "saxpy"), cupy.asarray(numpy.zeros(256, "f4")), cupy.asarray(numpy.zeros(256, "f4"))
    saxpy((1,), (256,), (N, A, x, y))  # so that nothing is left to load during a capture

    def run(count):
        for _ in range(count):
            saxpy((1,), (256,), (N, A, x, y))

    return run


def replay(nodes):
    run = launch()
    stream.begin_capture()
    run(nodes)
    graph = stream.end_capture()
    return repeated(lambda _alive=run: graph.launch(stream))


def kernel(path, name, grid_x, grid_y, block_x, block_y, *fields):
    function, grid, block = load(path, name), (grid_x, grid_y), (block_x, block_y)
    values, (out, out_path) = kernel_arguments(fields, cupy.asarray)
    function(grid, block, values)
    out.get().tofile(out_path)
    return repeated(lambda: function(grid, block, values))


def transfer(direction):
    def set_up(layout, width, height):
        host = (numpy.empty if direction == "write" else cupyx.empty_pinned)((height, width), numpy.uint8)
        host.fill(1)
        if layout == "linear":
            device = cupy.empty((height, width), numpy.uint8)
            return repeated((lambda: device.get(out=host)) if direction == "download" else (lambda: device.set(host)))
        pitch = (width + 511) // 512 * 512  # CuPy has no pitched allocation; this is the pitch that drivers choose
        device = cupy.empty((height, pitch), numpy.uint8)
        there, here = (device.data.ptr, pitch), (host.ctypes.data, width)
        if direction == "download":
            arguments = (*here, *there, width, height, runtime.memcpyDeviceToHost)
        else:
            arguments = (*there, *here, width, height, runtime.memcpyHostToDevice)
        return repeated(lambda _alive=(host, device): runtime.memcpy2D(*arguments))

    return set_up


def array(name, width, height):
    return repeated(arrays.operations(cupy, width, height)[name])


transfers = {direction: transfer(direction) for direction in ("write", "upload", "download")}
serve({"launch": launch, "replay": replay, "kernel": kernel, "array": array, **transfers}, runtime.deviceSynchronize)
