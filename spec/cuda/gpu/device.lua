-- Runs Lua functions on the device for the specs, and keeps the PTX of all that they compile for ptxas to judge.
-- Require it before cuda.gpu.
local assert = require "luassert"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local device = {}

local compiled, compile = {}, require "cuda.gpu.compile"

package.loaded["cuda.gpu.compile"] = function(request)
  local name, body, parameters = compile(request)
  compiled[#compiled + 1] = parameters and body
  return name, body, parameters
end

local gpu = require "cuda.gpu"

--- How many times the compiler has run.
function device.compilations() return #compiled end

--- The PTX that the compiler gave last.
function device.latest() return compiled[#compiled] end

--- A linear buffer that holds these numbers.
function device.buffer(ctx, type, numbers)
  return ctx:alloc(type, #numbers // tonumber(type:match("x(%d)$") or 1)):write(numbers)
end

--- `fn` of each row of the columns, each { type, numbers }, as stored in elements of `type`.
function device.apply(ctx, fn, type, ...)
  local sources = {}
  for i, column in ipairs { ... } do
    sources[i] = device.buffer(ctx, column[1], column[2])
  end
  return gpu.map(fn, ctx:alloc(type, sources[1].width), table.unpack(sources)):totable()
end

--- What one thread of `fn` leaves in a zeroed buffer, which is its first argument.
function device.run(ctx, type, count, fn, ...)
  local out = ctx:alloc(type, count):write(("\0"):rep(ctx:alloc(type, count).size))
  gpu.kernel(fn):launch({ threads = 1 }, out, ...)
  return out:totable()
end

--- Whether two numbers are the same, telling -0.0 from 0.0 and taking NaN as itself.
function device.same(x, y) return x == y and (x ~= 0 or 1 / x == 1 / y) or x ~= x and y ~= y end

-- Starting ptxas costs more than a small kernel does, so the modules are joined, with their own names kept apart.
local function joined()
  local parts, seen, files = { ".version 7.0\n.target sm_70\n.address_size 64\n" }, {}, 0
  local function once(text)
    local repeated = seen[text]
    seen[text] = true
    return repeated and "" or text
  end
  for i, body in ipairs(compiled) do
    local first = files
    body = once(body):gsub("%.extern .-;\n", once):gsub("%f[^\n%z]%.func .-\n}\n", once)
    body = body
      :gsub("lua_constants_", "%0" .. i .. "_")
      :gsub("fault_names", "%0" .. i)
      :gsub("failed_launches", "%0" .. i)
      :gsub("%.entry [%w_]+", "%0_" .. i)
    parts[#parts + 1] = body:gsub('(%.%l+ )(%d+)( [%d"])', function(directive, file, rest)
      files = directive == ".file " and files + 1 or files
      return directive .. first + tonumber(file) .. rest
    end)
  end
  return table.concat(parts, "\n")
end

--- Fails unless ptxas takes, without a warning, everything compiled so far.
function device.assemble()
  local ptxas, path = needs.ptxas(), scratch.file("kernels.ptx", joined())
  assert.is_true(#compiled > 0)
  for _, target in ipairs { "sm_75", "sm_90" } do
    process.output { ptxas, "-O0", "--warning-as-error", "-arch", target, path, "-o", path .. ".cubin" }
  end
  -- ptxas holds a module to its `.target` whatever it assembles for. The launcher refuses f64 additions there.
  local oldest = joined():gsub("%.target sm_70", ".target sm_35"):gsub("(atom%.%l+%.)add%.f64", "%1exch.b64")
  process.output { ptxas, "-O0", "-arch", "sm_75", scratch.write(path, oldest), "-o", path .. ".cubin" }
end

--- Does the same for sm_90 alone, in a third of the time, for a file with many large kernels.
function device.assemble_once()
  local ptxas, path = needs.ptxas(), scratch.file("kernels.ptx", joined())
  assert.is_true(#compiled > 0)
  process.output { ptxas, "-O0", "--warning-as-error", "-arch", "sm_90", path, "-o", path .. ".cubin" }
end

return device
