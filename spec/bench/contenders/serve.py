"""Answers the requests that support/contest.lua describes, for the contenders in Python."""
import sys
import time
from pathlib import Path

import numpy

SAXPY_PATH = sys.argv[1]
N, A = numpy.int32(256), numpy.float32(2)


def repeated(action):
    def run(count):
        for _ in range(count):
            action()

    return run


def kernel_arguments(fields, upload):
    """The values for the "kernel" case (see kernel_job.lua), and its output as (buffer, path). `upload` makes a buffer."""
    values, output = [], None
    for field in fields:
        kind, text = field[0], field[1:]
        if kind == "i":
            values.append(numpy.int32(text))
        elif kind == "f":
            values.append(numpy.float32(text))
        else:
            values.append(upload(numpy.fromfile(text, numpy.uint8)))
        if kind == "o":
            output = values[-1], Path(text)
    return tuple(values), output


def serve(cases, synchronize):
    """`cases` maps a name to a function that sets the case up and gives a function that repeats it."""
    ready = {}
    for line in sys.stdin:
        count, request = line.rstrip("\n").split("\t", 1)
        if request not in ready:
            name, *fields = request.split("\t")
            ready[request] = cases[name](*(int(field) if field.isdigit() else field for field in fields))
        run = ready[request]
        synchronize()
        start = time.perf_counter()
        run(int(count))
        synchronize()
        print(time.perf_counter() - start, flush=True)
