"""The loops of loops.c for Numba's CPU target, for serve.py."""
import numpy
from numba import njit
from numpy import float32, int32, uint8, uint32

loop = njit(error_model="numpy")


@loop
def saxpy(n, x, y):
    for i in range(n):
        y[i] = float32(0.5) * x[i] + y[i]


@loop
def stencil(n, data, output):
    a, out = data.reshape(n, n), output.reshape(n, n)
    for y in range(1, n - 1):
        for x in range(1, n - 1):
            out[y, x] = float32(0.25) * (a[y, x] + a[y, x - 1] + a[y, x + 1] + a[y - 1, x] + a[y + 1, x])


@loop
def mandelbrot(n, _, out):
    scale = float32(3) / float32(n)
    for y in range(n):
        for x in range(n):
            cr, ci = float32(x) * scale - float32(2), float32(y) * scale - float32(1.5)
            zr, zi, count = float32(0), float32(0), 0
            while count < 256 and zr * zr + zi * zi <= float32(4):
                zr, zi, count = zr * zr - zi * zi + cr, float32(2) * zr * zi + ci, count + 1
            out[y * n + x] = count


@loop
def matmul(n, data, output):
    (a, b), out = data.reshape(2, n, n), output.reshape(n, n)
    for y in range(n):
        for x in range(n):
            total = float32(0)
            for k in range(n):
                total += a[y, k] * b[k, x]
            out[y, x] = total


@loop
def histogram(n, data, bins):
    for i in range(n):
        bins[data[i]] += 1


@loop
def reduction(n, data, out):
    total = float32(0)
    for i in range(n):
        total += data[i]
    out[0] += total


@loop
def collatz(n, _, out):
    for i in range(n):
        value, steps = uint32(i + 1), 0
        while value != 1:
            value, steps = uint32(3 * value + 1 if value & 1 else value >> 1), steps + 1
        out[i] = steps


@loop
def blur(n, data, output):
    a, out = data.reshape(n, n), output.reshape(n, n)
    for y in range(n):
        for x in range(n):
            total = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += a[min(max(y + dy, 0), n - 1), min(max(x + dx, 0), n - 1)]
            out[y, x] = total // 9


# The types of the input and the output, where they are not both float32.
TYPES = {"mandelbrot": (uint8, int32), "histogram": (uint8, int32), "collatz": (uint8, int32), "blur": (uint8, uint8)}


def prepare(name, n, data, output, _grid, _block):
    arrays = list(map(numpy.ndarray.view, (data, output), TYPES.get(name, (float32, float32))))
    return lambda: globals()[name](n, *arrays), lambda: output
