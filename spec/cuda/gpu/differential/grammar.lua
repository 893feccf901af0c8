-- The grammar of random programs, as features that a program may or may not use.
--
-- A feature has `helpers`, which stand outside the function, `locals`, which open it, and an `ending`, which stores its
-- variables. Its `changes` assign to the helpers' numbers between two launches. Its `leaves` and `rules` are templates,
-- by kind. In a template, a capital letter stands for an expression of that kind:
--
--   I integer   F float   B boolean   D divisor that is not 0   N integer or float   O integer or nil   S statements
--   A array of 5 integers   X index from 1 to 5   R record {n, x, a}   V object of a class   C function of an integer
--   W, Z  an I and an S that call no C, for the bodies of closures, which must not recurse
--
-- Any other capital is a new name. K is an integer and U a float that the statements of its loop may read.
-- No program runs for ever, and only the feature `doubtful` can raise.

local grammar = {}

-- stylua: ignore start
grammar.INTEGERS = {
  0, 1, -1, 2, 3, -3, 7, 8, 10, 31, 32, 33, 63, 64, -64, 100, 127, 255, 256, 1000, -1000, 0xffff, 0x10000, 1 << 24,
  (1 << 30) - 1, 1 << 30, 0x7fffffff, 0x80000000, -0x80000000, -0x80000001, 0xffffffff, 1 << 32, (1 << 53) - 1, 1 << 53,
  (1 << 53) + 1, -(1 << 53) - 1, 1 << 62, math.maxinteger - 511, math.maxinteger, math.mininteger, math.mininteger + 1,
}
grammar.FLOATS = {
  0.0, -0.0, 1.0, -1.0, 0.5, 0.1, 2.0, -2.5, 3.0, 4.0, 1e-3, 255.5, 1e10, 2.0 ^ 53, 2.0 ^ 53 + 2, -2.0 ^ 53,
  2.0 ^ 63 - 1024, 2.0 ^ 63, -2.0 ^ 63, 1e300, 5e-324, 1 / 0, -1 / 0, 0 / 0,
}

