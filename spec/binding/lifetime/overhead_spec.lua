local build = require "spec.support.build"
local cuda = require "cuda"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local HEADER = ".version 7.0\n.target sm_75\n.address_size 64\n"
local LARGE = HEADER .. ".visible .global .b8 table[33554432];"

-- Lua's own pacing then never collects in these specs, as beside a very large heap.
local PRELUDE = [[
  local cuda, gpu, file = require "cuda", require "cuda.gpu", require "cuda.file"
  local ctx = cuda.context()
  collectgarbage("incremental", 1000)
  if _VERSION ~= "Lua 5.4" then collectgarbage("param", "pause", 1000) end
  local ballast = ("x"):rep(16 << 20)
  collectgarbage()
]]

describe("dropped objects drive the collector:", function()
  for name, case in pairs {
    contexts = { "cuda.context()", 12, 3 },
    streams = { "ctx:stream()", 3000, 1100 },
    events = { "ctx:event()", 70000, 33000 },
    textures = { "ctx:texture(data)", 20000, 8300 },
    graphs = { "stream:capture(function() data:fill(1, { stream = stream }) end)", 1500, 520 },
    ["small modules"] = { ("ctx:load_module(%q)"):format(HEADER), 3000, 1100 },
    ["modules, by their variables"] = { ("ctx:load_module(%q)"):format(LARGE), 12, 5 },
    ["linked modules"] = { ("ctx:link { %q }"):format(LARGE), 12, 5 },
    ["exported buffers"] = { "shared(ctx:alloc('u8', 1))", 200, 70 },
    ["exported events"] = { "shared(ctx:event { interprocess = true })", 200, 70 },
  } do
    it(name, function()
      local maker, count, limit = table.unpack(case)
      local script = PRELUDE
        .. [[
        local data, stream = ctx:alloc("f32", 4), ctx:stream { non_blocking = true }
        local function shared(object) object:ipc_handle() return object end
        local alive, made, gone, peak = setmetatable({}, { __mode = "v" }), 0, 0, 0
        for i = 1, %d do
          alive[i] = %s
          while gone < i - 1 and not alive[gone + 1] do gone = gone + 1 end
          peak = math.max(peak, i - gone)
        end
        print(peak)
      ]]
      local peak = tonumber(process.lua_output(script:format(count, maker)))
      assert(peak <= limit, peak .. " were alive at once")
    end)
  end

  it("not while it is stopped, and not when they were closed", function()
    local script = PRELUDE
      .. [[
      local witness = setmetatable({ {} }, { __mode = "v" })
      for _ = 1, 3000 do ctx:stream():close() end
      collectgarbage("stop")
      for _ = 1, 3000 do ctx:stream() end
      print(witness[1] ~= nil)
    ]]
    assert.equal("true\n", process.lua_output(script))
  end)

  it("before a link gives up for lack of memory", function()
    needs.cpu_driver("it fills the device")
    local ctx <close> = cuda.context()
    local filler = { ctx:alloc("u8", ctx:memory_info() - (16 << 20)) }
    collectgarbage()
    ctx:alloc("u8", 1):close() -- so that the filler counts as settled
    table.remove(filler)
    assert.equal("module", cuda.type(ctx:link { LARGE }))
  end)
end)

for name, call in pairs {
  ["buf:ipc_handle"] = "data:ipc_handle()",
  ["event:ipc_handle"] = "ctx:event({ interprocess = true }):ipc_handle()",
  ["ctx:compile"] = "ctx:compile '__global__ void k() {}'",
  ["cuda.pollfd"] = "cuda.pollfd()",
  ["file.save"] = "file.save(data, image)",
  ["file.load"] = "file.load(ctx, image)",
  ["ctx:load_module_file"] = "ctx:load_module_file(ptx)",
} do
  describe(name, function()
    it("collects when no descriptor is left", function()
      if name == "ctx:compile" then needs.nvrtc() end
      local script = PRELUDE
        .. [[
        local data, image, ptx = ctx:alloc("u8", 1):fill(1), ...
        while io.open(image) do end
      ]]
        .. call
        .. " print 'done'"
      local files = { scratch.file("a.pgm", "P2 1 1 255 0"), scratch.file("a.ptx", HEADER) }
      local command = process.quote(build.lua, scratch.file("script.lua", script), table.unpack(files))
      assert.equal("done\n", process.output("ulimit -n 128; exec " .. command))
    end)
  end)
end
