-- Runs lua-language-server on a user's project that depends on the installed modules. The project has one script twice:
-- once as it should be, and once with a typo on each line.
local build = require "spec.support.build"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local PREAMBLE = [[
local cuda, gpu, file, legacy = require "cuda", require "cuda.gpu", require "cuda.file", require "cuda.legacy"
local ctx = cuda.context()
local buf, image, stream = ctx:alloc("f32", 64), ctx:alloc_pitch("u8", 8, 8), ctx:stream()
local source = 'extern "C" __global__ void k() {} __device__ int g;'
local mod = ctx:compile(source)
local kernel, lua_kernel = mod:kernel("k"), gpu.kernel(function(_) end)
local function add(a, b) return a + b end
local _, caught = pcall(ctx.alloc, ctx, "u8", 1 << 46)
local err = caught --[=[@as cuda.Error]=]
]]

-- Each line holds <<right|wrong>> once.
local LINES = [[
cuda.context { <<sched|shed>> = "spin" }
ctx:alloc("f32", 4, { <<stream|steam>> = stream })
ctx:alloc_host("u8", 4, 4, { <<write_combined|writecombined>> = true })
ctx:alloc_array("u8", 4, { <<surface|surfaces>> = true })
ctx:wrap(buf.address, "u8", 4, 4, { owner = buf, <<pitch|stride>> = 8 })
pcall(function() ctx:open_ipc_buffer(buf:ipc_handle(), "u8", 4, 4, { <<pitch|pich>> = 8 }) end)
image:write(("x"):rep(64), { stream = stream, <<pitch|Pitch>> = 8 })
buf:fill(0, { <<stream|queue>> = stream })
cuda.copy(buf, buf, { <<stream|strem>> = stream })
cuda.memcpy2d { dst = image, src = image, width_in_bytes = 1, height = 1, <<dst_x_in_bytes|dst_x>> = 1 }
ctx:stream { <<non_blocking|nonblocking>> = true }
ctx:event { <<timing|timed>> = false }
ctx:compile(source, { <<defines|define>> = { N = 1 } })
ctx:compile_ptx(source, { <<include_dirs|includes>> = { "." } })
kernel:launch { <<threads|thread>> = { 2, 2 } }
kernel:bind { grid = 1, <<block|blocks>> = 32 }
lua_kernel:launch({ threads = 1, <<shared|shared_mem>> = 0 }, buf)
legacy.launch(kernel, { <<grid|gird>> = 1 })
ctx:texture(image, { <<normalized|normalised>> = true })
legacy.texref(ctx):bind(image, { <<filter = "point"|border = 0>> })
cuda.delete_dlpack(buf:to_dlpack { <<as_device|asdevice>> = true })
cuda.delete_dlpack(buf:to_dlpack(), { <<versioned|version>> = true })
ctx:from_dlpack(buf:to_dlpack(), { <<channels|channel>> = 1 })
gpu.kernel(add, { <<unchecked|uncheked>> = true })
gpu.map(add, buf, buf, 1, { <<stream|streams>> = stream })
gpu.reduce(add, 0, buf, { <<unchecked|unsafe>> = true })
file.save(image, <<"a.pgm"|1>>)
file.load(ctx, "a.pgm", { <<scale|scaled>> = false })
ctx:alloc(<<"f32"|"float32">>, 4)
ctx:alloc_pitch(<<"bf16x4"|"bf16x5">>, 4, 4)
buf:cast(<<"u8"|"uint8">>)
mod:global("g", <<"i32"|"int">>)
gpu.kernel(function() gpu.shared(<<"f64"|"double">>, 4) end)
ctx.device:attribute(<<"multiprocessor_count"|"multi_processor_count">>)
kernel:attribute(<<"num_regs"|"num_registers">>)
lua_kernel:attribute(<<"local_size_bytes"|"local_size">>)
ctx:limit(<<"stack_size"|"stacksize">>)
cuda.is_error(err, <<"out_of_memory"|"out_of_mem">>)
cuda.is_error(err, <<"unknown"|"CUDA_ERROR_UNKNOWN">>)
print(cuda.Result.<<invalid_value|invalid_val>> + 1)
print(cuda.MemoryType.<<unified|managed>> + 1)
cuda.context { sched = <<"blocking_sync"|"blocking">> }
ctx:texture(image, { filter = <<"linear"|"bilinear">> })
ctx:texture(image, { address = <<"clamp"|"clip">> })
ctx:texture(image, { address = { "clamp", <<"border"|"boarder">> } })
ctx:texture(image, { read = <<"normalized"|"float">> })
ctx:<<synchronize|synchronise>>()
buf:<<totable|to_table>>()
cuda.<<devices|get_devices>>()
gpu.kernel(function() gpu.<<sync_threads|syncthreads>>() end)
print(buf.<<width|widht>>)
print(err.<<message|msg>>)
print(cuda.load().<<version|verison>>)
print(ctx.device:properties().<<max_grid_size|max_grid_dim>>)
ctx:alloc(<<"f32", 4|4, "f32">>)
ctx<<:|.>>alloc("f32", 4)
kernel:launch(<<{ threads = 1 }|1>>)
kernel:launch { threads = <<64|"64">> }
stream:wait(<<stream:record()|buf>>)
cuda.copy(buf, <<buf|"bytes">>)
]]

local function script(choice) return PREAMBLE .. LINES:gsub("<<(.-)|(.-)>>", choice) end

local RIGHT, WRONG = script "%1", script "%2"

describe("the annotations, in a project that depends on luacuda,", function()
  local reports

  -- The language server's messages, by file name and then by line.
  local function check()
    local server, project, library = needs.language_server(), scratch.dir(), scratch.dir()
    if reports then return reports end
    process.output { "cp", "-R", build.root .. "/lua/cuda", library } -- `make install` copies this folder as it is
    scratch.write(
      project .. "/.luarc.json",
      ('{"runtime.version": "Lua 5.4", "workspace.library": [%q]}'):format(library)
    )
    scratch.write(project .. "/right.lua", RIGHT)
    scratch.write(project .. "/wrong.lua", WRONG)
    local work = scratch.dir()
    local result = process.run {
      server,
      "--check=" .. project,
      "--checklevel=Warning",
      "--logpath=" .. work .. "/log",
      "--metapath=" .. work .. "/meta",
    }
    reports = { right = {}, wrong = {} }
    for name, line, message in result.stdout:gsub("\27%[[%d;]*m", ""):gmatch("(%a+)%.lua:(%d+):%d+ ([^\n]*)") do
      if reports[name] then reports[name][tonumber(line)] = message end
    end
    assert.message(result.stdout .. result.stderr).is_truthy(next(reports.wrong))
    return reports
  end

  it("give a warning for each typo", function()
    local warnings, missed, number = check().wrong, {}, select(2, PREAMBLE:gsub("\n", ""))
    for line in LINES:gmatch("[^\n]+") do
      number = number + 1
      if not warnings[number] then missed[#missed + 1] = line end
    end
    assert.equal("", table.concat(missed, "\n"))
  end)

  it("give no warning for the right script", function() assert.same({}, check().right) end)

  it("are tested with a right script that does run", function()
    needs.nvrtc()
    process.lua_output(RIGHT, { cwd = scratch.dir() })
  end)
end)
