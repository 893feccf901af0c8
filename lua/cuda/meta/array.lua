---@meta

--- A buffer, a number, or a sequence with a number for each channel.
---@alias cuda.Operand cuda.Buffer|number|number[]

---@class cuda.OutputOptions: cuda.StreamOption
---@field out? cuda.Buffer The buffer that gets the result.

---@class cuda.ReductionOptions: cuda.OutputOptions
---@field axis? "x"|"y"|"z" Gives a buffer whose extent on that axis is 1, without waiting.

---@class cuda.AstypeOptions: cuda.OutputOptions
---@field round? boolean Rounds floats to the nearest whole number first, with halves to the even one.
---@field saturate? boolean Clamps integers to the new type's range, instead of keeping their low bits.

---@class cuda.AllcloseOptions: cuda.StreamOption
---@field rtol? number The tolerance relative to the second operand, by default 1e-5.
---@field atol? number The absolute tolerance, by default 1e-8.

---@class cuda.RandomOptions: cuda.StreamOption
---@field seed? integer Without one, each call gives other numbers.
---@field distribution? "uniform"|"normal"

---@class cuda.Buffer
---@operator add(cuda.Operand): cuda.Buffer
---@operator sub(cuda.Operand): cuda.Buffer
---@operator mul(cuda.Operand): cuda.Buffer
---@operator div(cuda.Operand): cuda.Buffer
---@operator idiv(cuda.Operand): cuda.Buffer
---@operator mod(cuda.Operand): cuda.Buffer
---@operator pow(cuda.Operand): cuda.Buffer
---@operator band(cuda.Operand): cuda.Buffer
---@operator bor(cuda.Operand): cuda.Buffer
---@operator bxor(cuda.Operand): cuda.Buffer
---@operator shl(cuda.Operand): cuda.Buffer
---@operator shr(cuda.Operand): cuda.Buffer
---@operator unm: cuda.Buffer
---@operator bnot: cuda.Buffer
local Buffer = {}

--- Returns the values as another type. A type without channels keeps the buffer's.
---@param type cuda.ElementType
---@param options? cuda.AstypeOptions
---@return cuda.Buffer
function Buffer:astype(type, options) end

--- Returns a new buffer of one channel, counted from 1.
---@param channel integer
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:channel(channel, options) end

--- Returns the values as text, with the middle of a large buffer left out.
---@param options? cuda.StreamOption
---@return string
function Buffer:format(options) end

--- Returns a u8 mask that is 1 where the buffer is less than `b`.
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:lt(b, options) end

--- Returns a u8 mask that is 1 where the buffer is at most `b`.
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:le(b, options) end

--- Returns a u8 mask that is 1 where the buffer is greater than `b`.
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:gt(b, options) end

--- Returns a u8 mask that is 1 where the buffer is at least `b`.
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:ge(b, options) end

--- Returns a u8 mask that is 1 where the buffer is equal to `b`.
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:eq(b, options) end

--- Returns a u8 mask that is 1 where the buffer is not equal to `b`.
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:ne(b, options) end

--- Returns `a` where the buffer is not 0, and `b` elsewhere.
---@param a cuda.Operand
---@param b cuda.Operand
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:where(a, b, options) end

--- Tells whether each value is close to that of `b`.
---@param b cuda.Operand
---@param options? cuda.AllcloseOptions
---@return boolean
---@return string? difference the first place that differs, and both values
function Buffer:allclose(b, options) end

--- Returns the sum of the elements.
---@param options? cuda.ReductionOptions
---@return any result a number, a sequence for several channels, or a buffer with `axis` or `out`
function Buffer:sum(options) end

--- Returns the mean of the elements.
---@param options? cuda.ReductionOptions
---@return any result a number, a sequence for several channels, or a buffer with `axis` or `out`
function Buffer:mean(options) end

--- Returns the least element, or NaN if there is one.
---@param options? cuda.ReductionOptions
---@return any result a number, a sequence for several channels, or a buffer with `axis` or `out`
function Buffer:min(options) end

--- Returns the greatest element, or NaN if there is one.
---@param options? cuda.ReductionOptions
---@return any result a number, a sequence for several channels, or a buffer with `axis` or `out`
function Buffer:max(options) end

--- Returns the sum of the products with a buffer of the same shape.
---@param b cuda.Buffer
---@param options? cuda.ReductionOptions
---@return any result a number, a sequence for several channels, or a buffer with `axis` or `out`
function Buffer:dot(b, options) end

--- Returns the coordinates of the first least element, or a buffer of indices with `axis` or `out`.
---@param options? cuda.ReductionOptions
---@return any x
---@return any y
---@return any z
function Buffer:argmin(options) end

--- Returns the coordinates of the first greatest element, or a buffer of indices with `axis` or `out`.
---@param options? cuda.ReductionOptions
---@return any x
---@return any y
---@return any z
function Buffer:argmax(options) end

--- Sets every element to a random number. Integer types get random bits.
---@param options? cuda.RandomOptions
---@return cuda.Buffer self
function Buffer:fill_random(options) end

---@class cuda.TimeOptions: cuda.Options
---@field repeats? integer How many calls are timed, by default 10.

---@class cuda.Context
local Context = {}

--- Returns the median milliseconds of the work that `fn` queues, after a warm-up.
---@param fn fun()
---@param options? cuda.TimeOptions
---@return number milliseconds
function Context:time(fn, options) end

---@class cuda.CumsumOptions: cuda.OutputOptions
---@field axis? "x"|"y"|"z" By default "x".
---@field exclusive? boolean Leaves each element out of its own total.

---@class cuda.SortOptions: cuda.OutputOptions
---@field descending? boolean

---@class cuda.HistogramOptions: cuda.OutputOptions
---@field min? number Where the first bin starts. By default it is the least value.
---@field max? number Where the last bin ends. By default it is the greatest value.

---@class cuda.MatmulOptions: cuda.OutputOptions
---@field transpose_a? boolean
---@field transpose_b? boolean

---@class cuda.FftOptions: cuda.OutputOptions
---@field axis? "x"|"y"|"z" By default the transform goes over every axis.
---@field inverse? boolean

--- Returns the running totals along an axis.
---@param options? cuda.CumsumOptions
---@return cuda.Buffer
function Buffer:cumsum(options) end

--- Returns each row sorted. Equal values keep their order, and NaN comes last.
---@param options? cuda.SortOptions
---@return cuda.Buffer
function Buffer:sort(options) end

--- Returns the i64 places in its row that each value of `sort` would come from.
---@param options? cuda.SortOptions
---@return cuda.Buffer
function Buffer:argsort(options) end

--- Waits, and returns one row of the elements whose mask is not 0.
---@param mask cuda.Buffer
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:select(mask, options) end

--- Returns the elements at the indices, which count from 0 in the order of the rows.
---@param indices cuda.Buffer
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:take(indices, options) end

--- Returns the i64 counts of the values in bins of equal width.
---@param bins integer
---@param options? cuda.HistogramOptions
---@return cuda.Buffer
function Buffer:histogram(bins, options) end

--- Returns a 2D buffer with its rows as columns.
---@param options? cuda.OutputOptions
---@return cuda.Buffer
function Buffer:transpose(options) end

--- Returns the matrix product. A matrix's rows lie along y.
---@param b cuda.Buffer
---@param options? cuda.MatmulOptions
---@return cuda.Buffer
function Buffer:matmul(b, options) end

--- Returns the discrete Fourier transform, as f32x2 or f64x2.
---@param options? cuda.FftOptions
---@return cuda.Buffer
function Buffer:fft(options) end