grammar.numbers = {
  helpers = [[
local function bounded(x) return x == x and math.max(math.min(x, 1e18), -1e18) or 0.0 end
local function larger(x, y) if x > y then return x end return y end
local function swapped(x, y) return y, x end]],
  changes = "setting = setting ~ 5",
  locals = "local fuel, b1, b2 = 6, i1 > 99, f1 < f2",
  ending = "row[0], reals[0] = row[0] + i1 ~ i2 + i3 ~ i4 + i5 ~ i6, b1 and f1 or b2 and f2 or 0.5",
  leaves = {
    I = { "i1", "i2", "i3", "i4", "i5", "i6" }, F = { "f1", "f2" }, B = { "b1", "b2" }, D = { "3" }, S = { "" },
  },
  rules = {
    I = {
      "(I + I)", "(I - I)", "(I * I)", "(I + I)", "(I * I)", "(I // D)", "(I % D)", "(I // D)", "(I % D)", "(I & I)",
      "(I | I)", "(I ~ I)", "(I << I)", "(I >> I)", "(I << (I & 31))", "(I >> (I & 7))", "(- I)", "(~I)", "(I & 0xff)",
      "(I & 0xffffffff)", "math.abs(I)", "math.min(I, I)", "math.max(I, I, I)", "math.fmod(I, D)", "(B and I or I)",
      "math.floor(bounded(F))", "math.ceil(bounded(F))", "gpu.i32(I)", "gpu.u8(I)", "gpu.i16(I)", "gpu.u32(F)",
      "gpu.i8(F)", "gpu.i64(F)", "larger(I, I)", "(select(2, swapped(I, I)))", "setting", "row[I % 13]",
      "row[(I & 7) + 5]", "tile[12 - I % 13]", "row[math.max(math.min(I, 14), 2) - 2]", "gpu.clamp(I, I, I)",
    },
    F = {
      "(F + F)", "(F - F)", "(F * F)", "(F / F)", "(F + I)", "(I * F)", "(I / I)", "(F // F)", "(F % F)", "(I % F)",
      "(- F)", "(F ^ 2)", "math.abs(F)", "math.sqrt(F)", "math.min(F, F)", "math.max(F, F)", "math.fmod(F, F)",
      "(B and F or F)", "larger(F, F)", "((B and I % 100000 or F) + 0.5)", "gpu.round(F)",
    },
    B = {
      "(I < I)", "(I <= I)", "(I > I)", "(I >= I)", "(I == I)", "(I ~= I)", "(F < F)", "(F >= F)", "(F == F)",
      "(I < F)", "(F <= I)", "(I <= F)", "(F < I)", "(I == F)", "(not B)", "(B and B)", "(B or B)", "(B == B)",
      "math.ult(I, I)",
    },
    D = { "(I | 1)", "((I & 15) + 1)", "3", "7", "8", "1", "-1", "-5", "1000", "0x7fffffff", "(1 << 40)" },
    assignment = {
      "i1 = I", "i2 = I", "i3 = I", "i4 = I", "i5 = i5 + I", "i6 = i6 + I", "i1 = i1 + I", "i2, i5 = i5, i2", "f1 = F",
      "f2 = f2 + F", "b1 = B", "b2 = B", "f1, f2 = swapped(f1, f2)", "i3, i6, i4 = i4, i3, i6",
    },
    S = {
      "if B then S end", "if B then S else S end", "if B then S elseif B then S else S end",
      "for K = 1, 3 do S end", "for K = 20, 1, -1 do S end", "for K = I % 5, I % 9 do S end",
      "for K = I % 9, I % 4, I % 3 * 2 - 3 do S end", "for K = 0, bounded(F) % 4.5 do S end",
      "for K = math.maxinteger - I % 4, math.maxinteger, I % 2 + 1 do S end",
      "for U = 0.5, I % 3, 0.75 do S end", "for U = 4.0, F % 4, -1 do S end",
      "while B and fuel > 0 do fuel = fuel - 1 S if B then break end S end",
      "repeat fuel = fuel - 1 S until B or fuel <= 0",
      "for K = I % 5, I % 9 do S break end", "while B do S if B then break end S break end",
      "for K = 1, I % 4 do S if B then goto L end S ::L:: end",
      "do if B then goto M end ::L:: do S end ::M:: fuel = fuel - 1 do S end if B and fuel > 0 then goto L end end",
      "do local function step(n) i1 = i1 + n return B end if step(I) then S end end",
      "if B and B then row[1], reals[1] = I, F return end",
      "do local T = I if T >= 3 and T < 16 then row[T - 3] = I end end", "tile[(I & 3) + 9] = I;",
      "for K = 2, I % 15 do row[K - 2] = row[K - 2] + tile[14 - K] end",
      "do local T = 0 for K = 1, I % 4 do for Q = 0, 3 do T = T + reals[Q] * Q end S end reals[1] = T end",
      "do local T = I if T ~= 0 then i2 = I // T + I % T end end",
    },
  },
}

grammar.mixed = {
  helpers = [[
local function either(c, x, y) if c then return x end return y end
local function tell(n) return n * 6364136223846793005 % 1000 end]],
  locals = "local n1, n2, o1 = i5, b1 and i5 or f1, b2 and i3 or nil",
  ending = "reals[2], reals[3], reals[4], reals[5], row[2] = n1, tell(n1), n2, tell(n2), row[2] + (o1 or 77)",
  leaves = { N = { "n1", "n2", "n1", "n2", "i5", "f1" }, O = { "o1", "nil" } },
  rules = {
    N = {
      "I", "F", "(B and I or F)", "(B and N or N)", "either(B, N, N)", "(N + N)", "(N - N)", "(N * N)", "(N + 1)",
      "(- N)", "(N // D)", "(N % D)", "math.abs(N)", "math.min(N, N)", "math.max(N, N)", "math.min(I, F)",
      "math.max(F, I)", "math.fmod(N, D)", "larger(N, N)", "gpu.clamp(N, N, N)", "(O or F)",
      "(math.modf(N))",
    },
    O = { "(B and I or nil)", "either(B, O, I)", "either(B, nil, O)", "math.tointeger(N)" },
    I = { "(O or I)", "gpu.i64(N)", "gpu.u8(N)", "(O and I or I)" },
    F = { "(N / N)", "(N + F)", "math.sqrt(N)", "(N ^ 2)", "(N // F)", "(select(-1, math.modf(N)))" },
    B = {
      "(N < N)", "(N <= N)", "(N == N)", "(N == I)", "(F > N)", "(O == nil)", "(O == O)", "(not O)",
      "(math.type(N) == 'integer')", "(math.type(N) ~= 'float')", "(type(O) == 'number')",
    },
    assignment = {
      "n1 = N", "n2 = N", "n1 = n1 + N", "n2 = n2 * N", "n1, n2 = n2, n1", "n1 = n1 / 2", "n2 = I", "o1 = O",
      "reals[6] = tell(N)", "reals[7] = N",
    },
    S = { "do local T = O if T then i4 = i4 + T S end end" },
  },
}

