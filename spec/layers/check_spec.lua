local check = require "spec.layers.check"

local ORDER = {
  stacks = { { "src/low", "src/high" }, { "src/low", "src/aside" }, { "lua/cuda/low", "lua/cuda" } },
  exceptions = { { from = "src/low/special.c", to = "src/high/b.h" } },
  max_units = 2,
}

-- The complaints about a sound tree after these changes. `false` deletes a file.
local function complaints(changes)
  local sources = {
    ["src/low/a.h"] = "#include <stdio.h>\n",
    ["src/low/a.c"] = '#include "low/a.h"\n',
    ["src/low/special.c"] = '#include "high/b.h"\n',
    ["src/high/b.h"] = '#include "low/a.h"\n',
    ["src/aside/c.h"] = '#include "low/a.h"\n',
    ["lua/cuda/low/d.lua"] = '-- require "cuda"\nlocal core = require "cuda.core"\n',
    ["lua/cuda/init.lua"] = 'local d = require "cuda.low.d"\n',
  }
  for path, text in pairs(changes) do
    sources[path] = text or nil
  end
  return table.concat(check(ORDER, sources), "\n")
end

describe("the check of layers", function()
  it("passes a tree that keeps the order", function() assert.equal("", complaints {}) end)

  it("names the line of an upward include", function()
    for _, line in ipairs { '#include "high/b.h"', "#  include <high/b.h>" } do
      assert.equal(
        "src/low/a.c:3: uses src/high/b.h, which is not in a layer below it",
        complaints { ["src/low/a.c"] = "/* a */\n\n" .. line }
      )
    end
  end)

  it("names the line of an upward require", function()
    for _, line in ipairs { 'require "cuda"', "return require('cuda').x", 'pcall(require, "cuda")' } do
      assert.equal(
        "lua/cuda/low/d.lua:1: uses lua/cuda/init.lua, which is not in a layer below it",
        complaints { ["lua/cuda/low/d.lua"] = line }
      )
    end
  end)

  it("keeps two stacks apart above the folders that they share", function()
    local found = complaints { ["src/high/b.h"] = '#include "aside/c.h"' }
    assert.equal("src/high/b.h:1: uses src/aside/c.h, which is not in a layer below it", found)
  end)

  it("refuses a relative include, which would hide its folder", function()
    local found = complaints { ["src/low/a.c"] = '#include "../high/b.h"' }
    assert.equal("src/low/a.c:1: uses src/../high/b.h, which does not exist", found)
  end)

  it("refuses a folder that is too full", function()
    assert.equal("", complaints { ["src/low/special.h"] = "" })
    assert.equal("src/low: has 3 units, and may have 2", complaints { ["src/low/third.c"] = "" })
  end)

  it("keeps the table true to the tree", function()
    assert.equal("src/new: is not in the table of layers", complaints { ["src/new/e.c"] = '#include "low/a.h"' })
    assert.equal("src/aside: is in the table of layers, but has no files", complaints { ["src/aside/c.h"] = false })
    assert.equal(
      "src/low/special.c: no longer needs its exception for src/high/b.h",
      complaints { ["src/low/special.c"] = "" }
    )
  end)
end)
