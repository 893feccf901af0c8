-- Prices a European call option by Monte Carlo, and checks the price against the Black-Scholes formula.
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local ctx <close> = cuda.context()

local SPOT, STRIKE, RATE, VOLATILITY, PATHS = 100, 105, 0.05, 0.2, 100000 -- the option expires in one year
local drift, discount = RATE - VOLATILITY ^ 2 / 2, math.exp(-RATE)

local shocks = ctx:alloc("f32", PATHS):fill_random { seed = 1, distribution = "normal" }
local function payoff(z) return math.max(SPOT * math.exp(drift + VOLATILITY * z) - STRIKE, 0) end
local payoffs = gpu.map(payoff, nil, shocks)
local price = discount * payoffs:mean()
local standard_error = math.sqrt(((discount * payoffs - price) ^ 2):mean() / PATHS)

local function normal_cdf(x) return (1 + gpu.erf(x / math.sqrt(2))) / 2 end
local d = (math.log(SPOT / STRIKE) + drift) / VOLATILITY
local exact = SPOT * normal_cdf(d + VOLATILITY) - STRIKE * discount * normal_cdf(d)
print(("price %.5f, standard error %.5f, Black-Scholes %.5f"):format(price, standard_error, exact))
assert(math.abs(price - exact) < 4 * standard_error, "the price is too far from the formula's")
