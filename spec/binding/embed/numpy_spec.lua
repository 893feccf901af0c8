local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local stage = require "spec.binding.embed.support.stage"

describe("DLPack", function()
  it("agrees with NumPy on both kinds of tensor, in both directions", function()
    local python = needs.python()
    local files = { "spec/binding/embed/support/numpy_peer.c" }
    local library = cc.library { files = files, libs = { stage.archive }, lua = "linked" }
    local env = process.foreign_env()
    env.LD_LIBRARY_PATH = nil
    assert.equal("ok\n", process.output({ python, "spec/binding/embed/support/numpy_peer.py", library }, { env = env }))
  end)
end)
