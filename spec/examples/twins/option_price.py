"""examples/option_price.lua in NumPy."""
import math
from statistics import NormalDist

import numpy as np
from draws import draw

SPOT, STRIKE, RATE, VOLATILITY, PATHS = 100, 105, 0.05, 0.2, 100000
drift, discount = RATE - VOLATILITY**2 / 2, math.exp(-RATE)

shocks = draw("normal", 1, PATHS)
payoffs = discount * np.maximum(SPOT * np.exp(drift + VOLATILITY * shocks) - STRIKE, 0)
price, standard_error = payoffs.mean(), payoffs.std() / math.sqrt(PATHS)

d = (math.log(SPOT / STRIKE) + drift) / VOLATILITY
exact = SPOT * NormalDist().cdf(d + VOLATILITY) - STRIKE * discount * NormalDist().cdf(d)
print(f"price {price:.5f}, standard error {standard_error:.5f}, Black-Scholes {exact:.5f}")
