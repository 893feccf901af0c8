local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local support = require "spec.cuda.file.support"

local LOAD = [[
  local ctx, file = require("cuda").context(), require "cuda.file"
  for _, path in ipairs(arg) do
    local ok, err = pcall(file.load, ctx, path)
    print(ok and "loaded" or err.name .. " " .. err.message)
  end
]]

local function need_codecs()
  for _, name in ipairs { "libpng", "TurboJPEG", "zlib" } do
    needs.library(name)
  end
end

describe("under a cap on memory, file.load", function()
  --- The file is lengthened with a hole, which takes no room on the disk.
  local function sparse(bytes, size)
    local path = scratch.file("large", bytes)
    process.output { "truncate", "-s", ("+%d"):format(size), path }
    return path
  end

  local function outcome(path)
    need_codecs()
    needs.cpu_driver "NVIDIA's driver reserves more addresses than the cap"
    needs.no_sanitizer "it reserves more addresses than the cap"
    local command = "ulimit -v 400000; ulimit -t 10; exec "
      .. process.quote(build.lua, scratch.file("load.lua", LOAD), path)
    local result = process.run(command, { env = { LUACUDA_CPU_MEMORY = "64M" } })
    assert.equal("", result.stderr)
    return result.stdout
  end

  for name, start in pairs {
    npy = support.npy("<f4", "(1000000000,)"),
    PGM = "P5 50000 80000 255 ",
    PNG = support.png(50000, 50000, 8, 0, "", nil, 1),
    JPEG = support.jpeg(50000, 50000),
  } do
    it(
      "refuses a file too large for the device before reading it: " .. name,
      function() assert.matches("^out_of_memory .*large: there is no room for", outcome(sparse(start, 4000000000))) end
    )

    it(
      "refuses a small file that claims a huge image: " .. name,
      function() assert.matches("^invalid_value .*tiny: the file is cut off", outcome(scratch.file("tiny", start))) end
    )
  end

  it("refuses an archive that outgrows the device before expanding any of it", function()
    local members = {}
    for i = 1, 9 do
      local header = support.npy("|u1", "(10000000,)")
      -- After the header, the data is not even valid.
      local data = "\0" .. support.deflated(header):sub(2) .. "\0" .. support.deflated("x"):sub(2) .. ("\7"):rep(10000)
      members[i] = { i .. ".npy", "", method = 8, data = data, size = #header + 10000000 }
    end
    assert.matches(
      "^out_of_memory .*member '7.npy': there is no room",
      outcome(scratch.file("a.npz", support.zip(members)))
    )
  end)
end)

describe("cuda.file", function()
  it("names the package of a missing library, and reads the other formats", function()
    local env = { LUACUDA_PNG = "none", LUACUDA_TURBOJPEG = "none", LUACUDA_ZLIB = "none" }
    local args = {}
    for i, bytes in ipairs { support.png(1, 1, 8, 0, "\0\0"), support.jpeg(16, 8), support.zip {}, "P2 1 1 255 0" } do
      args[i] = scratch.file("a", bytes)
    end
    local script = LOAD
      .. [[
      print(select(2, pcall(file.save, ctx:alloc("u8", 1), arg[1] .. ".png")).message)
      print(file.available "png", file.available "a.JPG", file.available "gif", (file.available ".npy"))
    ]]
    local lines =
      "^not_supported [^\n]*libpng16%-16.*\nnot_supported [^\n]*libturbojpeg0.*\nnot_supported [^\n]*zlib1g.*\n"
    assert.matches(
      lines .. "loaded\n.*libpng16%-16.*\nfalse\tfalse\tfalse\ttrue\n$",
      process.lua_output(script, { env = env, args = args })
    )
  end)

  it("prints nothing for a file that a library warns of", function()
    need_codecs()
    local png = support.png(1, 1, 8, 4, "\0\0\0", support.chunk("tRNS", "\0\1")) -- needless beside an alpha channel
    local result = process.lua(LOAD, { args = { scratch.file("a", png), scratch.file("b", support.jpeg(64, 8)) } })
    assert.matches("^loaded\ninvalid_value [^\n]*\n$", result.stdout)
    assert.equal("", result.stderr)
  end)

  for _, kind in ipairs { "zip", "exif", "png" } do
    it("loads or cleanly refuses mutated files: " .. kind, function()
      need_codecs()
      local output = process.succeeded(process.script("spec/fuzz/mutate.lua", { args = { "1500x", 1, kind } }))
      local loaded, refused = output:match("(%d+) loaded, (%d+) refused")
      assert.is_true(tonumber(loaded) > 10 and tonumber(refused) > 10)
    end)
  end
end)
