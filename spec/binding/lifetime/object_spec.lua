local cuda = require "cuda"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

describe("every kind of object", function()
  local ctx
  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  local makers = {
    context = function() return cuda.context() end,
    buffer = function() return ctx:alloc_pitch("f32x2", 3, 2) end,
    stream = function() return ctx:stream() end,
    event = function() return ctx:event() end,
    graph = function()
      return ctx:stream():capture(function() end)
    end,
    guard = function() return ctx:push() end,
    range = function() return cuda.range "work" end,
  }

  for kind, make in pairs(makers) do
    it(kind .. ": has a name, closes once or many times, and cannot be changed", function()
      local kept
      do
        local object <close> = make()
        kept = object
        assert.same({ kind, false }, { cuda.type(object), object.closed })
        assert.matches("^cuda%." .. kind .. " %(.+%)$", tostring(object))
        assert.is_nil(object.no_such_field)
        raises.text("read-only", function() object.closed = true end)
        assert.is_string(getmetatable(object))
      end
      kept:close()
      assert.same({ "closed " .. kind, true }, { cuda.type(kept), kept.closed })
      assert.equal(("cuda.%s (closed)"):format(kind), tostring(kept))
    end)
  end

  it("is told from other values", function()
    for _, value in ipairs { 1, "buffer", {}, io.stdout, print } do
      assert.is_nil(cuda.type(value))
    end
    raises.argument("context expected, got userdata", ctx.alloc, io.stdout, "u8", 1)
    raises.argument("context expected, got stream", ctx.alloc, ctx:stream(), "u8", 1)
    raises.argument("cuda object expected", ctx.close)
  end)

  it("survives a second copy of the module", function()
    local core = package.loaded["cuda.core"]
    package.loaded["cuda.core"] = nil
    local again = require "cuda.core"
    package.loaded["cuda.core"] = core
    assert.equal("context", again.type(ctx))
  end)

  it("raises once resurrected after its finalizer", function()
    local saved
    setmetatable({ ctx:alloc("u8", 4) }, { __gc = function(box) saved = box[1] end })
    collectgarbage()
    raises.cuda("invalid_handle", saved.read, saved)
  end)

  it("closes a chain of 100,000 views without running out of stack", function()
    local root = ctx:alloc("u8", 1)
    local view = root
    for _ = 1, 100000 do
      view = view:view(0, 1)
    end
    assert.equal(3, view:fill(3):get(0))
    root:close()
    raises.cuda("invalid_handle", view.read, view)
  end)

  it("is released with its context even if Lua had no stack left to finalize it", function()
    local output = spy.output [[
      local ctx = cuda.context()
      for _ = 1, 20 do ctx:alloc("u8", 1 << 20) end
      local function dive() if not pcall(dive) then collectgarbage() end end
      dive()
      collectgarbage()
      collectgarbage()
      ctx:close()
      print(spy.live())
    ]]
    assert.equal("0\n", output)
  end)

  it("can be used by a finalizer in lua_close, or is refused there", function()
    local output = process.lua_output [[
      local cuda
      EARLY = setmetatable({}, { __gc = function() print(select(2, pcall(cuda.context)).name) end })
      cuda = require "cuda"
      LATE = setmetatable({}, { __gc = function() print(cuda.context():alloc("u8", 2):write("ok"):read()) end })
    ]]
    assert.equal("ok\ndeinitialized\n", output)
  end)
end)

describe("a buffer that a launch has seen", function()
  it("is not mistaken for a later value at its address", function()
    local owner <close> = cuda.context()
    local launch = require("cuda.gpu").kernel(function(out, n) out[0] = n end):bind { threads = 1 }
    for round = 1, 60 do
      local buffer = owner:alloc(round % 2 == 0 and "i32" or "f64", 1)
      launch(buffer, round)
      assert.equal(round, buffer:get(0))
      if round % 3 == 0 then
        buffer:close()
        assert.matches("closed", tostring(select(2, pcall(launch, buffer, 1))))
      end
      collectgarbage()
      assert.matches("got event", select(2, pcall(launch, owner:event(), 1)))
    end
  end)
end)
