local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"

-- The body starts on line 4 of user.lua. `n` is an integer, `out` is f32, `image` 2D u8x3 and `longs` i64.
local CHUNK = [[
local gpu, buffer = ...
local count, config, odd = 0, { 1, 2 }, setmetatable({}, { __index = tostring })
local function recurse(n) return n > 0 and recurse(n - 1) or 0 end return function(out, n, image, longs)
%s
end]]

-- stylua: ignore
local CASES = {
  { "out[0] = 'a' .. n", "strings cannot be joined" },
  { "out[0] = '1' + n", "arithmetic needs a number, not a string" },
  { "out[0] = ('a'):len()", "a string cannot be indexed" },
  { "out[0] = tostring(n)", "'tostring' is a C function" },
  { "out[0] = string.len('a')", "'string.len' is a C function" },
  { "out[0] = math.random()", "use gpu.random(seed, i)" },
  { "for _, v in pairs(config) do out[0] = v end", "use ipairs, or name the fields" },
  { "for _, v in ipairs(out) do longs[0] = v end", "index a buffer from 0 to its width - 1" },
  { "out[0] = #{ 1, nil, 3 }", "the length of a table with holes is not defined" },
  { "out[0] = ({})[config]", "a table cannot be a key in a kernel" },
  { "out[0] = odd.x", "is a C function" },
  { "image[0][0] = setmetatable({ 1, 2, 3 }, odd)", "list 2 to 4 numbers in a table with no metatable" },
  { "setmetatable(config, odd)", "can only change a table that the kernel has made" },
  { "print(config, out)", "print shows numbers, booleans, nil, elements and literal strings" },
  { "table.insert({}, 3, n)", "the position given to table.insert is out of bounds" },
  { "out[0] = tonumber('1')", "a kernel cannot read a string" },
  { "config.__index = config", "set its __index outside" },
  { "local function f() if n > 0 then return 1, nil end return 1 end out[0] = select('#', f())",
    "more values on some paths" },
  { "local a = gpu.array('f32', 2) for _ = 1, n do local b = gpu.array('f32', 2) b[0] = a[1] a = b end",
    "make it before the loop" },
  { "gpu.atomic_add(gpu.array('f32', 2), 0, 1)", "no other thread sees this one" },
  { "gpu.array('f32', 1 << 20)", "use a buffer" },
  { "local p = image[0][0]; local function clear() p.x = 0 end clear()", "'p' is a copy of an element" },
  { "local c <close> = nil", "use a plain local" },
  { "out[0] = recurse(n)", "recursion is not possible in a kernel; write a loop", 3 },
  { "local function f(k) if k > 0 then f(k - 1) end end f(n)", "recursion is not possible" },
  { "count = count + 1", "'count' lives outside the kernel" },
  { "total = 1", "global 'total' cannot be assigned; declare it `local`" },
  { "config[1] = 1", "table 'config' cannot be changed" },
  { "out[0] = buffer[0]", "'buffer' is a userdata from outside the kernel; pass a buffer as an argument" },
  { "out[0] = gain", "'gain' is not defined" },
  { "out[0] = gpux.index()", "'gpux' is not defined" },
  { "gpu.syncthreads()", "nil cannot be called; check 'gpu.syncthreads'" },
  { "out[0] = n > 0", "write `c and 1 or 0`" },
  { "out[0] = image[0] + 1", "index it down to an element" },
  { "out[0] = image[0][0] == 0 and 1 or 0", "pick a channel" },
  { "out[0] = image[0][0]", "3 channels do not fit an element of 'out', which is f32" },
  { "image[0][0] = image[0][0] + { 1, 2 }", "mixes elements of 3 and 2 channels" },
  { "out[0] = image[0][0][0]", "channels are .x, .y, .z, or [1] to [3]" },
  { "out[0] = image[0][0].w", "channels are .x, .y, .z" },
  { "local p = image[0][0]\np.r = 0\np.g = 0", "'p' is a copy of an element, and this change to it is lost", 6 },
  { "local function scale(x, by) return x * by end out[0] = scale(n)", "not nil; 'by' was given no argument" },
  { "image[0] = 1", "'image' has 2 dimensions; assign to one element, as in buf[y][x]" },
  { "out[0][0] = 1", "one index for each of its dimensions" },
  { "out[0] = #out", "a buffer has .width" },
  { "out[0] = out.size", "a buffer has no 'size'" },
  { "out:set(0, 1)", "a buffer has no methods in a kernel" },
  { "return n", "a kernel cannot return a value" },
  { "for _ = 1, n, 0 do out[0] = 1 end", "the step of this 'for' is zero" },
  { "gpu.shared('float', 4)", "takes an element type first" },
  { "gpu.shared('f32', n)", "each a positive constant" },
  { "gpu.shared('f32')", "each a positive constant" },
  { "gpu.shared('f32', 1 << 62, 1 << 62)", "and a block has 49152" },
  { "gpu.atomic_add(image, 0, 0, 1)", "gpu.atomic_add(buf[y], x, value) for a 2D buffer" },
  { "gpu.atomic_add(image[0], 0, 1)", "needs elements of i32, u32, i64, u64, f32 or f64, not u8x3" },
  { "gpu.atomic_or(out, 0, 1)", "needs elements of i32, u32, i64 or u64, not f32" },
  { "out[0] = math.sqrt()", "math.sqrt needs a number, not nil" },
  { "out[0] = select(n, 1, 2)", "needs '#' or a constant position" },
  { "error(n)", "must be a string literal" },
}

