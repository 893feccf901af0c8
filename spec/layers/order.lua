-- The layers of src/ and lua/. `make lint-layers` holds every #include and require against this table.
return {
  -- Each list runs from its lowest folder to its highest. A file may use its own folder and those before it in a list.
  -- A folder stands for the files directly in it, not for its subfolders.
  stacks = {
    ["the C module"] = {
      "src",
      "src/luacuda",
      "src/driver/abi",
      "src/driver/text",
      "src/driver/os",
      "src/driver",
      "src/binding/order",
      "src/binding/base",
      "src/binding/lifetime",
      "src/binding/context",
      "src/binding/stream",
      "src/binding/buffer",
      "src/binding/copy",
      "src/binding/file",
      "src/binding/image",
      "src/binding/module",
      "src/binding/compile",
      "src/binding/launch",
      "src/binding/texture",
      "src/binding/lua_kernel",
      "src/binding/math",
      "src/binding/legacy",
      "src/binding/embed",
      "src/binding/dlpack",
      "src/binding",
      "src/library",
    },
    ["the CPU driver"] = {
      "src/driver/abi",
      "src/driver/text",
      "src/cpu/os",
      "src/cpu/ptx",
      "src/cpu/ptx/ir",
      "src/cpu/ptx/parse",
      "src/cpu/ptx/ops",
      "src/cpu/ptx/run",
      "src/cpu/ptx/grid",
      "src/cpu/ptx/check",
      "src/cpu/ptx/load",
      "src/cpu/core",
      "src/cpu/allocation",
      "src/cpu/stream",
      "src/cpu/memory",
      "src/cpu/texture",
      "src/cpu/module",
      "src/cpu/api",
    },
    ["NVRTC's program"] = { "src/driver", "src/nvrtc" },
    ["the MPI rock"] = { "src", "src/mpi" },
    ["its Lua modules"] = { "lua/cuda", "lua/cuda/gpu", "lua/cuda/mpi" },
    ["the Lua modules"] = {
      "lua/cuda/meta",
      "lua/cuda",
      "lua/cuda/file",
      "lua/cuda/compile",
      "lua/cuda/gpu/ir",
      "lua/cuda/gpu/bytecode",
      "lua/cuda/gpu/ops",
      "lua/cuda/gpu/library",
      "lua/cuda/gpu/translate",
      "lua/cuda/gpu/ptx",
      "lua/cuda/gpu",
      "lua/cuda/array",
      "lua/cuda/array/algorithms",
      "src/cli",
    },
  },

  -- The uses that run upward. Each end is a file, or a folder with all that is under it.
  exceptions = {
    -- It only declares the functions by which each file adds its part to the module.
    { from = "src/binding", to = "src/binding/register.h" },
    -- It holds one macro, and uses nothing.
    { from = "src/cpu", to = "src/driver/invariant.h" },
    -- A host may call luacuda.h before any script has required the module, so this file opens it.
    { from = "src/binding/embed/setup.c", to = "src/binding/core.h" },
    -- The CPU driver links its own copy of the library loader, for libzstd and liblz4.
    { from = "src/cpu/module/fatbin.c", to = "src/driver/compression.h" },
    -- gpu.map, gpu.generate and gpu.reduce are built as the methods of buffers are.
    { from = "lua/cuda/gpu/init.lua", to = "lua/cuda/array/map.lua" },
    { from = "lua/cuda/gpu/init.lua", to = "lua/cuda/array/fold.lua" },
    -- It only loads every method at once.
    { from = "lua/cuda/array/init.lua", to = "lua/cuda/array/algorithms" },
  },

  -- A unit is a Lua file, or a C file with its header. Split a folder when it passes about 16.
  max_units = 18,
}
