-- Holds `make help` and the manual's commands against the targets that make really has.
-- It also tries builds that must stop.
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

-- The variables of the make that runs the specs must not reach these.
local ALONE = { env = { MAKEFLAGS = false, MAKELEVEL = false, LC_ALL = "C" } }

local function set_of(text, pattern)
  local set = {}
  for name in text:gmatch(pattern) do
    set[name] = true
  end
  return set
end

describe("`make help`", function()
  local listed

  setup(function() listed = set_of(process.output({ "make", "help" }, ALONE), "\n  (%S+) +%u") end)

  it("lists every target that is not internal, and no other", function()
    local database = process.output({ "make", "--print-data-base", "--no-builtin-rules", "ci-steps" }, ALONE)
    local targets = set_of(database, "\n(%l[%w_-]*):")
    for name in database:match("\nINTERNAL_TARGETS :?= ([^\n]*)"):gmatch("%S+") do
      targets[name] = nil
    end
    for name in database:match("\nFUZZ_NAMES := ([^\n]*)"):gmatch("%S+") do
      targets["fuzz-" .. name] = nil
    end
    assert.is_true(targets.test)
    assert.same(targets, listed)
  end)

  it("lists every target that the manual names", function()
    local commands = process.output { "grep", "-rhoE", "`make [a-z][a-z0-9-]*", "docs", "README.md" }
    for name in commands:gmatch("`make (%S+)") do
      assert.message("there is no target " .. name).truthy(listed[name] or name:find("^fuzz%-"))
    end
  end)
end)

describe("a build for another version of Lua", function()
  local function header(minor)
    local text = '#define LUA_VERSION_MINOR "%d"\n#define LUA_VERSION_NUM 50%d\n'
    return (scratch.file("lua.h", text:format(minor, minor)):gsub("/lua%.h$", ""))
  end

  local function interpreter(version)
    local path = scratch.file("lua", "#!/bin/sh\nprintf " .. version)
    process.output { "chmod", "+x", path }
    return path
  end

  local function refusal(command)
    local result = process.run(command, ALONE)
    assert.are_not.equal(0, result.status)
    local output = result.stdout .. result.stderr
    assert.message(output).equal(1, select(2, output:gsub("luacuda needs Lua 5.4 or 5.5", "")))
    return output
  end

  it("stops make with one message, before anything is compiled", function()
    for wanted, setting in pairs {
      ["is Lua 5.1"] = "LUA=" .. interpreter "5.1",
      ["the lua.h of Lua 5.3"] = "LUA_INCDIR=" .. header(3),
      ["the lua.h of Lua 5.6"] = "LUA_INCDIR=" .. header(6),
      ["is Lua 5.4 and lua.h is of Lua 5.5"] = "LUA_INCDIR=" .. header(5),
    } do
      local output = refusal { "make", "-k", "BUILD=build/other-lua", "LUA=" .. interpreter "5.4", setting }
      assert.matches(wanted, output, 1, true)
      assert.not_matches("CC ", output)
    end
  end)

  it("stops CMake with one message", function()
    needs.program "cmake"
    refusal { "cmake", "-S", ".", "-B", scratch.dir(), "-DLUA_INCLUDE_DIR=" .. header(3) }
  end)
end)
