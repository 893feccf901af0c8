-- Loads every method of buffers at once. They otherwise load on first use, which needs the global `require`. So a host
-- that takes that away requires this module first.

require "cuda.array.algorithms.cumsum"
require "cuda.array.algorithms.fft"
require "cuda.array.algorithms.histogram"
require "cuda.array.algorithms.matmul"
require "cuda.array.algorithms.pick"
require "cuda.array.algorithms.sort"
require "cuda.array.algorithms.transpose"
require "cuda.array.compare"
require "cuda.array.convert"
require "cuda.array.format"
require "cuda.array.operators"
require "cuda.array.random"
require "cuda.array.timing"
require "cuda.array.totals"
