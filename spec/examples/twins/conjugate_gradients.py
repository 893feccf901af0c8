"""examples/conjugate_gradients.lua in NumPy."""
import numpy as np
from draws import draw


def laplacian(u):
    padded = np.pad(u, 1)
    return 4 * u - padded[1:-1, :-2] - padded[1:-1, 2:] - padded[:-2, 1:-1] - padded[2:, 1:-1]


charge = draw("uniform", 1, 24, 24)
potential, residual, direction = np.zeros_like(charge), charge.copy(), charge.copy()
iterations = 0
while np.vdot(residual, residual) > 1e-16 and iterations < 1000:
    product, before = laplacian(direction), np.vdot(residual, residual)
    step = before / np.vdot(direction, product)
    potential += step * direction
    residual -= step * product
    direction = residual + np.vdot(residual, residual) / before * direction
    iterations += 1

print(f"{iterations} iterations, mean potential {potential.mean():.7f}, greatest {potential.max():.7f}")
