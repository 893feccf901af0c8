local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- What an expression gives in a child with these settings, or the error that it raises.
local function shown(expression, env)
  local script = [[local cuda, core = require "cuda", require "cuda.core"
    print((select(2, pcall(function() return %s end))))]]
  env.LUACUDA_DRIVER = env.LUACUDA_DRIVER or "cpu"
  return (process.lua_output(script:format(expression), { env = env }):gsub("\n$", ""))
end

describe("a setting", function()
  local READERS = {
    LUACUDA_CPU_MEMORY = "cuda.device(0).total_memory",
    LUACUDA_CACHE_SIZE = "select(4, core.cache_info())",
  }
  for name, expression in pairs(READERS) do
    it(name .. " takes a size in any usual spelling", function()
      local sizes = { ["1GB"] = 1 << 30, ["256MiB"] = 256 << 20, [" 3 mib\r"] = 3 << 20, ["1t"] = 1 << 40 }
      sizes["70000 B"], sizes['"64kb"'], sizes["0100000"] = 70000, 64 << 10, 100000
      for text, bytes in pairs(sizes) do
        assert.equal(tostring(bytes), shown(expression, { [name] = text }), text)
      end
      assert.equal(shown(expression, { [name] = false }), shown(expression, { [name] = " " }))
    end)

    it(name .. " names itself and a value that is no size", function()
      for _, text in ipairs { "lots", "-1", "1,5G", "1iB", "1GBB", "1 0", "18446744073709551617", "16777217T" } do
        assert.matches(("%s is '%s'"):format(name, text), shown(expression, { [name] = text }), 1, true)
      end
    end)
  end

  it("takes a word in any case, and a count between spaces", function()
    for _, text in ipairs { "CPU", " Cpu\r", "'cpu'" } do
      assert.equal("cpu", shown("cuda.load().kind", { LUACUDA_DRIVER = text }))
    end
    assert.equal("cpu", shown('cuda.load "CPU" and cuda.load " cpu ".kind', { LUACUDA_DRIVER = "nvidia" }))
    assert.matches("must be auto, nvidia, cpu", shown("cuda.load()", { LUACUDA_DRIVER = "cpus" }))
    assert.equal("3", shown("#cuda.devices()", { LUACUDA_CPU_DEVICES = " 3 " }))
    local load = 'cuda.type(cuda.context():load_module(require("spec.support.images").saxpy))'
    assert.equal("module", shown(load, { LUACUDA_CPU_SIMD = " Scalar" }))
    assert.matches("LUACUDA_CPU_SIMD is 'scalars'", shown(load, { LUACUDA_CPU_SIMD = "scalars" }))
  end)

  it("takes a path between spaces or quotes, or below the home folder", function()
    local home = scratch.dir()
    for _, text in ipairs { home .. "/My Cache ", ('"%s/My Cache"'):format(home), "~/My Cache" } do
      assert.equal(home .. "/My Cache", shown("core.cache_info()", { LUACUDA_CACHE_DIR = text, HOME = home }))
    end
    assert.equal("custom", shown("cuda.load().kind", { LUACUDA_DRIVER = build.cpu_driver .. "\r" }))
    assert.equal("table", shown("type((core.nvrtc()))", { LUACUDA_NVRTC = " " .. needs.nvrtc() .. " " }))
  end)
end)