describe("the compiler refuses", function()
  local ctx, arguments
  setup(function()
    ctx = cuda.context()
    arguments = { ctx:alloc("f32", 1), 1, ctx:alloc_pitch("u8x3", 1, 1), ctx:alloc("i64", 1) }
  end)
  teardown(function() ctx:close() end)

  local function compile(body)
    local fn = assert(load(CHUNK:format(body), "@user.lua"))(gpu, arguments[1])
    return gpu.kernel(fn):ptx(table.unpack(arguments))
  end

  for _, case in ipairs(CASES) do
    it(
      ("`%s`, at its line and with advice"):format(case[1]:gsub("\n", " ")),
      function()
        assert.matches(("^user%%.lua:%d: cannot compile"):format(case[3] or 4), raises.text(case[2], compile, case[1]))
      end
    )
  end

  it("globals by their names in stripped code", function()
    for source, text in pairs { ["(...)[0] = gain"] = "; 'gain' is not defined", ["total = 1"] = "global 'total'" } do
      local kernel = gpu.kernel(load(string.dump(load(source), true)))
      raises.text(text, kernel.ptx, kernel, arguments[1])
    end
  end)

  it("calls that would inline to an exponential size", function()
    local lines = { "local function f0(x) return x end" }
    for i = 1, 40 do
      lines[i + 1] = ("local function f%d(x) return f%d(f%d(x)) end"):format(i, i - 1, i - 1)
    end
    raises.text("more than 100000 instructions", compile, table.concat(lines, " ") .. " out[0] = f40(n)")
  end)

  it("a loop that builds a tree, before the compiler fills the memory", function()
    local body = [[
      local t = { v = 1 }
      for i = 1, n do t = { left = t, right = t, v = i } end
      while t do out[0], t = t.v, out[0] > 2 and t.left or t.right end]]
    raises.text("keep the items in an array", compile, body)
  end)

  it("a loop whose types settle too slowly, at the loop", function()
    local names = {}
    for i = 1, 70 do
      names[i] = "v" .. i
    end
    local all, rest = table.concat(names, ", "), table.concat(names, ", ", 2)
    local body = ("local %s = %s0\nfor _ = 1, n do %s = %s, 0.5 end out[0] = v1"):format(
      all,
      ("0, "):rep(69),
      all,
      rest
    )
    raises.text("user.lua:5: cannot compile for the GPU: the types that this loop carries", compile, body)
  end)

  it("calls nested past its limit", function()
    local fn = function(out) out[0] = 1 end
    for _ = 1, 64 do
      local inner = fn
      fn = function(out) inner(out) end
    end
    local kernel = gpu.kernel(fn)
    raises.text("calls are nested more than 64 deep", kernel.ptx, kernel, arguments[1])
  end)

  it("to watch more outside values than its limit", function()
    local long = {}
    for i = 1, 5000 do
      long[i] = { i }
    end
    local kernel = gpu.kernel(function(out) out[0] = long[gpu.index()][1] end)
    raises.text("may read 4096 upvalues and fields", kernel.ptx, kernel, arguments[1])
  end)

  it(
    "nothing in a branch that constants rule out",
    function() assert.matches("st.global.f32", compile("if count > 0 then pairs(n) end out[0] = 1")) end
  )
end)
