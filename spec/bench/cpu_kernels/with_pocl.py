"""Runs kernels.cl on PoCL, for serve.py."""
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p, create_string_buffer
from pathlib import Path

CL_PLATFORM_NAME, CL_DEVICE_TYPE_CPU, CL_MEM_COPY_HOST_PTR = 0x902, c_uint64(2), c_uint64(32)
cl = CDLL("libOpenCL.so.1")


def call(name, *arguments):
    status = getattr(cl, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def create(name, *arguments):
    function, status = getattr(cl, name), c_int()
    function.restype = c_void_p
    handle = c_void_p(function(*arguments, byref(status)))
    assert status.value == 0, f"{name} gave {status.value}"
    return handle


def find_device():
    platforms, count, name, device = (c_void_p * 16)(), c_int(), create_string_buffer(256), c_void_p()
    call("clGetPlatformIDs", len(platforms), platforms, byref(count))
    for platform in map(c_void_p, platforms[: count.value]):
        call("clGetPlatformInfo", platform, CL_PLATFORM_NAME, c_size_t(len(name)), name, None)
        if name.value == b"Portable Computing Language":
            call("clGetDeviceIDs", platform, CL_DEVICE_TYPE_CPU, 1, byref(device), None)
            return device
    raise SystemExit("PoCL is not installed")


device = find_device()
context = create("clCreateContext", None, 1, byref(device), None, None)
queue = create("clCreateCommandQueue", context, device, c_uint64(0))
source = c_char_p(Path(__file__).with_name("kernels.cl").read_bytes())
program = create("clCreateProgramWithSource", context, 1, byref(source), None)
call("clBuildProgram", program, 0, None, None, None, None)


def prepare(name, n, data, output, grid, block):
    kernel = create("clCreateKernel", program, name.encode())
    buffers = [create("clCreateBuffer", context, CL_MEM_COPY_HOST_PTR, c_size_t(a.size), a.ctypes) for a in (data, output)]
    call("clSetKernelArg", kernel, 0, c_size_t(4), byref(c_int(n)))
    for index, buffer in enumerate(buffers, 1):
        call("clSetKernelArg", kernel, index, c_size_t(8), byref(buffer))
    threads, group = (c_size_t * 2)(grid[0] * block[0], grid[1] * block[1]), (c_size_t * 2)(*block)

    def run():
        call("clEnqueueNDRangeKernel", queue, kernel, 2, None, threads, group, 0, None, None)
        call("clFinish", queue)

    def fetch():
        call("clEnqueueReadBuffer", queue, buffers[1], 1, c_size_t(0), c_size_t(output.size), output.ctypes, 0, None, None)
        return output

    return run, fetch
