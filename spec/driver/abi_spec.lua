local abi_check = require "spec.driver.abi_check"
local build = require "spec.support.build"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local SOURCE = build.root .. "/src"
local HEADERS = {
  "driver/abi/abi.h",
  "driver/abi/attributes.h",
  "driver/abi/functions.h",
  "driver/abi/results.h",
  "cpu/core/exports.h",
}

-- A copy of our headers in which each edit's `from` has become its `to`, once.
local function altered(edits)
  local root = scratch.dir()
  for _, folder in ipairs { "driver", "driver/abi", "cpu", "cpu/core" } do
    assert(lfs.mkdir(root .. "/" .. folder))
  end
  local texts = {}
  for _, header in ipairs(HEADERS) do
    texts[header] = scratch.read(SOURCE .. "/" .. header)
  end
  for _, edit in ipairs(edits) do
    local text = texts[edit.file]
    local first, last = text:find(edit.from, 1, true)
    assert(first, edit.from)
    texts[edit.file] = text:sub(1, first - 1) .. edit.to .. text:sub(last + 1)
  end
  for header, text in pairs(texts) do
    scratch.write(root .. "/" .. header, text)
  end
  return root
end

local function rows(header)
  local _, count = scratch.read(SOURCE .. "/" .. header):gsub("\n  X%(", "")
  return count
end

describe("our declarations of CUDA's ABI", function()
  it("agree with NVIDIA's cuda.h in every prototype, layout and constant", function()
    local result, counts = abi_check.run(altered {}, needs.cuda_include())
    process.succeeded(result)
    assert.equal(rows "driver/abi/functions.h" + rows "cpu/core/exports.h", counts.functions)
    assert.is_true(counts.constants > rows "driver/abi/results.h" + rows "driver/abi/attributes.h")
    assert.is_true(counts.fields > 100)
  end)

  it("name each result and attribute as its constant does", function()
    local named = 0
    for _, header in ipairs { "driver/abi/results.h", "driver/abi/attributes.h" } do
      local text = scratch.read(SOURCE .. "/" .. header):gsub("\\\n", "")
      for name, constant in text:gmatch("X%(%d+,%s+([%w_]+),%s+([%w_]+)") do
        assert.equal(
          constant:gsub("^CUDA_ERROR_", ""):gsub("^CUDA_", ""):gsub("^CU_DEVICE_ATTRIBUTE_", ""):lower(),
          name
        )
        named = named + 1
      end
    end
    assert.equal(102 + rows "driver/abi/attributes.h", named)
  end)

  it("fail the check, by name, wherever one is altered", function()
    local function edit(file, from, to, name) return { file = file, from = from, to = to, name = name } end
    local edits = {
      edit(
        "driver/abi/functions.h",
        "cuCtxPushCurrent_v2, CORE, (CUcontext context",
        "cuCtxPushCurrent_v2, CORE, (CUcontext *context",
        "cuCtxPushCurrent_v2"
      ),
      edit("driver/abi/functions.h", "cuMemAlloc_v2", "cuMemAlloc", "cuMemAlloc"),
      edit("cpu/core/exports.h", "(unsigned *flags)", "(int *flags)", "cuCtxGetFlags"),
      edit("driver/abi/results.h", "X(719,", "X(722,", "CUDA_ERROR_LAUNCH_FAILED"),
      edit("driver/abi/attributes.h", "X(10,", "X(1000,", "CU_DEVICE_ATTRIBUTE_WARP_SIZE"),
      edit("driver/abi/abi.h", "CU_MEMORYTYPE_ARRAY = 3", "CU_MEMORYTYPE_ARRAY = 5", "CU_MEMORYTYPE_ARRAY"),
      edit("driver/abi/abi.h", "CU_TRSF_SRGB 16", "CU_TRSF_SRGB 8", "CU_TRSF_SRGB"),
      edit("driver/abi/abi.h", "((CUstream)2)", "((CUstream)3)", "CU_STREAM_PER_THREAD"),
      edit("driver/abi/abi.h", "unsigned long long CUtexObject", "unsigned CUtexObject", "CUtexObject"),
      edit("driver/abi/abi.h", "CUhostFn)(void *data)", "CUhostFn)(int data)", "CUhostFn"),
      edit(
        "driver/abi/abi.h",
        "int clockRate;\n  int textureAlign;",
        "int textureAlign;\n  int clockRate;",
        "CUdevprop.clockRate"
      ),
      edit("driver/abi/abi.h", "float mipmapLevelBias", "int mipmapLevelBias", "CUDA_TEXTURE_DESC.mipmapLevelBias"),
      edit(
        "driver/abi/abi.h",
        "size_t pitchInBytes",
        "unsigned pitchInBytes",
        "CUDA_RESOURCE_DESC.res.pitch2D.pitchInBytes"
      ),
      edit("driver/abi/abi.h", "  size_t Depth;\n} CUDA_MEMCPY3D;", "} CUDA_MEMCPY3D;", "CUDA_MEMCPY3D"),
    }
    local result = abi_check.run(altered(edits), needs.cuda_include())
    assert.are_not.equal(0, result.status)
    for _, each in ipairs(edits) do
      assert.truthy(result.stderr:find(('"differs: %s"'):format(each.name), 1, true), each.name)
    end
  end)

  it("cannot gain a kind of declaration that the check passes over", function()
    local root = altered {
      { file = "driver/abi/abi.h", from = "typedef int CUdevice;", to = "typedef int CUdevice; extern int cuNew;" },
    }
    local include = needs.cuda_include()
    assert.error_matches(function() abi_check.run(root, include) end, "does not understand: extern int cuNew")
  end)
end)
