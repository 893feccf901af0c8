#!/usr/bin/env lua5.4
-- The luacuda command: reports on this machine's driver and optional libraries, runs a self-test, and runs other
-- programs on the CPU driver.
local core = require "cuda.core"
local cuda = require "cuda"

local USAGE = [[
usage: luacuda info     the driver, its devices, the optional libraries and the compiler's cache
       luacuda check    the same, and a short self-test of each device
       luacuda run [--strict] PROGRAM [ARGUMENT...]
                        runs any program on the CPU driver; --strict reports races and uses of unset memory
For info and check, LUACUDA_DRIVER chooses the driver: auto, nvidia, cpu or the path of a library.
]]

local SETTINGS = {
  "LUACUDA_DRIVER",
  "LUACUDA_CACHE_DIR",
  "LUACUDA_CACHE_SIZE",
  "LUACUDA_CPU_DEVICES",
  "LUACUDA_CPU_MEMORY",
  "LUACUDA_CPU_THREADS",
  "LUACUDA_CPU_CHECK",
  "LUACUDA_CPU_SIMD",
  "LUACUDA_CPU_LOG",
  "CUDA_VISIBLE_DEVICES",
}

---@param label string
---@param template string
local function report(label, template, ...)
  print(("%-10s %s"):format(label, template:format(...):gsub("\n", "\n" .. (" "):rep(11))))
end

---@param err any
---@return string
local function explain(err)
  if not cuda.is_error(err) then return tostring(err) end
  return ("%s: %s (%d): %s%s"):format(err.call, err.name, err.code, err.message, err.log and "\n" .. err.log or "")
end

---Runs one part of the report. If it fails, prints the error instead, so that the other parts still run.
---@param label string
---@param part function
---@return boolean
local function attempt(label, part, ...)
  local ok, err = pcall(part, ...)
  if not ok then report(label, "FAILED: %s", explain(err)) end
  return ok
end

