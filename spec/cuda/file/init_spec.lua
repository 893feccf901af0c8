local build = require "spec.support.build"
local cuda = require "cuda"
local file = require "cuda.file"
local lfs = require "lfs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

describe("cuda.file", function()
  local ctx, buf
  lazy_setup(function()
    ctx = cuda.context()
    buf = ctx:alloc_pitch("u8", 2, 2):write("abcd")
  end)
  lazy_teardown(function() ctx:close() end)

  it("takes an odd path as it stands, and replaces the file there", function()
    local name = [[-it's "100%s" $(é).pgm]]
    local path = scratch.file(name, "old")
    file.save(buf, path)
    assert.equal("P5\n2 2\n255\nabcd", scratch.read(path))
    assert.equal("abcd", file.load(ctx, path):read())
    assert.same({ name }, scratch.list(path:match("^(.*)/")))
  end)

  it("saves through a chain of links, whether or not their target exists", function()
    local here, there = scratch.dir(), scratch.dir()
    assert(lfs.link(there .. "/middle", here .. "/out.pgm", true) and lfs.link("real", there .. "/middle", true))
    for _, text in ipairs { "1234", "5678" } do
      file.save(ctx:alloc_pitch("u8", 2, 2):write(text), here .. "/out.pgm")
      assert.equal("P5\n2 2\n255\n" .. text, scratch.read(there .. "/real"))
      assert.equal("link", lfs.symlinkattributes(here .. "/out.pgm", "mode"))
      assert.same({ { "out.pgm" }, { "middle", "real" } }, { scratch.list(here), scratch.list(there) })
    end
    assert(lfs.link("loop.pgm", here .. "/loop.pgm", true))
    assert.matches("symbolic links", raises.cuda("operating_system", file.save, buf, here .. "/loop.pgm").message)
  end)

  it("keeps the mode of the file that it replaces", function()
    for mode, permissions in pairs { ["600"] = "rw-------", ["775"] = "rwxrwxr-x" } do
      local path = scratch.file("old.pgm", "old")
      process.output { "chmod", mode, path }
      file.save(buf, path)
      assert.same({ permissions, 15 }, { lfs.attributes(path, "permissions"), lfs.attributes(path, "size") })
    end
  end)

  it("writes into a FIFO, and leaves it one", function()
    local path = scratch.path("pipe.pgm")
    process.output { "mkfifo", path }
    local script = [[require("cuda.file").save(require("cuda").context():alloc_pitch("u8", 1, 1):write("x"), ...)]]
    local save = process.quote(build.lua, scratch.file("save.lua", script), path)
    assert.equal(
      "P5\n1 1\n255\nx",
      process.output(save .. " & cat " .. process.quote(path) .. "; wait", { timeout = 30 })
    )
    assert.equal("named pipe", lfs.attributes(path, "mode"))
  end)

  it("leaves the old file whole, and no other, when the disk fills", function()
    local path = scratch.file("old.npy", "the old contents")
    local script = [[require("cuda.file").save(require("cuda").context():alloc("u8", 1 << 24):fill(0), ...)]]
    local command = process.quote(build.lua, scratch.file("save.lua", script), path)
    -- A limit on file size stands in for the full disk.
    local result = process.run("trap '' XFSZ; ulimit -f 4096; exec " .. command)
    assert.matches("operating_system.*cannot write .*old.npy: File too large", result.stderr)
    assert.equal("the old contents", scratch.read(path))
    assert.same({ "old.npy" }, scratch.list(path:match("^(.*)/")))
  end)

  it("names the path that it cannot read or write", function()
    local folder = scratch.path("folder.pgm")
    assert(lfs.mkdir(folder))
    for _, err in ipairs {
      raises.cuda("file_not_found", file.load, ctx, folder .. "/absent.pgm"),
      raises.cuda("operating_system", file.load, ctx, folder),
      raises.cuda("operating_system", file.save, buf, folder),
      raises.cuda("operating_system", file.save, buf, folder .. "/absent/a.pgm"),
    } do
      assert.matches(folder, err.message, 1, true)
    end
  end)

  it("reads from a pipe", function()
    local script = [[io.write(require("cuda.file").load(require("cuda").context(), "/dev/stdin"):read())]]
    assert.equal("AB", process.output("echo P2 2 1 255 65 66 | " .. process.quote(build.lua, "-e", script)))
  end)

  for bytes, said in pairs {
    [""] = "empty",
    ["GIF89a"] = "GIF image; convert it",
    ["RIFF\1\2\0\0WEBP"] = "WebP",
    ["P4 1 1\n\0"] = "PBM",
    ["\xff\xfeP\0002\0"] = "UTF-16",
    ["hello"] = "not a PNG, JPEG, PGM, PPM, .npy or .npz file",
  } do
    it(
      "says what it was given: " .. said,
      function()
        assert.matches(
          said,
          raises.cuda("not_supported", file.load, ctx, scratch.file("a.ppm", bytes)).message,
          1,
          true
        )
      end
    )
  end

  it("refuses wrong arguments, at the caller's line", function()
    local path = scratch.file("a.pgm", "P2 1 1 255 0")
    local err = raises.argument("#1 to 'load' (context expected, got buffer)", function() file.load(buf, path) end)
    assert.matches("^[^:]*init_spec.lua:", err)
    raises.argument("buffer expected, got string", file.save, path, buf)
    raises.argument("path expected, got nil", file.load, ctx)
    raises.argument("zero byte", file.save, buf, path .. "\0.pgm")
    raises.argument(".pgm, .ppm, .pnm, .npy or .npz", file.save, buf, scratch.path("a.gif"))
    raises.argument("the options must be a table, got 3", file.load, ctx, path, 3)
    raises.argument("'chanels'; the valid ones are: channels, scale", file.load, ctx, path, { chanels = 1 })
    raises.argument("1, 2, 3 or 4", file.load, ctx, path, { channels = 5 })
  end)

  it("keeps the old file when the buffer is closed", function()
    local path, closed = scratch.file("a.pgm", "old"), ctx:alloc("u8", 1)
    closed:close()
    raises.cuda("invalid_handle", file.save, closed, path)
    assert.equal("old", scratch.read(path))
  end)

  it("touches no file in restricted mode, through any of its modules", function()
    local path = scratch.file("a.pgm", "P2 1 1 255 0")
    local script = [[
      local ctx, file, path = require("cuda").context(), require "cuda.file", ...
      local function refusal(...) io.write(select(2, pcall(...)).name, " ") end
      require("cuda.core").restrict()
      refusal(file.load, ctx, path)
      refusal(file.save, ctx:alloc("u8", 1), path)
      refusal(require("cuda.file.input").open, path)
      refusal(require("cuda.core").save_file, path, "new")
      refusal(file.save, ctx:alloc("f32", 1), path .. ".png")
      refusal(file.save, {}, path .. ".npz")
      for _, name in ipairs { "decode_png", "encode_png", "decode_jpeg", "encode_jpeg", "zlib_open", "crc32" } do
        refusal(require("cuda.core")[name])
      end
    ]]
    assert.equal(("not_permitted "):rep(12), process.lua_output(script, { args = { path } }))
    assert.equal("P2 1 1 255 0", scratch.read(path))
  end)

  it("loads or cleanly refuses mutated files", function()
    local output = process.succeeded(process.script("spec/fuzz/mutate.lua", { args = { "3000x", 1 } }))
    local loaded, refused = output:match("(%d+) loaded, (%d+) refused")
    assert.is_true(tonumber(loaded) > 100 and tonumber(refused) > 100)
  end)
end)
