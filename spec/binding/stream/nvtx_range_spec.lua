local cc = require "spec.support.cc"
local process = require "spec.support.process"

describe("cuda.range", function()
  it("starts and ends an NVTX range, where that library is present", function()
    local library = cc.library {
      name = "libnvToolsExt.so.1",
      source = [[
        #include <stdint.h>
        #include <stdio.h>
        uint64_t nvtxRangeStartA(const char *name) { printf("start %s\n", name); return (uint64_t)*name << 32; }
        void nvtxRangeEnd(uint64_t id) { printf("end %c\n", (char)(id >> 32)); }
      ]],
    }
    local source = [[
      local cuda = require "cuda"
      local outer <close> = cuda.range "outer"
      local inner <close> = cuda.range "inner"
      print(inner.recorded)
    ]]
    local output = process.lua_output(source, { env = { LUACUDA_NVTX = library:match "(.*)/" } })
    assert.equal("start outer\nstart inner\ntrue\nend i\nend o\n", output)
  end)
end)
