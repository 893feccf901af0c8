"""examples/kmeans.lua in NumPy."""
import numpy as np
from draws import draw

K, DIMENSIONS, COUNT = 3, 2, 1500
truth = np.array([[-3, -1], [1, 3], [4, -2]])
points = (draw("normal", 1, COUNT // K, K, DIMENSIONS) + truth).reshape(COUNT, DIMENSIONS)

centres = points[:K]
for _ in range(8):
    nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    centres = np.array([points[nearest == label].mean(axis=0) for label in range(K)])

print("centres", str(centres.tolist()).replace("[", "{").replace("]", "}"))