grammar.tables = {
  helpers = [[
local PRIMES, GRID = { 2, 3, 5, 7, 11 }, { { 1, -2, 3, 1 << 60, 5 }, { 9, 8, 7, 6, 5 } }
local FROZEN = gpu.constant { weights = { 0.5, -0.0, 1 / 0, 2.25, 1e-3 }, { n = 4, x = 1.5 }, { n = -9, x = 2.0 } }
local SPARSE = { [-3] = 4, [0] = -1, 7, [8] = 1 << 40, [31] = 2 }
local function draw(a) a[1] = (a[1] * 1103515245 + a[2]) & 0x7fffffff return a[1] % 100 end
local function exchange(a, b, i, j) a[i], b[j] = b[j], a[i] return a end
local function total(a) local sum = 0 for i, v in ipairs(a) do sum = sum * 31 + v + i end return sum end
local function filled(n) local a = { 0, 0, 0, 0, 0 } for i = 1, #a do a[i] = n * i end return a end
local function bump(r, by) r.n = r.n + by return r end
local function choose(c, x, y) if c then return x end return y end
local function count(...) return select("#", ...) end]],
  changes = "PRIMES[2], PRIMES[5], GRID[1][4], GRID[2][1], SPARSE[8] = -4, 1 << 31, 6, 0, 12",
  locals = [[
local a1, a2 = { i1, i2, i3, i4, i5 }, { 1, 2, 3, 4, 5 }
local r1, r2 = { n = i2, x = f1, a = a1 }, { n = 0, x = 0.0, a = { 5, 4, i3, 2, 1 } }
local a3, r3 = a1, r2]],
  ending = [[
row[3], row[4], row[5] = row[3] + total(a1), row[4] + total(a2) + 3 * total(a3), row[5] + total(r1.a) + 3 * total(r2.a)
row[6], reals[8], reals[9] = row[6] + r1.n + 3 * r2.n + 5 * r3.n, r1.x, r3.x]],
  leaves = { A = { "a1", "a2", "a3" }, R = { "r1", "r2", "r3" }, X = { "1", "2", "5" } },
  rules = {
    A = { "(B and A or A)", "choose(B, A, A)", "R.a", "exchange(A, A, X, X)", "{ I, I, 3, 4, 5 }", "filled(I)" },
    R = { "(B and R or R)", "choose(B, R, R)", "bump(R, I)", "{ n = I, x = F, a = A }" },
    X = { "(I % 5 + 1)", "(I % 5 + 1)", "((I & 3) + 2)", "(B and 1 or 4)", "#A", "3.0" },
    I = {
      "A[X]", "A[X]", "A[X]", "R.n", "R.n", "draw(A)", "total(A)", "#A", "PRIMES[X]", "GRID[I % 2 + 1][X]",
      "FROZEN[(I & 1) + 1].n", "total(PRIMES)", "(select(3, table.unpack(A)))", "count(table.unpack(A, 2, 4))",
      "({ I, I, I, 4, 5 })[X]", "filled(I)[X]", "bump({ n = I }, I).n", "total { I, I }", "total(GRID[(I & 1) + 1])",
      "(SPARSE[I] or I)", "(SPARSE[I % 13 - 4] or 3)", "(PRIMES[I] or I)", "(GRID[I % 2 + 1][I & 7] or 0)",
    },
    F = { "R.x", "FROZEN.weights[X]", "FROZEN[I % 2 + 1].x", "({ F, F, F })[I % 3 + 1]" },
    B = { "(A == A)", "(R ~= R)", "(R.missing == nil)" },
    assignment = {
      "A[X] = I", "A[X] = I", "a1[X] = I", "R.n = I", "R.x = F", "a3 = A", "r3 = R", "R.a = A", "a1, a2 = a2, a1",
      "a1 = A", "a2, a3 = filled(I), a2", "r1 = R", "r2, r3 = R, r2",
      "exchange(A, A, X, X)", "bump(R, I)", "i1, i2 = table.unpack(A)", "i3 = draw(A) + 100 * draw(A)",
      "table.move(A, 2, 4, I % 3 + 1, A)",
    },
    S = {
      "for K, T in ipairs(A) do i5 = i5 + T S end", "for K = 1, #A do a2[K] = a2[K] + I S end",
      "do local T = A T[X] = I S i6 = i6 + T[X] end", "do local T = R S T.n = T.n + 1 end",
      "do local T = { I, I, I, I, I } S exchange(T, A, X, X) i4 = i4 + total(T) end",
      "do local T = { n = I, x = F, a = A } local Q = B and T or R bump(Q, I) S i1 = i1 + T.n end",
      "do local T = { { I, I }, { 3, 4 } } T[I % 2 + 1][(I & 1) + 1] = I i2 = T[1][2] + 3 * T[2][I % 2 + 1] end",
      "do local T = {} for K = 1, 6 do T[K] = I end i3 = T[I % 6 + 1] + #T end",
      "do local T = {} for K = 1, 40 do T[K] = K end local Q = B and T or filled(I) S Q[X] = I T[I % 40 + 1] = I "
        .. "i3 = T[I % 40 + 1] + T[X] + #Q end",
      "do local T = {} for K = 1, I % 5 do table.insert(T, I) end S i2 = total(T) + (table.remove(T) or 7) + #T end",
      "do local T = { I, I, I, 4 } table.insert(T, X, I) S i1 = table.remove(T, X) + total(T) end",
      "do local T = { I, I, I, 4, 5 } table.sort(T) i2 = total(T) + T[X] end",
      "do local T = {} T.n = I if B then T.n = I end i6 = T.n end",
      "do local T = { { n = I }, { n = 2 }, { n = 3 } } bump(T[I % 3 + 1], I) i5 = T[1].n + 3 * T[I % 3 + 1].n end",
    },
  },
}

