-- The sizes past which the compiler refuses a kernel, each set well above real use.

return {
  bytecode_bytes = 1 << 20, -- one function, with those defined inside it
  function_depth = 64, -- functions defined inside functions
  call_depth = 64,
  recursion = 16, -- calls of a function inside itself, which constants must end
  table_size = 4096, -- keys of a thread's own table that are computed
  constants = 1 << 18, -- values of a constant table that are read with a computed key
  hidden = 96, -- upvalues passed as arguments; LUACUDA_MAX_HIDDEN in src/binding/lua_kernel/upvalues.h
  local_bytes = 256 * 1024, -- a thread's arrays and large tables
  steps = 100000, -- bytecode instructions, once calls are inlined and short loops unrolled
  values = 250000, -- below 2^18, so that three ids and a form make one integer key
  shared_bytes = 48 * 1024,
  -- An index, extent or integer argument within this bound still fits 32 bits after an addition.
  -- The launcher (src/binding/lua_kernel/classify.h) sorts arguments by the same number.
  narrow = 1 << 30,
}
