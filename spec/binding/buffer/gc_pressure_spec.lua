local process = require "spec.support.process"

local function on_device_of(memory, source)
  local prelude = [[
    local ctx = require("cuda").context()
    local function used() local free, total = ctx:memory_info(); return (total - free) >> 20 end
  ]]
  return process.lua_output(prelude .. source, { env = { LUACUDA_DRIVER = "cpu", LUACUDA_CPU_MEMORY = memory } })
end

describe("a loop that only makes views", function()
  for _, mode in ipairs { "incremental", "generational" } do
    it("keeps the Lua heap small, in " .. mode .. " mode", function()
      local source = [[
        collectgarbage %q
        local buffer, peak = require("cuda").context():alloc("u8", 1), 0
        for i = 1, 200000 do
          local view = buffer:view(0, 1)
          if i %% 2 == 0 then view:close() end
          peak = math.max(peak, collectgarbage "count")
        end
        print(peak)
      ]]
      assert.is_true(tonumber(process.lua_output(source:format(mode))) < 8192)
    end)
  end
end)

describe("device memory drives the collector", function()
  for _, mode in ipairs { "incremental", "generational" } do
    it("so 1,000 dropped blocks of 64 MiB fit in 256 MiB, in " .. mode .. " mode", function()
      local source = 'collectgarbage %q for _ = 1, 1000 do ctx:alloc("u8", 64 << 20) end print(collectgarbage %q)'
      assert.equal(mode .. "\n", on_device_of("256M", source:format(mode, mode)))
    end)

    it("and closed objects do not pile up in Lua's own heap, in " .. mode .. " mode", function()
      local source = [[
        collectgarbage %q
        local peak = 0
        for _ = 1, 100000 do ctx:alloc("u8", 1):close(); peak = math.max(peak, collectgarbage "count") end
        print(peak)
      ]]
      assert.is_true(tonumber(on_device_of("64M", source:format(mode))) < 1024)
    end)

    it("so garbage stays small on a large device, in " .. mode .. " mode", function()
      local source = [[
        collectgarbage %q
        local peak = 0
        for _ = 1, 300 do ctx:alloc("u8", 16 << 20); peak = math.max(peak, used()) end
        print(peak)
      ]]
      assert.is_true(tonumber(on_device_of("8G", source:format(mode))) <= 160)
    end)
  end

  it("once more before out_of_memory", function()
    local source = 'for _ = 1, 20 do ctx:alloc("u8", 40 << 20) end print "fits"'
    assert.equal("fits\n", on_device_of("64M", source))
  end)

  it("and waits for streams that still use the garbage", function()
    local source = [[
      local stream = ctx:stream { non_blocking = true }
      for _ = 1, 20 do ctx:alloc("u8", 40 << 20):view(0, 1):fill(0, { stream = stream }) end print "fits"
    ]]
    assert.equal("fits\n", on_device_of("64M", source))
  end)

  it("but not when the script has stopped it", function()
    local source = [[
      collectgarbage "stop"
      local ok, err = pcall(function() for _ = 1, 20 do ctx:alloc("u8", 64 << 20) end end)
      print(ok, err.name, collectgarbage "isrunning")
    ]]
    assert.equal("false\tout_of_memory\tfalse\n", on_device_of("256M", source))
  end)

  it("and not for memory that the script closes itself", function()
    local source = [[
      collectgarbage("incremental", 1000, 100, 13) -- so that Lua starts no cycle of its own
      if _VERSION ~= "Lua 5.4" then collectgarbage("param", "pause", 1000) end
      collectgarbage()
      local collected = false
      setmetatable({}, { __gc = function() collected = true end })
      for _ = 1, 5 do ctx:alloc("u8", 1 << 30):close() end
      print(collected)
    ]]
    assert.equal("false\n", on_device_of("8G", source))
  end)
end)

describe("a loop of temporaries beside a large Lua heap", function()
  -- An object that has survived two collections is old, so only a full collection finalizes it.
  local SOURCE = [[
    local mode = %q
    collectgarbage(mode)
    local heap, full, peak = {}, 0, 0
    for i = 1, 400000 do heap[i] = {} end -- 30 MiB
    local model, olds = ctx:alloc("u8", 32 << 20), {}
    for i = 1, 200 do olds[i] = setmetatable({}, { __gc = function() olds.finalized = true end }) end
    collectgarbage(); collectgarbage()
    if _VERSION ~= "Lua 5.4" then collectgarbage(mode) end -- ends the major collection that the heap's growth began
    for i = 1, 200 do
      olds[i] = nil
      model:like()
      for _ = 1, 2000 do local _ = {} end -- a script's other garbage, which drives any cycle that has begun
      full, olds.finalized = full + (olds.finalized and 1 or 0), false
      peak = math.max(peak, used())
    end
    print(full, peak, #heap)
  ]]

  local function run(mode, memory)
    local full, peak = on_device_of(memory, SOURCE:format(mode)):match "(%d+)%s+(%d+)"
    return tonumber(full), tonumber(peak)
  end

  it("needs hardly any full collection in generational mode, and stays small", function()
    local full, peak = run("generational", "8G")
    assert.is_true(full <= 2, "6,400 MiB took " .. full)
    assert.is_true(peak <= 320)
  end)

  it("collects in proportion to the heap in incremental mode", function()
    local full, peak = run("incremental", "8G")
    assert.is_true(full <= 8, "6,400 MiB took " .. full)
    assert.is_true(peak <= 2200)
  end)

  it("leaves most of a small device free", function() assert.is_true(select(2, run("incremental", "1G")) <= 400) end)
end)

describe("the steps of a graph", function()
  it("share their scratch memory", function()
    local source = [[
      local cuda, size = require "cuda", 1 << 20
      local line = ctx:alloc("u8", size):fill(0):set(0, 7)
      local before = used()
      local graph = ctx:capture(function()
        for i = 1, 20 do cuda.copy(line:view(1, size - i), line:view(0, size - i)) end
      end)
      print(used() - before)
      graph:launch()
      print(line:get(20), line:get(21))
    ]]
    assert.equal("1\n7\t0\n", on_device_of("64M", source))
  end)
end)
