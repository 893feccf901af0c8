local cc = require "spec.support.cc"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local PRINT_ROWS = [[
#include "driver/abi/results.h"
#include <stdio.h>
#define ROW(code, name, constant, fatal, advice) \
  printf("| %d | `%s` | %s | %s |\n", code, #name, fatal ? "yes" : "", advice);
int main(void) { LUACUDA_RESULTS(ROW) }
]]

describe("docs/topics/errors.md", function()
  it("has a row for each result that the library knows, and no other", function()
    local expected, documented = {}, {}
    for row in process.output({ cc.program { source = PRINT_ROWS } }):gmatch("[^\n]+") do
      expected[#expected + 1] = row
    end
    for row in scratch.read("docs/topics/errors.md"):gmatch("\n(| %d+ |[^\n]*)") do
      documented[#documented + 1] = row
    end
    assert.is_true(#expected > 100)
    assert.same(expected, documented)
  end)
end)
