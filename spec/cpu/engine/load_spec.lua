local images = require "spec.support.images"
local kernel = require "spec.cpu.engine.kernel"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local scratch = require "spec.support.scratch"

local function load(image)
  local ctx <close> = kernel.context()
  ctx:load_module(image)
end

local function refused(text, image, name)
  local err = raises.cuda(name or "invalid_ptx", load, image)
  assert.matches(text, name and tostring(err) or err.log, 1, true)
end

describe("loading PTX on the CPU driver", function()
  it("refuses an unsupported instruction by name and line", function()
    for _, opcode in ipairs { "ldmatrix.sync.aligned.m8n8.x1.b16", "cp.async.wait_all", "add.b32", "ld.v8.b32" } do
      refused(("line 7: unsupported instruction '%s'"):format(opcode), kernel.ptx("\n\n" .. opcode .. " r0, [x0];"))
    end
  end)

  it("names a video instruction whose operands it cannot even read", function()
    for opcode, operands in pairs {
      ["vadd2.u32.u32.u32"] = "r0, r1.h10, r2, r0",
      ["vabsdiff4.u32.u32.u32"] = "r0, r1.b0123, r2, r0",
      ["vmad.s32.s32.s32"] = "r0, -1, r2, r0",
    } do
      refused(("line 5: unsupported instruction '%s'"):format(opcode), kernel.ptx(("%s %s;"):format(opcode, operands)))
    end
  end)

  it("names what it lacks: tensor cores, layered, cube and multisample images, counters and launches", function()
    local texel = " {r0, r1, r2, r3}, [x0, {r0, r1, r2, r3}];"
    for _, code in ipairs {
      "wmma.load.a.sync.aligned.row.m16n16k16.f16 {r0, r1, r2, r3, r0, r1, r2, r3}, [x0];",
      "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {r0, r1}, {r2}, {r3}, {r0, r1};",
      "ldmatrix.sync.aligned.m8n8.x1.b16 {r0}, [x0];",
      "movmatrix.sync.aligned.m8n8.trans.b16 r0, r1;",
      "tex.a2d.v4.u32.s32" .. texel,
      "tex.cube.v4.u32.f32" .. texel,
      "tex.2dms.v4.u32.s32" .. texel,
      "tld4.r.acube.v4.u32.f32" .. texel,
      "suld.b.a2d.v4.b32.trap" .. texel,
      "sust.b.a1d.b32.trap [x0, {r0, r1}], {r2};",
      "sured.b.add.1d.u32.trap [x0, {r0}], r1;",
    } do
      refused(("unsupported instruction '%s'"):format(code:match "%S+"), kernel.ptx(code))
    end
    refused("'.samplerref' is not supported", kernel.ptx("", ".global .samplerref s;"))
    refused("'%pm0'", kernel.ptx "mov.u32 r0, %pm0;")
    local launch = ".extern .func (.reg .b32 status) cudaLaunchDeviceV2(.reg .b64 buffer, .reg .b64 stream);"
    refused("'cudaLaunchDeviceV2'", kernel.ptx("call (r0), cudaLaunchDeviceV2, (x0, x1);", launch))
  end)

  -- ptxas must refuse each of these too, so that none is an invention of ours.
  local MISTAKES = {
    ["add.ftz.s32 r0, r0, 1;"] = "cannot take .ftz",
    ["add.s32 r0, r0;"] = "expected 3 operands, found 2",
    ["add.s32 r0, x0, 1;"] = "register 'x0'",
    [".reg .f32 f; add.s32 r0, f, 1;"] = "register 'f'",
    ["add.s32 r0, r0, 1.5;"] = "floating-point literal",
    ["add.f32 r0, r0, 1;"] = "floating-point literal",
    ["add.s32 r4, r0, 1;"] = "'r4' is not a declared register",
    ["mov.u32 r0, %nonsense;"] = "'%nonsense' is neither declared",
    ["mov.u32 r0+1, r0;"] = "must go to a register",
    [".local .b32 l[2]; add.u64 x0, l[1], 1;"] = "expected a register or a number",
    ["vmad.s32.s32.s32 r0, -r1, r2, -r3;"] = "only one of",
    ["vadd.s32.s32.s32.add r0.b0, r1, r2, r3;"] = "cannot have that selector",
    ["mov.u32 1, r0;"] = "must go to a register",
    ["@r0 ret;"] = "register 'r0'",
    ["div.f32 r0, r0, r0;"] = "rounding modifier",
    ["cvt.s32.f32 r0, r0;"] = "such as .rni",
    ["setp.lt.b32 p0, r0, r1;"] = "comparison",
    ["ld.v2.u32 {r0}, [x0];"] = "expected 2 elements",
    [".shared .b32 s; ld.global.u32 r0, [s];"] = "not in the global space",
    ["bra nowhere;"] = "no label 'nowhere'",
    ["{ inner: ret; } bra inner;"] = "no label 'inner'",
    ["L: L: ret;"] = "already declared",
    ["call missing;"] = "'missing' is not declared",
    [".shared .b32 s = 1;"] = "cannot have an initialiser",
    [".global .b32 g[1] = {1, 2};"] = "too many initial values",
    [".local .align 3 .b8 l;"] = "power of two",
    ["mov.u32 r0, 1 / 0;"] = "division by zero",
    ["mov.u32 r0, 0f123;"] = "8 hexadecimal digits",
    ["mov.u32 r0, 1 ret;"] = "expected ';', found 'ret'",
    ["/* open"] = "comment is not closed",
  }

  it("says what is wrong, and on which line", function()
    for code, text in pairs(MISTAKES) do
      refused(text, kernel.ptx(code))
      refused("line 5: ", kernel.ptx(code))
    end
  end)

  it("refuses those mistakes only where ptxas does", function()
    local function assemble(code)
      return process.run { needs.ptxas(), "-arch=sm_75", scratch.file("k.ptx", kernel.ptx(code)), "-o", "/dev/null" }
    end
    process.succeeded(assemble "ret;")
    for code in pairs(MISTAKES) do
      assert.are_not.equal(0, assemble(code).status, code)
    end
  end)

  it("checks the header", function()
    refused("9.3", ".version 9.3\n.target sm_75\n.address_size 64\n", "unsupported_ptx_version")
    refused("sm_999", ".version 7.0\n.target sm_999\n.address_size 64\n")
    refused("only .address_size 64", ".version 7.0\n.target sm_75\n.address_size 32\n")
    load ".version 9.2\n.target sm_100a, debug\n.address_size 64\n"
  end)

  it("takes what cooperative groups, profiling and OpenCL leave in PTX", function()
    load ".version 7.0\n.target sm_20, texmode_independent\n.address_size 64\n"
    local code = "pmevent 1; mov.u32 r0, %envreg2; mov.u64 x0, %gridid; st.u32 [data], r0; st.u32 [data+4], x0;"
    local first, second = kernel.run(code), kernel.run(code)
    assert.same({ 0, first[2] + 1 }, { first[1], second[2] })
    refused("'%envreg32'", kernel.ptx "mov.u32 r0, %envreg32;")
  end)

  it("refuses every cut-off kernel", function()
    local ctx <close> = kernel.context()
    for length = images.saxpy:find "{", #images.saxpy - 2 do
      raises.cuda("invalid_ptx", ctx.load_module, ctx, images.saxpy:sub(1, length))
    end
  end)

  describe("takes input up to each limit, and refuses more:", function()
    local function limit(what, max, text, make)
      it(what, function()
        load(make(max))
        refused(text, make(max + 1))
      end)
    end

    local function nested(open, inside, close, n) return open:rep(n) .. inside .. close:rep(n) end

    -- The parameters, the body and the operands are a level each.
    limit("blocks", 61, "64 levels", function(n) return kernel.ptx(nested("{", "ret;", "}", n)) end)
    limit(
      "brackets",
      61,
      "64 levels",
      function(n) return kernel.ptx("mov.u32 r0, " .. nested("(", "1", ")", n) .. ";") end
    )
    limit("a name", 65535, "65535 characters", function(n) return kernel.ptx(("L"):rep(n) .. ": ret;") end)
    limit(
      "branch targets",
      8192,
      "8192 operands",
      function(n) return kernel.ptx("t: .branchtargets L" .. (", L"):rep(n - 1) .. "; L: ret;") end
    )
    limit("local memory", 512 * 1024, "512 KiB", function(n) return kernel.ptx((".local .b8 l[%d];"):format(n)) end)
    limit(
      "constant memory",
      65536,
      "65536 bytes",
      function(n) return kernel.ptx("", (".const .b8 a[1], b[%d];"):format(n - 1)) end
    )
    limit(
      "static shared memory",
      49152,
      "49152 bytes",
      function(n) return kernel.ptx((".shared .b8 a[1], b[%d]; mov.u64 x0, a; mov.u64 x0, b;"):format(n - 1)) end
    )
    limit(
      "parameters",
      4352,
      "4352 bytes",
      function(n) return images.ptx((".entry k(.param .b8 p[%d]) {}"):format(n)) end
    )
    limit(
      "parameters, from PTX 8.1",
      32764,
      "32764 bytes",
      function(n) return (".version 8.1 .target sm_75 .address_size 64 .entry k(.param .b8 p[%d]) {}"):format(n) end
    )
  end)

  it("pays only for the registers that are used", function()
    local code = ".reg .b32 many<2000000000>; mov.u32 many1999999999, 7; st.u32 [data], many1999999999;"
    assert.same({ 7 }, kernel.run(code, { words = 1 }))
  end)

  it("refuses a variable that is too large for the device, or for any device", function()
    refused("'huge'", kernel.ptx("", ".global .b8 huge[1 << 40];"), "out_of_memory")
    refused("out of range", kernel.ptx("", ".global .b64 huge[1 << 32][1 << 32];"))
  end)

  it("honours an alignment above the device's own", function()
    local code = "mov.u64 x0, wide; and.b64 x0, x0, 4095; st.u64 [data], x0; ld.u32 r0, [wide]; st.u32 [data+8], r0;"
    assert.same({ 0, 0, 9 }, kernel.run(code, { words = 3, outside = ".global .align 4096 .b32 wide = 9;" }))
  end)

  it(
    "refuses a surface reference, which no call can bind",
    function() refused("pass a surface object", kernel.ptx("", ".global .surfref s;")) end
  )

  it(
    "refuses a cubin that holds no PTX, and names the remedy",
    function() refused("-lineinfo", images.cubin(images.saxpy), "no_binary_for_gpu") end
  )

  it("keeps the source lines of CUDA C that ctx:compile built with -lineinfo", function()
    needs.nvrtc()
    local ctx <close> = kernel.context()
    local source = '\n\nextern "C" __global__ void k() { *(volatile int *)16 = 1; }'
    ctx:compile(source, { name = "wild.cu", options = { "-lineinfo" } }):kernel("k"):launch { threads = 1 }
    assert.matches("wild.cu:3", tostring(raises.cuda("illegal_address", ctx.synchronize, ctx)), 1, true)
  end)

  it("loads the PTX of a cubin that was compiled with -lineinfo or -g", function()
    local ctx <close> = kernel.context()
    for _, flag in ipairs { "-lineinfo", "-g" } do
      local module = ctx:load_module(images.cubin(images.saxpy, { flag }))
      assert.same({ 12, 24, 36 }, images.run_saxpy(module, "i32, f32, f32*, f32*"))
    end
  end)

  it("refuses a cubin whose section names are in a section with no bytes, whose size nothing bounds", function()
    local cubin = images.cubin(images.saxpy, { "-lineinfo" })
    local type_at = string.unpack("<I8", cubin, 41) + 64 * string.unpack("<I2", cubin, 63) + 4
    for _, type in ipairs { 0, 8 } do -- SHT_NULL and SHT_NOBITS
      refused("damaged", cubin:sub(1, type_at) .. string.pack("<I4", type) .. cubin:sub(type_at + 5), "invalid_image")
    end
  end)

  describe("from a fatbin", function()
    -- Long enough for several blocks, with runs, repeats and noise, so that each kind of coding turns up.
    local function sample(count)
      local values, state = {}, count
      for i = 1, count do
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        values[i] = ({ state, 0, i % 7, state >> 24 })[i * 8 // count % 4 + 1]
      end
      return images.ptx((".visible .global .u32 values[%d] = {%s};\n"):format(count, table.concat(values, ", "))),
        values
    end

    local function fatbin(ptx, mode)
      needs.decompressors()
      local dir = scratch.dir()
      scratch.write(dir .. "/in.ptx", ptx)
      local image = "--image3=kind=ptx,sm=75,file=in.ptx"
      process.output(
        { needs.fatbinary(), "--create=out", "--compress-all", "--compress-mode=" .. mode, image },
        { cwd = dir }
      )
      return scratch.read(dir .. "/out")
    end

    for mode, library in pairs { speed = { "LUACUDA_LZ4", "liblz4-1" }, size = { "LUACUDA_ZSTD", "libzstd1" } } do
      it("names the package that PTX compressed for " .. mode .. " needs, and loads other PTX without it", function()
        needs.cpu_driver()
        local script = [[
          local ctx, images = require("cuda").context(), require "spec.support.images"
          print(select(2, pcall(ctx.load_module_file, ctx, os.getenv "FATBIN")))
          print(table.unpack(images.run_saxpy(ctx:load_module(images.saxpy))))]]
        local env =
          { FATBIN = scratch.file("k.fatbin", fatbin(images.saxpy, mode)), [library[1]] = scratch.path "none" }
        local output = process.lua_output(script, { env = env })
        assert.matches("not_supported.*which was not found.*12.0\t24.0\t36.0\n$", output)
        assert.matches(library[2], output, 1, true)
      end)

      it("refuses PTX compressed for " .. mode .. " whose header claims another size", function()
        needs.cpu_driver()
        local image, SIZE_AT = fatbin(images.saxpy, mode), 16 + 56
        local size = ("<I8"):unpack(image, SIZE_AT + 1)
        local function claiming(claim) return image:sub(1, SIZE_AT) .. ("<I8"):pack(claim) .. image:sub(SIZE_AT + 9) end
        for _, claim in ipairs { 0, size - 1, size + 1, 64 << 20 } do
          refused("damaged", claiming(claim), "invalid_image")
        end
        for _, claim in ipairs { (64 << 20) + 1, (1 << 32) + size, -1 } do
          refused("limit of 64 MiB", claiming(claim), "invalid_ptx")
        end
      end)
    end

    for _, mode in ipairs { "speed", "balance", "size" } do
      it("reads PTX that was compressed for " .. mode, function()
        local ctx <close> = kernel.context()
        for _, count in ipairs { 40, 400, 4000, 60000 } do
          local ptx, values = sample(count)
          local image = fatbin(ptx, mode)
          assert.is_nil(image:find(ptx:sub(-100), 1, true))
          assert.same(values, ctx:load_module(image):global("values", "u32"):totable())
        end
      end)

      it("survives damage to any byte of PTX that was compressed for " .. mode, function()
        local ctx <close> = kernel.context()
        local image, refusals = fatbin(images.saxpy, mode), 0
        for i = 17, #image do
          local damaged = image:sub(1, i - 1) .. string.char(image:byte(i) ~ 1 << i % 8) .. image:sub(i + 1)
          refusals = refusals + (pcall(ctx.load_module, ctx, damaged) and 0 or 1)
        end
        assert.is_true(refusals > #image / 2)
      end)
    end
  end)
end)
