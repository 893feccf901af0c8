"""Answers the specs' questions with NumPy. numpy.lua describes the requests."""
import sys
import traceback
import warnings

import numpy as np

SCALARS = {"u": "uint", "i": "int", "f": "float"}


def dtype(name):
    return np.dtype(SCALARS[name[0]] + name[1:])


def read(stream):
    kind, *words = stream.readline().decode().split()
    if kind == "integer":
        return int(words[0])
    if kind == "float":
        return float.fromhex(words[0])
    if kind == "sequence":
        return tuple(read(stream) for _ in range(int(words[0])))
    size, shape = int(words[0]), [int(word) for word in words[1:]]
    return np.frombuffer(stream.read(size), dtype(kind)).reshape(shape)


def encode(value):
    value = np.asarray(value)
    if value.dtype.kind == "b":
        value = value.astype(np.uint8)
    if value.dtype.kind == "c":
        value = np.stack([value.real, value.imag], axis=-1)
    data = value.tobytes()
    words = [value.dtype.kind + str(8 * value.dtype.itemsize), len(data), *value.shape]
    return " ".join(map(str, words)).encode() + b"\n" + data


def serve(requests, answers):
    warnings.simplefilter("ignore")
    for line in iter(requests.readline, b""):
        size, count = map(int, line.split())
        expression = requests.read(size).decode()
        names = dict(zip("abcdefgh", [read(requests) for _ in range(count)]), np=np, dtype=dtype)
        try:
            answer = encode(eval(expression, names))
        except Exception:
            text = traceback.format_exc().encode()
            answer = b"error %d\n" % len(text) + text
        answers.write(answer)
        answers.flush()


with open(sys.argv[1], "rb") as fifo:
    serve(fifo, sys.stdout.buffer)