grammar.closures = {
  helpers = [[
local function adder(k) return function(x) return x + k end end
local function counter(n) return function(by) n = n + by return n end end
local function account(n) return function(x) n = n ~ x return 0 end, function(x) return n + x end end
local function compose(f, g) return function(x) return f(g(x)) end end
local function twice(f, x) return f(f(x)) end
local function halve(x) return x // 2 end]],
  locals = "local c1, c2, c3, c4 = counter(i1), counter(0), account(i2)",
  ending = "row[7] = row[7] + c1(0) + 3 * c2(0) + 5 * c4(0)",
  leaves = { C = { "c1", "c2", "c3", "c4", "halve" } },
  rules = {
    C = {
      "adder(I)", "counter(I)", "compose(C, C)", "(function(x) return x + W end)", "(B and C or C)",
      "(function(x) i2 = i2 + x return i2 end)",
    },
    I = { "C(I)", "C(I)", "C(I)", "twice(C, I)" },
    assignment = { "C(I)", "i1 = C(I) - C(I)" },
    S = {
      "do local T = C S i3 = i3 + T(I) + T(1) end", "do local function T() Z end T() if B then T() end end",
      "do local T = I local function Q(x) T = T + x return T end S i4 = Q(I) + T + Q(1) end",
      "for K = 1, I % 4 do local T = counter(K) T(I) S i5 = i5 + T(0) end",
      "do local T, Q = account(I) if B then T(I) end S i6 = Q(I) end",
    },
  },
}

grammar.classes = {
  helpers = [[
local Base, Vec = {}, {}
Base.__index, Vec.__index = Base, Vec
setmetatable(Vec, Base)
local function vec(x, y) return setmetatable({ x = x, y = y }, Vec) end
function Base:sum() return self.x + 3 * self.y end
function Vec:shift(by) self.x = self.x + by return self end
function Vec:add(other) self.x, self.y = self.x + other.y, self.y + other.x return self end
function Vec.__add(p, q) return vec(p.x + q.x, p.y + q.y) end
function Vec.__sub(p, q) return vec(p.x - q.x, p.y - q.y) end
function Vec.__mul(p, q) if type(p) == "number" then p, q = q, p end return vec(p.x * q, p.y * q + 1) end
function Vec.__idiv(p, n) return vec(p.x // n, p.y // n) end
function Vec.__unm(p) return vec(-p.x, -p.y) end
function Vec.__eq(p, q) return p.x & 1 == q.x & 1 end
function Vec.__lt(p, q) return p.x < q.x end
function Vec.__le(p, q) return p.y <= q.y end
local UNIT = vec(1, -1)]],
  changes = "UNIT.y = 9",
  locals = "local v1, v2 = vec(i1, i2), vec(i3, 4)\nlocal v3 = v1",
  ending = "row[8] = row[8] + v1:sum() + 5 * v2:sum() + 7 * v3:sum()",
  leaves = { V = { "v1", "v2", "v3" } },
  rules = {
    V = {
      "vec(I, I)", "(V + V)", "(V - UNIT)", "(V * I)", "(I * V)", "(V // D)", "(- V)", "(B and V or V)", "V:shift(I)",
    },
    I = { "V.x", "V.y", "V:sum()", "V:sum()" },
    B = { "(V == V)", "(V ~= UNIT)", "(V < V)", "(V >= V)" },
    assignment = {
      "v1 = v1 + V", "v2 = V * 3", "v3 = B and v1 or v2", "V:add(V)", "V:shift(I)", "V.y = I",
      "v3 = V", "v1, v2 = V, v1",
    },
    S = { "do local T = V S T:shift(1) i2 = i2 + T.y end" },
  },
}

-- What Lua may raise on, or the compiler may refuse, or a kernel may fail a check on. It needs all the other features.
grammar.doubtful = {
  helpers = [[
local function maybe(c, x) if c then return x, nil end return x end
local function several(c, x) if c then return x, x end end]],
  rules = {
    I = {
      "(A[I & 7] or 9)", "A[I % 6]", "(PRIMES[I % 7] or 1)", "(N | 0)", "math.floor(N % 1e18)", "(O + 1)", "(I // I)",
      "count(maybe(B, I))", "(B and FROZEN[1] or R).n", "#{ I, O, I }", "#{ O, O }", "total { I, O, 3 }",
      "#{ several(B, I) }", "(select(X, table.unpack(A)))",
    },
    N = { "(N // N)", "(N % N)", "({ N, N, 1, 2.5, 3 })[X]", "({ n = N }).n", "math.floor(N)", "gpu.round(N)" },
    O = { "(several(B, I))", "A[I % 7]", "(B and I or false)", "({ 1, nil, 3 })[X]" },
    A = { "{ table.unpack(A) }", "{ I, I }" },
    R = { "setmetatable({ x = F }, { __index = R })" },
    assignment = {
      "c1 = C", "c1, c2 = c2, c1", "R.a = B and A or nil", "setmetatable(V, B and Vec or Base)", "A[X] = N",
      "R.x = N", "A[X] = nil", "A[6] = I", "a2[#a2 + 1] = I", "R.missing = B or nil", "A[I % 7] = I",
    },
    S = {
      "do local T = I i1 = row[T] + row[T + 1] + row[T - 1] end",
      "do local T = (I & 3) * (1 << 32) + I % 15 i2 = tile[T] + tile[T - 2] + row[T + 1] + tile[T + 2] + row[T] end",
      "for K = 0, F, -1 do fuel = fuel - 1 S if fuel < 0 then break end end",
      "for K = I, F do fuel = fuel - 1 S if fuel < 0 then break end end",
      "for U = 1.0, F, F do fuel = fuel - 1 S if fuel < 0 then break end end",
      "for T = N, N, N do fuel, n1 = fuel - 1, T if fuel < 0 then break end end",
      "do local T = {} for K = 1, 3 do local Q = K T[K] = function(x) Q = Q + x return Q end end "
        .. "i1 = T[I % 3 + 1](I) + T[2](0) end",
      "do local T = {} for K = 1, 40 do T[K] = K end local Q = B and T or A S Q[X] = I T[I % 40 + 1] = I "
        .. "i3 = T[I % 40 + 1] + T[X] + #Q end",
      "do local T = {} for K = 1, I % 4 do T[K] = I end i2 = #T end",
    },
  },
}
-- stylua: ignore end

return grammar