---@param version integer such as 12040
---@return string
local function dotted(version) return ("%d.%d"):format(version // 1000, version % 1000 // 10) end

---@param name string of an environment variable
local function describe_setting(name)
  if os.getenv(name) then report("setting", "%s=%s", name, os.getenv(name)) end
end

local function describe_driver()
  local driver = cuda.load()
  report("driver", "%s, CUDA %s, %s", driver.kind, dotted(driver.version), driver.path)
  if driver.kind == "cpu" then
    report("", "No GPU is in use. For one, install NVIDIA's driver and unset LUACUDA_DRIVER.")
  end
  for _, device in ipairs(cuda.devices()) do
    local major, minor = device:compute_capability()
    local template = "%s, compute capability %d.%d, %d MiB, %s"
    report(
      "device " .. device.ordinal,
      template,
      device.name,
      major,
      minor,
      device.total_memory >> 20,
      device.pci_bus_id
    )
  end
end

---Leaves out the places that had no such file, unless the user has named the place.
---@param library cuda.Library
---@return string
local function rejected_files(library)
  if library.variable and os.getenv(library.variable) then return library.tried end
  return (library.tried:gsub("\n[^\n]*: not found%f[\n\0]", ""))
end

---Each tries to start a library that matmul and fft can do without, and gives the reason second if it fails.
local STARTERS = {
  cuBLAS = core.start_cublas,
  cuFFT = function(ctx) return core.plan_cufft(ctx, false, 1, 1, 2, 2) end,
}

---@param name string
---@return any started
---@return any reason
local function start(name)
  local ctx <close> = cuda.context()
  return STARTERS[name](ctx)
end

---@param library cuda.Library
local function describe_library(library)
  if not library.path then return report(library.name, "absent: %s%s", library.message, rejected_files(library)) end
  local nvrtc = library.name == "NVRTC" and core.nvrtc()
  report(library.name, "%s%s", nvrtc and dotted(nvrtc.version) .. ", " or "", library.path)
  if not STARTERS[library.name] then return end
  local ok, started, reason = pcall(start, library.name)
  if not (ok and started) then report("", "not used: %s", ok and reason or "no context can be made") end
end

local function describe_libraries()
  for _, library in ipairs(core.libraries()) do
    describe_library(library)
    if library.variable then describe_setting(library.variable) end
  end
end

local function describe_cache()
  local folder, entries, bytes, limit = core.cache_info()
  if not folder then return report("cache", "off; it needs LUACUDA_CACHE_DIR or HOME, and a size above 0") end
  report("cache", "%s, %.1f of %.1f MiB, entries: %d", folder, bytes / 2 ^ 20, limit / 2 ^ 20, entries)
end

---@return boolean usable whether the driver loaded
local function info()
  local module = package.searchpath("cuda.core", package.cpath) or "built in"
  report("luacuda", "%s, on %s, %s", cuda.version, _VERSION, module)
  for _, name in ipairs(SETTINGS) do
    describe_setting(name)
  end
  local usable = attempt("driver", describe_driver)
  attempt("libraries", describe_libraries)
  attempt("cache", describe_cache)
  return usable
end

---@param buf cuda.Buffer
---@param expected string the buffer's elements, separated by spaces
local function expect(buf, expected)
  local got = table.concat(buf:totable(), " ")
  if got ~= expected then error(("expected %s, got %s"):format(expected, got), 0) end
end

local STORE_SQUARES = [[
.version 7.0
.target sm_52
.address_size 64
.visible .entry squares(.param .u64 out) {
  .reg .b32 %i;
  .reg .b64 %address;
  mov.u32 %i, %tid.x;
  ld.param.u64 %address, [out];
  mad.wide.u32 %address, %i, 4, %address;
  mul.lo.u32 %i, %i, %i;
  st.u32 [%address], %i;
  ret;
}
]]

---@param ctx cuda.Context
---@param kernel table stores the square of each thread's index
local function expect_squares(ctx, kernel)
  local out = ctx:alloc("i32", 5):fill(-1)
  kernel:launch({ grid = 1, block = 5 }, out)
  expect(out, "0 1 4 9 16")
end

---@param ctx cuda.Context
local function test_pitched(ctx)
  local image = ctx:alloc_pitch("u8", 3, 3):write { 1, 2, 3, 4, 5, 6, 7, 8, 9 }
  cuda.copy(image:view(0, 0, 2, 2), image:view(1, 1, 2, 2))
  image:view(2, 0, 1, 3):fill(0)
  expect(image, "5 6 0 8 9 0 7 8 0")
end

---@param ctx cuda.Context
local function test_streams(ctx)
  local first, second = ctx:stream { non_blocking = true }, ctx:stream { non_blocking = true }
  local device, pinned = ctx:alloc("i16", 3), ctx:alloc_host("i16", 3)
  device:write({ -1, 2, -3 }, { stream = first })
  second:wait(first:record())
  cuda.copy(pinned, device, { stream = second })
  second:synchronize()
  expect(pinned, "-1 2 -3")
end

---@param ctx cuda.Context
local function test_ptx(ctx) expect_squares(ctx, ctx:load_module(STORE_SQUARES):kernel("squares")) end

---@param ctx cuda.Context
local function test_lua_kernel(ctx)
  local gpu = require "cuda.gpu"
  local function squares(out)
    local i = gpu.index()
    out[i] = i * i
  end
  expect_squares(ctx, gpu.kernel(squares))
end

---@param ctx cuda.Context
---@return string? reason why it was skipped
local function test_cuda_c(ctx)
  if not core.nvrtc() then return "no NVRTC" end
  local source = 'extern "C" __global__ void squares(int *out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }'
  expect_squares(ctx, ctx:compile(source):kernel("squares"))
end

local TESTS = {
  { "pitched buffers", test_pitched },
  { "streams and pinned memory", test_streams },
  { "a kernel in PTX", test_ptx },
  { "a kernel in Lua", test_lua_kernel },
  { "a kernel in CUDA C", test_cuda_c },
}

---The self-test has compiled a kernel, so an empty cache means that its folder cannot be written.
local function check_cache()
  local folder, entries = core.cache_info()
  if not folder or entries > 0 then return end
  report("cache", "kept nothing, so every compile is slow; set LUACUDA_CACHE_DIR to a folder that you can write")
end

---@return boolean passed
local function check()
  if not info() then return false end
  local counts = { passed = 0, failed = 0, skipped = 0 }
  for _, device in ipairs(cuda.devices()) do
    for _, test in ipairs(TESTS) do
      local ok, note = pcall(function()
        local ctx <close> = cuda.context { device = device }
        return test[2](ctx)
      end)
      local outcome = not ok and "failed" or note and "skipped" or "passed"
      counts[outcome] = counts[outcome] + 1
      report(outcome, "device %d: %s%s", device.ordinal, test[1], note and ": " .. explain(note) or "")
    end
  end
  if counts.failed == 0 and core.nvrtc() then check_cache() end
  print(("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped))
  return counts.failed == 0 and counts.passed > 0
end

-- The start of the shell script of `run`, whose first argument is the CPU driver and whose others are the command.
-- Programs look for the driver by NVIDIA's file names, so it gets those names in a temporary folder. PyCUDA's usual
-- cache may hold cubins that were compiled without -lineinfo, so that folder is also its cache.
local RUN_SCRIPT = [[
folder=$(mktemp -d) || exit 125
trap 'rm -rf "$folder"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
case $folder in *[:\;]*) echo "luacuda run: set TMPDIR to a path with no colon or semicolon" >&2; exit 125 ;; esac
driver=$(realpath -e "$1") && ln -s "$driver" "$folder/libcuda.so.1" && ln -s "$driver" "$folder/libcuda.so" || exit 125
shift
export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export LUACUDA_DRIVER=cpu LUACUDA_CPU_LOG="${LUACUDA_CPU_LOG:-1}"
export NVCC_APPEND_FLAGS="${NVCC_APPEND_FLAGS:+$NVCC_APPEND_FLAGS }-lineinfo"
export PYCUDA_CACHE_DIR="${PYCUDA_CACHE_DIR:-$folder}"
export NUMBA_CUDA_USE_NVIDIA_BINDING="${NUMBA_CUDA_USE_NVIDIA_BINDING:-1}"
]]
local RUN_STRICT = 'export LUACUDA_CPU_CHECK="${LUACUDA_CPU_CHECK:+$LUACUDA_CPU_CHECK,}strict"\n'

---@param word string
---@return string
local function shell_quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

---@param words string[] the options, the program and its arguments
---@return integer? status the program's, or nil if the words are not valid
local function run(words)
  local strict = words[1] == "--strict" and table.remove(words, 1)
  local options_ended = words[1] == "--" and table.remove(words, 1)
  if not words[1] or (not options_ended and words[1]:find "^%-") then return nil end
  if package.config:sub(1, 1) ~= "/" then
    io.stderr:write "luacuda run: this command is not available on Windows\n"
    return 125
  end
  local module = assert(package.searchpath("cuda.core", package.cpath))
  local script = RUN_SCRIPT .. (strict and RUN_STRICT or "") .. '(exec "$@")\nexit $?'
  local command = { "/bin/sh", "-c", script, "luacuda run", module:match "^(.-)[^/]*$" .. "libluacuda_cpu.so" }
  table.move(words, 1, #words, 6, command)
  for i, word in ipairs(command) do
    command[i] = shell_quote(word)
  end
  local _, how, code = os.execute("exec " .. table.concat(command, " "))
  return how == "signal" and 128 + code or code
end

local function help() return io.stdout:write(USAGE) ~= nil end

local status = arg[1] == "run" and run { table.unpack(arg, 2) }
if status then os.exit(status) end

local command = #arg == 1 and ({ info = info, check = check, help = help, ["--help"] = help, ["-h"] = help })[arg[1]]
if not command then
  io.stderr:write(USAGE)
  os.exit(2)
end
io.stdout:setvbuf("line") -- so that the output so far is not lost if the driver crashes
os.exit(command(), true)
