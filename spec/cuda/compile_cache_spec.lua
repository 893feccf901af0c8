local build = require "spec.support.build"
local core = require "cuda.core"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- `value(source, options)` prints what the macro V comes to, with "!" if that took a call to NVRTC.
local PRELUDE = [[
  local core, ctx = require "cuda.core", require("cuda").context()
  local scratch = require "spec.support.scratch"
  local nvrtc_compile, compiled = core.nvrtc_compile
  function core.nvrtc_compile(...) compiled = true; return nvrtc_compile(...) end
  local function value(source, options)
    compiled = false
    local out = ctx:alloc("i32", 1)
    local k = ctx:compile(source .. '\nextern "C" __global__ void k(int *out) { *out = V; }', options):kernel("k")
    assert(k.signature == "i32*")
    k:launch({ block = 1 }, out)
    io.write(out:get(0), compiled and "! " or " ")
  end
]]

describe("the compiler's cache", function()
  local cache, work
  before_each(function()
    cache, work = scratch.path("new/cache"), scratch.dir()
  end)

  local function run(source, env)
    needs.nvrtc()
    env = env or {}
    if env.LUACUDA_CACHE_DIR == nil then env.LUACUDA_CACHE_DIR = cache end
    return process.lua_output(PRELUDE .. source, { env = env, cwd = work })
  end

  it("serves another process, and tells sources, options and headers apart", function()
    local script = [[
      value "#define V 1"
      value "#define V 2"
      for v = 3, 4 do value("", { defines = { V = v, A = 1, B = 2, C = 3 } }) end
      for v = 5, 6 do value('#include "h"', { headers = { h = "#define V " .. v, i = "", j = "" } }) end]]
    assert.equal("1! 2! 3! 4! 5! 6! ", run(script))
    assert.equal("1 2 3 4 5 6 ", run(script))
  end)

  it("follows the contents of included files, and a file that comes to hide one", function()
    for _, folder in ipairs { "first", "second", "second/sub" } do
      lfs.mkdir(work .. "/" .. folder)
    end
    local output = run [[
      local function again() value("#include <a.h>", { include_dirs = { "first" }, options = { "-Isecond" } }) end
      scratch.write("second/a.h", '#ifndef A\n#define A\n#  include \\\n "sub/b.h"\n#endif')
      scratch.write("second/sub/b.h", '#include "../a.h"\n#define V 1')
      again(); again()
      scratch.write("second/sub/b.h", '#include "../a.h"\n#define V 2')
      again()
      scratch.write("first/a.h", "#define V 3")
      again()
      for v = 4, 5 do
        scratch.write("pre.h", "#define V " .. v)
        value("", { options = { "--pre-include=pre.h", "-I." } })
      end]]
    assert.equal("1! 1 2! 3! 4! 5! ", output)
  end)

  it("keeps nothing when a macro names the file, or the file changes during the compile", function()
    local output = run [[
      scratch.write("v.h", "#define V 1")
      value '#define NAME "v.h"\n#include NAME'
      local compile = core.nvrtc_compile
      function core.nvrtc_compile(...) scratch.write("v.h", "#define V 2"); return compile(...) end
      value '#include "v.h"'
      print(select(2, core.cache_info()))]]
    assert.equal("1! 2! 0\t0\t268435456\n", output)
  end)

  it("sees a changed file however its include or its folder is spelled", function()
    lfs.mkdir(work .. "/inc")
    lfs.mkdir(work .. "/inc ")
    local output = run [[
      for file, case in pairs {
        ["a.h"] = { '#/**/include /* why */ "a.h"' },
        ["b.h"] = { '#define B "b.h"\n%:include B' },
        ["c>.h"] = { '#include "c>.h"' },
        ["e.h"] = { '#include\f"e.h"' },
        ["f.h"] = { '/* why */ #include_next <f.h>', { include_dirs = { "." } } },
        ["inc /g.h"] = { "#include <g.h>", { include_dirs = { "inc " } } },
        ["inc/h.h"] = { '#include "h.h"', { name = "inc/a\\b.cu" } },
        ["i.h"] = { '#include "i.h"', { name = "a\\b.cu" } },
        ["inc/d.h"] = { "#include <d.h>", { options = { " -I inc" } } },
      } do
        for v = 1, 2 do
          scratch.write(file, "#define V " .. v)
          value(table.unpack(case))
        end
      end]]
    assert.equal(("1! 2! "):rep(9), output)
  end)

  it("sees a change in a file that only the toolkit's headers include", function()
    local output = run [[
      local nvrtc = core.nvrtc()
      function core.nvrtc() return nvrtc end
      nvrtc.include_dirs = { scratch.dir() }
      scratch.write(nvrtc.include_dirs[1] .. "/outer.h", '#include "inner.h"')
      scratch.write(nvrtc.include_dirs[1] .. "/inner.h", "#include <shim.h>")
      for _, v in ipairs { 1, 2, 2 } do
        scratch.write("shim.h", "#define V " .. v)
        value("#include <outer.h>", { include_dirs = { "." } })
      end]]
    assert.equal("1! 2! 2 ", output)
  end)

  it(
    "keeps nothing that holds the time of its compile",
    function() assert.equal("9! 9! ", run 'for _ = 1, 2 do value "#define V sizeof(__TIME__)" end') end
  )

  it("rebuilds an entry that is damaged, cut off or another's", function()
    local output = run [[
      local function entry() local folder = core.cache_info(); return folder .. "/" .. scratch.list(folder)[1] end
      value "#define V 9"
      local other = scratch.read(entry())
      os.remove(entry())
      value "#define V 7"
      local whole = scratch.read(entry())
      for _, damaged in ipairs { whole:gsub(", 7;", ", 8;"), whole:sub(1, -2), "", other } do
        assert(damaged ~= whole)
        scratch.write(entry(), damaged)
        value "#define V 7"
      end
      value "#define V 7"]]
    assert.equal("9! 7! 7! 7! 7! 7! 7 ", output)
  end)

  it("drops the entries least recently used to stay within its size, and no file of anyone else's", function()
    cache = scratch.file("notes.txt", ("x"):rep(5000)):gsub("/notes.txt$", "")
    local output = run(
      [[
      local lfs, keys = require "lfs", {}
      for i = 1, 4 do
        keys[i] = core.digest(tostring(i))
        if i == 4 then core.cache_get(keys[1]) end
        core.cache_put(keys[i], ("x"):rep(900))
        if i < 4 then lfs.touch(core.cache_info() .. "/" .. keys[i] .. ".luacuda", 1000 * i) end
      end
      core.cache_put(core.digest("huge"), ("x"):rep(4000))
      core.cache_put("../escape", "x")
      for i = 1, 4 do io.write(core.cache_get(keys[i]) and i or "-") end]],
      { LUACUDA_CACHE_SIZE = "3k" }
    )
    assert.equal("1-34", output)
    assert.equal(4, #scratch.list(cache))
    assert.equal(5000, lfs.attributes(cache .. "/notes.txt", "size"))
  end)

  it("never shows one process a part of what another writes", function()
    local writer = scratch.file(
      "writer.lua",
      [[
      local core = require "cuda.core"
      local key = core.digest("shared")
      for _ = 1, 40 do
        core.cache_put(key, arg[1]:rep(50000))
        assert(#core.cache_get(key) == 50000)
      end
      io.write("done ")]]
    )
    local command = process.quote(build.lua, writer)
    local output =
      process.output(("%s a & %s b & wait"):format(command, command), { env = { LUACUDA_CACHE_DIR = cache } })
    assert.equal("done done ", output)
    assert.equal(1, #scratch.list(cache))
  end)

  it("lives in the home folder, and is no loss where that cannot be written", function()
    local twice = 'value "#define V 1"; value "#define V 1"'
    local function at_home(home)
      local env = { HOME = home, XDG_CACHE_HOME = false, LUACUDA_CACHE_DIR = false }
      return run(twice, env)
    end
    assert.equal("1! 1 ", at_home(work))
    assert.equal(1, #scratch.list(work .. "/.cache/luacuda"))
    assert.equal("1! 1! ", at_home(scratch.file("not a folder", "")))
    assert.equal("1! 1! ", at_home(false))
  end)

  it("is turned off by a size of 0, and names a size that it cannot read", function()
    assert.equal("1! \n", run('value "#define V 1"; print(core.cache_info())', { LUACUDA_CACHE_SIZE = "0" }))
    assert.is_nil(lfs.attributes(cache))
    assert.matches("LUACUDA_CACHE_SIZE is 'lots'", run('print(pcall(value, ""))', { LUACUDA_CACHE_SIZE = "lots" }))
  end)

  it("digests as sha256sum does", function()
    local paths, digests = {}, {}
    for i, length in ipairs { 0, 1, 55, 56, 63, 64, 65, 119, 120, 100000 } do
      local bytes = ("\0\xFFabc"):rep(length):sub(1, length)
      paths[i] = scratch.write(work .. "/" .. i, bytes)
      digests[i] = ("%s  %s\n"):format(core.digest(bytes), paths[i])
    end
    assert.equal(process.output { needs.program("sha256sum"), table.unpack(paths) }, table.concat(digests))
  end)
end)
