local cuda = require "cuda"
local gpu = require "cuda.gpu"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

local add = gpu.kernel(function(data, at, n) data[at] = data[at] + n end):bind { threads = 1 }

describe("graph:update", function()
  local ctx, data
  before_each(function()
    ctx = cuda.context()
    data = ctx:upload("i32", { 0, 0 })
  end)
  after_each(function() ctx:close() end)

  it("changes later launches, and not those that are queued", function()
    local graph = ctx:capture(function() add(data, 0, 1) end):launch()
    assert.equal(graph, graph:update(function() add(data, 0, 10) end):launch())
    graph:update(function() add(data:set(1, 7), 0, 100) end):launch()
    graph:update(function() end):launch()
    collectgarbage()
    assert.same({ 111, 7 }, data:totable())
  end)

  it("makes a new executable only when the structure has changed", function()
    local output = spy.output [[
      local function instantiations() return (select(2, table.concat(spy.calls()):gsub("cuGraphInstantiate", ""))) end
      local ctx = cuda.context()
      local data = ctx:alloc("u8", 1)
      local graph = ctx:capture(function() data:fill(0) end)
      for i = 1, 5 do graph:update(function() data:fill(i) end):launch() end
      print(data:get(0), instantiations())
      graph:update(function() data:fill(8):fill(9) end):launch()
      print(data:get(0), instantiations())
    ]]
    assert.equal("5\t1\n9\t1\n", output)
  end)

  it("captures the stream that the graph came from, and passes it on", function()
    local stream = ctx:stream()
    local graph = stream:capture(function() end)
    graph:update(function(given) data:fill(4, { stream = given }) end)
    assert.equal(0, data:get(0))
    graph:launch()
    assert.equal(4, data:get(0))
  end)

  it("ties the graph to the new buffers, and frees it from the old ones", function()
    local other = data:clone()
    local graph = ctx:capture(function() add(data, 0, 1) end):update(function() add(other, 0, 2) end)
    data:close()
    graph:launch(ctx:stream())
    assert.equal(2, other:get(0))
    other:close()
    raises.cuda("invalid_handle", graph.launch, graph)
  end)

  it("leaves the graph as it was if the function fails", function()
    local graph = ctx:capture(function() add(data, 0, 1) end)
    raises.text("broken", graph.update, graph, function()
      add(data, 0, 50)
      error "broken"
    end)
    raises.argument("function expected", graph.update, graph, 5)
    graph:launch()
    assert.equal(1, data:get(0))
    raises.cuda("invalid_handle", graph.update, graph, function() graph:close() end)
  end)

  it("reports a failed check of the new work where it is read", function()
    local unrelated = data:clone()
    ctx:capture(function() add(unrelated, 0, 1) end):update(function() add(data, 2, 1) end):launch()
    assert.equal(0, unrelated:get(0))
    raises.text("index 2 is out of bounds", data.get, data, 0)
  end)
end)
