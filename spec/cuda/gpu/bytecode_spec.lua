local undump = require "cuda.gpu.bytecode.undump"
local raises = require "spec.support.raises"

local function read(source, name, strip) return undump.read(string.dump(assert(load(source, name)), strip)) end

describe("the bytecode reader", function()
  it("finds the lines that Lua's debug library does, across long gaps and long functions", function()
    local source = "local x = 0" .. ("\n"):rep(300) .. ("x = x + 1\n"):rep(200) .. ("\n"):rep(1000) .. "return x"
    local lines = {}
    for _, line in ipairs(read(source).lines) do
      lines[line] = true
    end
    lines[1] = debug.getinfo(load(source), "L").activelines[1] -- Lua's versions differ on the vararg prologue
    assert.same(debug.getinfo(load(source), "L").activelines, lines)
  end)

  it("reads constants of each type", function()
    local long = ("long"):rep(100)
    local constants = read(
      ("local t = ...; t.a = nil; t.a = true; t.a = false; t.a = 1 << 40; t.a = 0.1; t.a = %q"):format(long)
    ).constants
    assert.same({ [0] = "a", [2] = true, [3] = false, [4] = 1 << 40, [5] = 0.1, [6] = long }, constants)
  end)

  it("reads integers of every length, and strings that are used twice", function()
    for _, integer in ipairs { 1 << 20, -1 << 20, 1 << 56, (1 << 62) + 1, math.maxinteger, math.mininteger } do
      local proto = read(("local t = ...; t.a = 0x%x; return function() return t.a end"):format(integer))
      assert.same({ [0] = "a", integer }, proto.constants)
      assert.same({ [0] = "a" }, proto.children[1].constants)
    end
  end)

  it("names a chunk as Lua's messages do", function()
    for _, name in ipairs { "@dir/file.lua", "=stdin", "return 1", "local x\nreturn x" } do
      assert.equal(debug.getinfo(load("", name), "S").short_src, read("", name).file)
    end
    assert.equal("?", read("", "@file.lua", true).file)
  end)

  it("refuses other versions, and every cut-off dump", function()
    local bytes = string.dump(function(x) return x + 1.5 end)
    for _, other in ipairs { "\x53", "\x56", string.char(bytes:byte(5) ~ 1) } do
      raises.text("not that of Lua 5.4 or 5.5", undump.read, (bytes:gsub("Lua.", "Lua" .. other, 1)))
    end
    for length = 0, #bytes - 1 do
      raises.text("cannot read the function's bytecode", undump.read, bytes:sub(1, length))
    end
  end)

  it("refuses what passes its limits of size and nesting", function()
    raises.text("larger than 1048576 bytes", read, ("return %q"):format(("x"):rep(1 << 20)))
    raises.text("nested more than 64 deep", read, ("local function f() "):rep(64) .. ("end "):rep(64))
    assert.truthy(read(("local function f() "):rep(63) .. ("end "):rep(63)))
  end)
end)
