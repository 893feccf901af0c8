local process = require "spec.support.process"
local stage = require "spec.binding.embed.support.stage"

describe("two states on two threads that share a context", function()
  local program
  setup(
    function() program = stage.program { files = { "spec/binding/embed/support/pair.c" }, flags = { "-pthread" } } end
  )

  local PRELUDE = [[
    local cuda, gpu = require "cuda", require "cuda.gpu"
    local ctx <close> = cuda.primary_context()
    local stream, data = ctx:stream(), ctx:alloc("i32", 1):write { 7 }
  ]]

  local function run(first, second)
    local result = process.run({ program, PRELUDE .. first, PRELUDE .. second }, { env = stage.env(), timeout = 60 })
    assert.message(result.stderr).equal(0, result.status)
    assert.is_nil(result.stderr:match "luacuda: [^\n]*bounds")
  end

  for _, recorder in ipairs { "stream", "ctx" } do
    for name, work in pairs {
      reads = "assert(data:fill(8):get(0) == 8)",
      ["synchronizes the context"] = "data:fill(8, { stream = stream }) ctx:synchronize() assert(stream:query())",
      ["allocates, launches and frees"] = 'gpu.map(math.abs, ctx:alloc("i32", 1), data):close()',
      ["captures too"] = "ctx:capture(function() data:fill(8) end):launch() assert(data:get(0) == 8)",
      ["closes its reference"] = 'ctx:alloc("i32", 1, { stream = stream }):fill(1) ctx:close()',
    } do
      it(("both succeed when one is in %s:capture and the other %s"):format(recorder, name), function()
        local capturer = ([[
          meet()
          local graph = %s:capture(function()
            data:fill(1, { stream = stream })
            meet() meet()
            data:fill(2, { stream = stream })
          end)
          assert(data:get(0) == 7)
          graph:launch()
          assert(data:get(0) == 2)
        ]]):format(recorder)
        run(capturer, ("meet() meet() %s meet()"):format(work))
      end)
    end
  end

  it(
    "each hear only of their own failed checks",
    function()
      run(
        [[gpu.kernel(function(out) out[5] = 1 end):launch({ block = 1 }, data)
        meet() meet()
        assert(tostring(select(2, pcall(data.read, data))):find "out of bounds")]],
        "meet() gpu.map(math.abs, data, data) ctx:synchronize() meet()"
      )
    end
  )
end)
