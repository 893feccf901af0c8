"""examples/power_spectrum.lua in NumPy."""
import numpy as np
from draws import draw

RATE, LENGTH, SEGMENTS = 1000, 250, 40
phase = 2 * np.pi * np.arange(LENGTH * SEGMENTS) / RATE
signal = 0.5 * np.sin(60 * phase) + 0.3 * np.sin(220 * phase) + draw("normal", 1, LENGTH * SEGMENTS)

window = np.hanning(LENGTH + 1)[:-1]
power = (abs(np.fft.fft(signal.reshape(SEGMENTS, LENGTH) * window)) ** 2).mean(axis=0)
density = power[: LENGTH // 2] * 2 / (RATE * window.dot(window))

for peak in density.argmax(), 25 + density[25:].argmax():
    print(f"a peak of {density[peak]:.6f} at {peak * RATE // LENGTH} Hz")
print(f"the median density is {np.median(density):.7f}")
