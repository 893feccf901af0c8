local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local stage = require "spec.binding.embed.support.stage"

describe("the minimal host", function()
  local SOURCE = "examples/embed/minimal.c"

  for language, cxx in pairs { C = false, ["C++"] = true } do
    it(("builds as %s from the installed files, and finds the driver unaided"):format(language), function()
      local program = stage.program { files = { SOURCE }, cxx = cxx }
      local output = process.output({ program }, { env = stage.env(), cwd = scratch.dir() })
      assert.equal("640\t480\t200\t10\nafter the revoke: invalid_handle\n", output)
    end)
  end

  it("is under 60 lines", function() assert.is_true(select(2, scratch.read(SOURCE):gsub("\n", "")) < 60) end)
end)

describe("the FFmpeg host", function()
  local FOLDER = "examples/embed/ffmpeg/"
  local INVERT, NEGATIVE = FOLDER .. "invert.lua", "lutyuv=y=255-val:u=255-val:v=255-val"
  local program

  local function ffmpeg(...) return process.output { needs.program("ffmpeg"), "-v", "error", ... } end

  local function pixels(path, filter) return ffmpeg("-i", path, "-vf", filter or "null", "-f", "rawvideo", "-") end

  local function video(name, size, ...)
    local path = scratch.path(name)
    local command = { "-f", "lavfi", "-i", "testsrc=size=" .. size, "-frames:v", "3", "-pix_fmt", "yuv420p", ... }
    command[#command + 1] = path
    ffmpeg(table.unpack(command))
    return path
  end

  local function host()
    needs.program("ffmpeg")
    program = program
      or stage.program {
        files = { FOLDER .. "main.c", FOLDER .. "script.c", FOLDER .. "video.c" },
        packages = { "libavformat", "libavcodec", "libavutil", "libswscale" },
        flags = { "-O0" },
      }
    return program
  end

  local function filter(input, script, output)
    output = output or scratch.path("out.y4m")
    return process.run({ host(), input, script, output }, { env = stage.libcuda_env() }), output
  end

  for _, size in ipairs { "640x480", "322x242", "33x17" } do
    it("inverts a video of " .. size .. " as FFmpeg's own filter does, byte for byte", function()
      local input = video("in.mkv", size, "-c:v", "mpeg4", "-bf", "1")
      local result, output = filter(input, INVERT)
      assert.same({ 0, "" }, { result.status, result.stderr })
      local expected = pixels(input, NEGATIVE)
      local width, height = size:match("(%d+)x(%d+)")
      assert.equal(3 * (width * height + 2 * ((width + 1) // 2) * ((height + 1) // 2)), #expected)
      assert.is_true(pixels(output) == expected)
    end)
  end

  it("reports a script that raises with its line, and lets that frame pass through", function()
    local script = scratch.file(
      "faulty.lua",
      [[
      local stray = require("cuda.gpu").kernel(function(y) y[0][y.width] = 1 end)
      return function(frame)
        frame.y:fill(9)
        frame.uv:fill(9)
        if frame.number == 0 then frame.y:view(0, 0, 99, 99) end
        if frame.number == 1 then stray:launch({ threads = 1 }, frame.y) end
        if frame.number == 2 then frame.y.context:close() end
      end]]
    )
    local input = video("in.y4m", "16x8")
    local result, output = filter(input, script)
    assert.equal(0, result.status)
    assert.matches("^frame 0 passes through: [^\n]*faulty.lua:5: [^\n]*out of range", result.stderr)
    assert.matches("\nframe 1 passes through: [^\n]*faulty.lua:1", result.stderr)
    assert.equal(pixels(input):sub(1, 2 * 192) .. ("\9"):rep(192), pixels(output))
  end)

  it("gives the line of an error that names none, once for the frames that repeat it", function()
    local script = scratch.file("bare.lua", "return function(f)\nif f.number < 2 then error {} end\nerror('no', 0) end")
    local result = filter(video("in.y4m", "16x8"), script)
    assert.matches("^frame 0 [^\n]*bare.lua:2: raised a table\nframe 2 [^\n]*bare.lua:3: no\n$", result.stderr)
  end)

  it("loads the script again when the file changes, a broken one too", function()
    local folder = scratch.dir()
    scratch.write(folder .. "/frame", "FRAME\n" .. ("\1"):rep(64 * 64 * 3 // 2))
    -- Each frame is sent only once the one before it has come out.
    local session = [[
      send() {
        echo "$2" >new.lua && mv new.lua script.lua && cat frame
        until [ "$(grep -ao FRAME out.y4m | wc -l)" = "$1" ] || [ -e ended ]; do sleep 0.02; done
      }
      fill() { echo "return function(frame) frame.y:fill($1) end"; }
      touch script.lua out.y4m
      {
        echo 'YUV4MPEG2 W64 H64 F25:1'
        send 1 "$(fill 2)"; send 2 "$(fill 3)"; send 3 'return ('; send 4 "$(fill 4)"
      } | { "$HOST" - script.lua out.y4m; status=$?; touch ended; exit $status; }]]
    local env = stage.libcuda_env()
    env.HOST = host()
    local result = process.run(session, { env = env, cwd = folder })
    assert.equal(0, result.status)
    assert.matches("^frame 2 passes through: script.lua:2: unexpected symbol[^\n]*\n$", result.stderr)
    local firsts = ""
    for first in scratch.read(folder .. "/out.y4m"):gmatch("FRAME\n(.)") do
      firsts = firsts .. first
    end
    assert.equal("\2\3\1\4", firsts)
  end)

  it("refuses bad input by name, and leaves an old output alone", function()
    local good, old = video("in.y4m", "16x8"), scratch.file("old.y4m", "old")
    local cases = {
      { "absent.mkv", INVERT, old, "absent.mkv: No such file" },
      { good, "absent.lua", old, "absent.lua: No such file" },
      { old, INVERT, old, "would overwrite the input" },
    }
    for _, case in ipairs(cases) do
      local result = filter(table.unpack(case, 1, 3))
      assert.equal(1, result.status)
      assert.matches(case[4], result.stderr, 1, true)
      assert.equal("old", scratch.read(old))
    end
  end)
end)
