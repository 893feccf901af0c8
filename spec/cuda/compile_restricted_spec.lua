local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- Restricted mode cannot be left, so each case has a process of its own. `try` prints the name of the error, or "ok".
local PRELUDE = [[
  local cuda, core, images = require "cuda", require "cuda.core", require "spec.support.images"
  local ctx, path = cuda.context(), arg[1]
  local x = ctx:alloc("f32", 1):fill(1)
  local address = x.address
  core.restrict()
  local function try(...)
    local ok, err = pcall(...)
    assert(not tostring(err):find("secret_text"), "the file was read")
    io.write(ok and "ok" or cuda.is_error(err) and err.name or err, " ")
  end
  local function compile(...) try(ctx.compile_ptx, ctx, ...) end
]]

describe("kernels in restricted mode", function()
  local folder
  local function run(source)
    needs.nvrtc()
    local path = scratch.file("private.h", "secret_text")
    folder = path:match("^(.*)/")
    return process.lua_output(
      PRELUDE .. source,
      { args = { path }, cwd = folder, env = { LUACUDA_CACHE_DIR = folder } }
    )
  end

  it("compile with headers in memory and harmless options, and leave nothing on disk", function()
    local output = run [[
      local source = '#include <luacuda/pitched.cuh>\n# include "my/gain.h" // we include it\n'
        .. 'extern "C" __global__ void k(luacuda::pitched<float> p) { p(0) *= GAIN + N; }'
      local options = { headers = { ["my/gain.h"] = "#define GAIN 2" }, defines = { N = 3 } }
      options.options = { "--std=c++17", "-w" }
      ctx:compile(source, options):kernel("k"):launch({ block = 1 }, x)
      print(x:get(0), core.nvrtc().path)]]
    assert.equal("5.0\tnil\n", output)
    assert.same({ "private.h" }, scratch.list(folder))
  end)

  it("cannot include a file by its path or through a macro", function()
    local output = run [[
      for _, form in ipairs {
        '#include "%s"', '#  include<%s>', '#import "%s"', '#embed "%s"',
        '#include /**/ "%s"', '#define F "%s"\n#include F', '#include_next "%s"',
        '#if __has_include("%s")\n#endif', '#include "a/../..%s"',
      } do
        compile(form:format(path))
      end
      compile('#include "h"', { headers = { h = ('#include "%s"'):format(path) } })]]
    assert.equal(("not_permitted "):rep(10), output)
  end)

  it("find no file beside the source, in the current folder or in the toolkit", function()
    local output = run [[
      compile '#include "private.h"'
      compile('#include "private.h"', { name = path .. ".cu" })
      compile('#include "h"', { headers = { h = '#include "private.h"' } })
      compile('#include <private.h>', { options = { "-DA -I." } })
      compile "#include <cuda_fp16.h>"]]
    assert.equal(("invalid_source "):rep(5), output)
  end)

  it("refuse options and calls that reach files", function()
    local output = run [[
      for _, option in ipairs { "-I.", "--pre-include=h", "-include=h", "--time=t", "-pch", "-Xptxas=-v", "w" } do
        compile("", { options = { option } })
      end
      try(ctx.load_module_file, ctx, path)
      try(core.read_file, path)
      try(core.cache_put, core.digest(""), "")
      compile("", { include_dirs = { "." } })]]
    assert.matches("^" .. ("not_permitted "):rep(10) .. ".*'include_dirs' is not allowed", output)
    assert.same({ "private.h" }, scratch.list(folder))
  end)

  it("take no integer for a pointer but null", function()
    local output = run [[
      local saxpy = ctx:load_module(images.saxpy):kernel("saxpy", "i32, f32, f32*, f32*"):bind { block = 1 }
      try(saxpy, 1, 1, address, x)
      try(saxpy, 0, 1, 0, x)]]
    assert.equal("not_permitted ok ", output)
  end)
end)
