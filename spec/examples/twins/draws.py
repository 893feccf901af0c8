"""The random numbers that the examples draw, which arrays_spec.lua has saved in the current folder."""
import math

import numpy as np


def draw(distribution, seed, *shape):
    return np.load(f"{distribution}{seed}.npy")[: math.prod(shape)].reshape(shape).astype(float)
