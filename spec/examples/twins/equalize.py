"""examples/equalize.lua in NumPy, on .npy files: equalize.py OUTPUT [INPUT]."""
import sys

import numpy as np

y, x = np.indices((200, 320))
image = np.load(sys.argv[2]) if len(sys.argv) > 2 else 80 + x // 8 + (x * x + y * y) // 100 % 20

totals = np.histogram(image, 256, (0, 256))[0].cumsum()
result = (255 * totals // totals.max()).astype(np.uint8)[image]

np.save(sys.argv[1], result)
print(f"the mean level was {image.mean():.3f}, and is now {result.mean():.3f}")
