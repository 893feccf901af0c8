-- Constructs whose bytecode differs between Lua 5.4 and 5.5, and those that only 5.5 has, judged by the interpreter.
local device = require "spec.cuda.gpu.device"
local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

local INPUTS = { 0, 1, 2, 3, 7, 40 }

-- Each is the body of a function of the integer n, and starts on line 2.
local PROGRAMS = {
  ["a loop whose registers a closure has used before"] = [[
    local list = {}
    do local a, b, c = 1, 2, n; (function() a, b, c = b, c, a end)() n = b end
    for k = 1, 40 do list[k] = k * n end
    return list[n % 40 + 1] + #list]],
  ["shifts of and by a constant"] = "return (1000 << n) + (n >> 1) + (n << 2) + (1000 >> n)",
  ["nested loops whose steps are computed"] = [[
    local sum = 0
    for i = n, 50, n + 1 do
      for j = i, -3, -n - 2 do for x = 0.5, 2, n + 0.5 do sum = sum * 3 + i + j + x // 1 sum = sum % 1000 end end
      for j = 1, n, 2 do sum = sum + j end
    end
    return sum]],
  ["closures that keep the variables of loops"] = [[
    local first, second, third = math.abs, math.abs, math.abs
    for i = 1, n, 2 do if i < 5 then first = function() return i end end end
    for i, v in ipairs { 5, n, 7 } do if v > 6 then second = function() return 10 * i + v end end end
    for i = 1, 3 do if i == n then third = function() return i end end end
    return first(0) + 100 * second(0) + 10000 * third(0)]],
  ["an iterator with several variables"] = [[
    local function upto(last, i) if i < last then return i + 1, i * i, -i end end
    local sum = 0
    for i, square, minus in upto, n, 1 do for j in upto, i, 0 do sum = sum + j * square + minus end end
    return sum]],
  ["a long constructor"] = ("local t = { %s n } return t[1100] + t[1101] + t[64] + #t"):format(("3, 4, "):rep(550)),
  ["a method with a long name"] = ("local t = { @ = function(_, x) return -x end } return t:@(n)"):gsub(
    "@",
    ("m"):rep(50)
  ),
}
local REFUSED = {}

if _VERSION ~= "Lua 5.4" then
  PROGRAMS["a named '...' that is only read"] = [[
    local function f(k, ...list) return list.n * 1000 + (list[k] or 7) + list[1] + (list[4] or 0) + select("#", ...) end
    return f(n, 10, 20, n) + f(2.0, n, n)]]
  PROGRAMS["a named '...' that is changed and passed on"] = [[
    local function sum(list) local s = 0 for i = 1, list.n do s = s * 10 + list[i] end return s end
    local function f(...list) list[n % 2 + 1], list.n = n, 2 return sum(list) + sum(table.pack(...)) end
    local function g(...list) return function(i) return list[i] end end
    return f(1, 2, 3) + g(4, n, 6)(n % 3 + 1)]]
  PROGRAMS["a named '...' with more values on some paths"] = [[
    local function some() if n > 1 then return 1, 2 end return 3 end
    return (function(...list) return list[2] or list[n] or 9 end)(some())]]
  PROGRAMS["declared globals"] = "global <const> math\nglobal select\nreturn math.max(n, select(2, 1, 2))"
  PROGRAMS["a global of the thread's own _ENV"] = "local _ENV = {}\nglobal twice = 2 * n\nreturn twice"
  PROGRAMS["table.create"] = "local t = table.create(4) for i = 1, 4 do t[i] = i * n end return t[n % 4 + 1] + #t"
  REFUSED = {
    ["global total = n\nreturn total"] = ":2: cannot compile for the GPU: global 'total' cannot be assigned",
    ["\nglobal function f() end\nreturn 1"] = ":3: cannot compile for the GPU: global 'f' cannot be assigned",
    ["local _ENV = { x = n > 2 or nil }\nglobal x = 1\nreturn 1"] = ":3: global 'x' already defined",
    ["local function f(...t) t.n = n\nreturn ... end return f(1)"] = ":3: cannot compile for the GPU: '...' needs",
    ["local function some() if n > 1 then return 1 end end\nreturn (function(...t) return t.n end)(some())"] = ":3: ",
    ["local t = table.create(n - 1) return #t"] = ":2: a size given to table.create is out of range",
  }
end

describe("a kernel in " .. _VERSION, function()
  local ctx
  setup(function() ctx = cuda.context() end)
  teardown(function() ctx:close() end)

  local function define(body) return assert(load("return function(n)\n" .. body .. "\nend", "@user.lua"))() end
  local function on_device(fn) return device.apply(ctx, fn, "f64", { "i32", INPUTS }) end

  for name, body in pairs(PROGRAMS) do
    it("means what Lua means with " .. name, function()
      local fn, wanted = define(body), {}
      for i, n in ipairs(INPUTS) do
        wanted[i] = fn(n) + 0.0
      end
      assert.same(wanted, on_device(fn))
    end)
  end

  for body, message in pairs(REFUSED) do
    it(
      ("names the line of `%s`"):format(body:gsub("\n", " ")),
      function() raises.text("user.lua" .. message, on_device, define(body)) end
    )
  end

  it("passes ptxas, with this version's print", function()
    gpu.kernel(function(data) print(data[0], data[1] > 0, data.width) end):ptx(ctx:alloc("f64", 2))
    device.assemble()
  end)
end)
