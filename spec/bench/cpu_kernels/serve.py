"""A contender of compare.lua, which describes the requests. Its argument is the module that has the kernels."""
import importlib
import sys
import time

import numpy


def cpu_time():
    """As in clock.c, other threads first get time to go to sleep."""
    time.sleep(0.001)
    return time.process_time()


CLOCKS = {"cpu": cpu_time, "wall": time.perf_counter}

peer, ready = importlib.import_module(sys.argv[1]), {}
for line in sys.stdin:
    count, clock, name, input_path, output_path, *numbers = line.rstrip("\n").split("\t")
    if name not in ready:
        size, n, *shape = map(int, numbers)
        output = numpy.zeros(size, numpy.uint8)
        run, fetch = peer.prepare(name, n, numpy.fromfile(input_path, numpy.uint8), output, shape[:2], shape[2:])
        run()
        fetch().tofile(output_path)
        ready[name] = run
    ready[name]()
    start = CLOCKS[clock]()
    for _ in range(int(count)):
        ready[name]()
    print(CLOCKS[clock]() - start, flush=True)
