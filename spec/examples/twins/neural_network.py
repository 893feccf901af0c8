"""examples/neural_network.lua in NumPy."""
import numpy as np
from draws import draw

COUNT, HIDDEN, STEPS, RATE = 128, 8, 100, 2

points = draw("normal", 1, COUNT, 2)
inside = (points * points).sum(axis=1, keepdims=True) < 1.4
w1, b1, w2, b2 = draw("normal", 2, 2, HIDDEN), draw("normal", 3, HIDDEN), draw("normal", 4, HIDDEN, 1) / HIDDEN, 0

for step in range(STEPS + 1):
    hidden = np.tanh(points @ w1 + b1)
    guess = 1 / (1 + np.exp(-(hidden @ w2 + b2)))
    if step % 25 == 0:
        loss, accuracy = -np.log(np.where(inside, guess, 1 - guess)).mean(), ((guess > 0.5) == inside).mean()
        print(f"step {step}: loss {loss:.5f}, accuracy {accuracy:.3f}")
    d2 = (guess - inside) * (RATE / COUNT)
    d1 = d2 @ w2.T * (1 - hidden * hidden)
    w2, b2 = w2 - hidden.T @ d2, b2 - d2.sum(axis=0)
    w1, b1 = w1 - points.T @ d1, b1 - d1.sum(axis=0)
