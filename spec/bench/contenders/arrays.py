"""The cases of array_cases.lua, for NumPy and CuPy.

`arrays.py WIDTH HEIGHT NAME...` prints the least CPU seconds that NumPy takes for each.
"""
import functools
import sys
import time
import timeit

import numpy


@functools.lru_cache(maxsize=None)
def operations(xp, width, height):
    generator = xp.random.default_rng(1)
    a, b, out = (generator.random(width * height, numpy.float32) for _ in range(3))
    matrix, square = a.reshape(height, width), generator.random((width, width), numpy.float32)
    mask, complex_numbers = a < 0.5, (a + 1j * b).astype(numpy.complex64)
    if xp is numpy:
        def formula(a, b, out):
            numpy.add(a * b, numpy.sqrt(a), out=out)
    else:
        formula = xp.ElementwiseKernel("T a, T b", "T out", "out = a * b + sqrt(a)", "formula")
    return {
        "a + b with out": lambda: xp.add(a, b, out=out),
        "gpu.map": lambda: formula(a, b, out),
        "sum": a.sum,
        "max": a.max,
        "transpose": lambda: xp.ascontiguousarray(matrix.T),
        "fill_random": lambda: generator.random(out.shape, numpy.float32, out),
        "a * b + a / 2": lambda: a * b + a / 2,
        "cumsum": a.cumsum,
        "histogram": lambda: xp.histogram(a, 256, (0, 1)),
        "select": lambda: a[mask],
        "sort": lambda: xp.sort(a),
        "matmul": lambda: matrix @ square,
        "fft": lambda: xp.fft.fft(complex_numbers),
    }


if __name__ == "__main__":
    cases = operations(numpy, int(sys.argv[1]), int(sys.argv[2]))
    for name in sys.argv[3:]:
        print(min(timeit.repeat(cases[name], timer=time.process_time, repeat=5, number=1)))
