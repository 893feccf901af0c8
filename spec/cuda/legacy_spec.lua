local build = require "spec.support.build"
local cc = require "spec.support.cc"
local cuda = require "cuda"
local legacy = require "cuda.legacy"
local needs = require "spec.support.needs"
local probe = require "spec.support.probe"
local process = require "spec.support.process"
local raises = require "spec.support.raises"
local spy = require "spec.support.spy"

-- Each block stores the parameters and the launch's shape, at the block's index.
local REPORT = [[
.version 7.0
.target sm_75
.address_size 64
.global .texref unused;
.global .u32 variable;
.visible .entry report(.param .u8 small, .param .s32 whole, .param .f32 single, .param .f64 double, .param .u64 out)
{
.reg .b32 r<6>;
.reg .b64 to, wide;
mov.u32 r0, %ctaid.y; mov.u32 r1, %nctaid.x; mov.u32 r2, %ctaid.x; mad.lo.u32 r0, r0, r1, r2;
ld.param.u64 to, [out]; mad.wide.u32 to, r0, 28, to;
ld.param.u8 r0, [small]; st.u32 [to], r0;
ld.param.s32 r0, [whole]; st.u32 [to+4], r0;
ld.param.f32 r0, [single]; cvt.rzi.s32.f32 r0, r0; st.u32 [to+8], r0;
ld.param.f64 wide, [double]; cvt.rzi.s32.f64 r0, wide; st.u32 [to+12], r0;
mov.u32 r0, %ntid.x; st.u32 [to+16], r0;
mov.u32 r0, %ntid.z; st.u32 [to+20], r0;
mov.u32 r0, %dynamic_smem_size; st.u32 [to+24], r0;
ret;
}
]]

local function collect()
  collectgarbage()
  collectgarbage()
end

describe("cuda.legacy", function()
  local ctx

  before_each(function() ctx = cuda.context() end)
  after_each(function() ctx:close() end)

  describe("launch", function()
    local kernel

    before_each(function() kernel = ctx:load_module(REPORT):kernel "report" end)

    it("passes each kind of parameter, the block and the shared size", function()
      local out = ctx:alloc("i32", 7)
      legacy.launch(kernel, { block = { 4, 1, 2 }, shared = 64 }, 200, -5, 6.5, -7.5, out)
      assert.same({ 200, -5, 6, -7, 4, 2, 64 }, out:totable())
    end)

    it("runs a grid, in the default stream or in another", function()
      for _, stream in ipairs { false, ctx:stream() } do
        local out = ctx:alloc("i32", 7 * 6):fill(0)
        legacy.launch(kernel, { grid = { 3, 2 }, block = 1, stream = stream or nil }, 1, 2, 3, 4, out)
        assert.equal(string.pack("iiiiiii", 1, 2, 3, 4, 1, 1, 0):rep(6), out:read())
      end
    end)

    it("takes nothing over from an earlier launch of either kind", function()
      local first, second, third = ctx:alloc("i32", 7), ctx:alloc("i32", 7), ctx:alloc("i32", 7)
      legacy.launch(kernel, { block = { 4, 1, 2 }, shared = 64 }, 1, 1, 1, 1, first)
      legacy.launch(kernel, { threads = 3 }, 2, 2, 2, 2, second)
      kernel:launch({ block = 9, shared = 32 }, 3, 3, 3, 3, third)
      legacy.launch(kernel, { threads = 5 }, 4, 4, 4, 4, third)
      assert.same({ 1, 1, 1, 1, 4, 2, 64 }, first:totable())
      assert.same({ 2, 2, 2, 2, 3, 1, 0 }, second:totable())
      assert.same({ 4, 4, 4, 4, 5, 1, 0 }, third:totable())
    end)

    it("checks its arguments against the signature, and launches nothing if they are wrong", function()
      local out = ctx:alloc("i32", 7):fill(0)
      raises.argument("takes 5 arguments", legacy.launch, kernel, { threads = 1 }, 1, 2, 3, out)
      raises.argument("parameter 2", legacy.launch, kernel, { threads = 1 }, 1, 2.5, 3, 4, out)
      raises.argument("two dimensions", legacy.launch, kernel, { grid = { 1, 1, 2 }, block = 1 }, 1, 2, 3, 4, out)
      raises.argument("kernel expected", legacy.launch, out, { threads = 1 })
      assert.equal(("\0"):rep(28), out:read())
    end)

    it("cannot be captured", function()
      local out, stream = ctx:alloc("i32", 7), ctx:stream()
      local function launch() legacy.launch(kernel, { threads = 1, stream = stream }, 1, 2, 3, 4, out) end
      raises.cuda("stream_capture_unsupported", stream.capture, stream, launch)
    end)

    it("uses the driver function that suits its shape, and names the bound references", function()
      local output = spy.output(([[
        local legacy, ctx = require "cuda.legacy", cuda.context()
        local module, out = ctx:load_module(%q), ctx:alloc("i32", 14)
        local kernel = module:kernel "report"
        for _, options in ipairs { { block = 2 }, { grid = 2 }, { block = 2, stream = ctx:stream() } } do
          if options.stream then legacy.texref(module, "unused"):bind(out) end
          spy.calls()
          legacy.launch(kernel, options, 1, 2, 3, 4, out)
          print((table.concat(spy.calls(), " "):gsub("cuCtx%%a+ ?", ""):gsub(" $", "")))
        end]]):format(REPORT))
      local state = "cuFuncSetBlockShape cuFuncSetSharedSize cuParamSetv cuParamSeti cuParamSetf cuParamSetv "
        .. "cuParamSetv cuParamSetSize "
      assert.equal(
        ("%scuLaunch\n%scuLaunchGrid\n%scuParamSetTexRef cuLaunchGridAsync\n"):format(state, state, state),
        output
      )
    end)
  end)

  describe("texref", function()
    local function load(rank, result, coordinate)
      local module = ctx:load_module(probe.source(probe.fetch(rank, result, coordinate, "first")))
      return module, legacy.texref(module, "first")
    end

    local function fetch(module, point, type) return (probe.launch(module, 0, { point }, type or "u32"):get(0)) end

    local function word(value) return ctx:alloc("u32", 1):fill(value) end

    it("reads linear memory in its own type, from the offset that bind gives", function()
      local module, ref = load(1, "s32", "s32")
      local row = ctx:alloc("i16x2", 4):write { 1, 2, 3, 4, 5, 6, -7, 8 }
      assert.equal(0, ref:bind(row))
      assert.equal(3, fetch(module, { 1 }, "i32"))
      assert.same({ row.address }, { ref:address(), ref:array() })
      assert.equal(-7, fetch(module, { ref:bind(row:view(2, 2)) + 1 }, "i32"))
    end)

    it("samples arrays and pitched memory as its options say", function()
      local module, ref = load(2, "f32", "f32")
      for _, allocate in ipairs { ctx.alloc_array, ctx.alloc_pitch } do
        local image = allocate(ctx, "u8", 2, 2):write { 0, 51, 102, 255 }
        ref:bind(image, { filter = "linear", normalized = true, address = { "wrap", "border" } })
        assert.near(0.7, fetch(module, { 1.0, 0.75 }, "f32"), 1 / 255)
        assert.near(0.5, fetch(module, { 0.75, 1.0 }, "f32"), 1 / 255)
        ref:bind(image, { read = "normalized" })
        assert.near(0.2, fetch(module, { 5.0, 0.75 }, "f32"), 1e-6)
      end
    end)

    it("reports the state that the driver has, also for one that no module owns", function()
      local ref, image = legacy.texref(ctx), ctx:alloc_array("i8x4", 2, 2)
      assert.same({}, { ref:state(), ref:address(), ref:array() })
      ref:bind(image, { filter = "linear", normalized = true, address = { "mirror", "wrap" } })
      assert.same(
        { type = "i8x4", filter = "linear", normalized = true, address = { "mirror", "wrap" }, read = "normalized" },
        ref:state()
      )
      assert.is_true(ref:array() == image and ref:address() == nil and ref.context == ctx)
      assert.equal("cuda.texref (unnamed, bound)", tostring(ref))
      ref:bind(ctx:alloc("f16", 2))
      assert.same(
        { type = "f16", filter = "point", normalized = false, address = { "clamp" }, read = "element" },
        ref:state()
      )
      ref:unbind()
      assert.same({}, { ref:state(), ref:address(), ref:array() })
    end)

    it("destroys only a reference that it created", function()
      local output = spy.output(([[
        local legacy, ctx = require "cuda.legacy", cuda.context()
        for _, ref in ipairs { legacy.texref(ctx), legacy.texref(ctx:load_module(%q), "unused") } do
          spy.calls()
          ref:close()
          print(table.concat(spy.calls(), " "):find "cuTexRefDestroy" ~= nil)
        end]]):format(REPORT))
      assert.equal("true\nfalse\n", output)
    end)

    it("gives each queued launch the binding of its time, and keeps that buffer for it", function()
      local module, ref = load(1, "u32", "s32")
      local stream, kernel, points =
        ctx:stream { non_blocking = true }, module:kernel "probe", probe.points(ctx, { {} })
      local pinned, results = ctx:alloc_host("u32", 1):fill(3), {}
      local buffers = { word(1), word(2), pinned }
      ctx:synchronize()
      for i, launch in ipairs { kernel.launch, legacy.launch, kernel.launch } do
        ref:bind(table.remove(buffers, 1))
        results[i] = ctx:alloc("u32x4", 1)
        launch(kernel, { block = 1, stream = stream }, 0, points, results[i])
      end
      ref:unbind()
      collect()
      pinned:set(0, 9)
      for i = 1, 3 do
        assert.equal(i, (results[i]:get(0)))
      end
    end)

    it("keeps several references apart, and bound while their module lives", function()
      local code = probe.fetch(1, "u32", "s32", "first")
        .. "mov.u64 h, second; tex.1d.v4.u32.s32 {b, c, d, w}, [h, {x}];"
      local module = ctx:load_module(probe.source(code))
      legacy.texref(module, "first"):bind(word(5))
      legacy.texref(module, "second"):bind(word(6))
      collect()
      assert.same({ 5, 6 }, { table.unpack(probe.launch(module, 0, { {} }, "u32"):totable(), 1, 2) })
      assert.equal(legacy.texref(module, "first"), legacy.texref(module, "first"))
    end)

    it("goes with its module, and lets go of its buffer", function()
      local weak = setmetatable({}, { __mode = "v" })
      local function bind(module, ref)
        local buffer = word(1)
        ref:bind(buffer)
        weak.module, weak.ref, weak.buffer = module, ref, buffer
      end
      bind(load(1, "u32", "s32"))
      collect()
      assert.is_nil(next(weak))
      local module, ref = load(1, "u32", "s32")
      module:close()
      raises.cuda("invalid_handle", ref.unbind, ref)
    end)

    it("lets go of its buffer when it is unbound or closed", function()
      local module, weak = load(1, "u32", "s32"), setmetatable({}, { __mode = "v" })
      local function bind_and(method)
        local ref, buffer = legacy.texref(module, "first"), word(1)
        ref:bind(buffer)
        ref[method](ref)
        weak.buffer = buffer
      end
      for _, method in ipairs { "unbind", "close" } do
        bind_and(method)
        collect()
        assert.is_nil(weak.buffer, method)
      end
    end)

    it("refuses a launch while its buffer is closed, but not a copy to the module's variables", function()
      local module, out, buffer = ctx:load_module(REPORT), ctx:alloc("i32", 7), word(1)
      local ref, kernel = legacy.texref(module, "unused"), module:kernel "report"
      ref:bind(buffer)
      buffer:close()
      for _, launch in ipairs { kernel.launch, legacy.launch } do
        raises.text("texture reference 'unused' is closed", launch, kernel, { threads = 1 }, 1, 2, 3, 4, out)
      end
      assert.equal(8, module:global("variable", "u32"):fill(8):get(0))
      ref:unbind()
      kernel:launch({ threads = 1 }, 1, 2, 3, 4, out)
      assert.equal(1, out:get(0))
    end)

    it("is unbound by close, and can be asked for again", function()
      local module, ref = load(1, "u32", "s32")
      legacy.texref(module, "second")
      ref:bind(word(1))
      ref:close()
      local again = legacy.texref(module, "first")
      assert.equal("cuda.texref (first, unbound)", tostring(again))
      again:bind(word(2))
      assert.equal(2, fetch(module, {}))
      again:close()
      needs.cpu_driver "it reports a fetch from an unbound reference"
      raises.text("bound to nothing", fetch, module, {})
    end)

    it("keeps its binding when a new one is refused", function()
      local module, ref = load(1, "u32", "s32")
      local other <close> = cuda.context()
      ref:bind(word(4))
      raises.argument("another context", ref.bind, ref, other:alloc("u32", 1))
      raises.argument("got f64", ref.bind, ref, ctx:alloc("f64", 1))
      raises.argument("starts 2 bytes past one", ref.bind, ref, ctx:alloc("u8", 8):view(2, 4):cast "u8x4")
      raises.argument("are: filter, address, normalized, read", ref.bind, ref, word(5), { border = 1 })
      assert.equal(4, fetch(module, {}))
    end)

    it("is unbound or whole after any driver call of bind fails", function()
      local output = spy.output [[
        local legacy, ctx = require "cuda.legacy", cuda.context()
        local ref, old, new = legacy.texref(ctx), ctx:alloc_array("f32", 1), ctx:alloc_pitch("u8", 2, 2)
        local seen = {}
        for n = 1, 1000 do
          ref:bind(old)
          spy.fail(n, 999)
          local bound = pcall(ref.bind, ref, new, { filter = "linear" })
          if not spy.failed() then break end
          while cuda.current_context() do ctx:pop() end -- the failing call may have been a pop
          local state = ref:state()
          seen[state and state.type .. " " .. state.filter or "unbound"] = true
          assert(bound == (state ~= nil and state.type == "u8"))
        end
        spy.fail(0, 0)
        seen["f32 point"], seen["u8 linear"] = nil, nil
        print(next(seen), (next(seen, "unbound")))]]
      assert.equal("unbound\tnil\n", output)
    end)

    it("must be one that the module has", function()
      local module = ctx:load_module(REPORT)
      raises.cuda("not_found", legacy.texref, module, "variable")
      raises.text("no texture reference named 'absent'", legacy.texref, module, "absent")
      raises.argument("the name must be a string", legacy.texref, module)
      raises.argument("module expected", legacy.texref, "unused")
      raises.argument("no value expected", legacy.texref, ctx, "unused")
    end)

    it("cannot be read in a graph", function()
      local module, ref = load(1, "u32", "s32")
      local stream, kernel, buffer = ctx:stream(), module:kernel "probe", ctx:alloc("u32x4", 1):fill { 0, 0, 0, 0 }
      ref:bind(buffer)
      local function launch() kernel:launch({ block = 1, stream = stream }, 0, buffer, buffer) end
      assert.truthy(tostring(select(2, pcall(stream.capture, stream, launch))):find "stream_capture_")
    end)

    it("gives no address in restricted mode", function()
      local output = process.lua_output [[
        local ctx, legacy = require("cuda").context(), require "cuda.legacy"
        require("cuda.core").restrict()
        local ref = legacy.texref(ctx)
        print(ref:bind(ctx:alloc("f32", 1)), ref:state().type, select(2, pcall(ref.address, ref)).name)]]
      assert.equal("0\tf32\tnot_permitted\n", output)
    end)
  end)

  describe("attach", function()
    it("leaves the context whole however its attachments end", function()
      local buffer, first, second = ctx:alloc("u8", 1):fill(7), legacy.attach(ctx), legacy.attach(ctx)
      assert.equal(ctx, first.context)
      assert.equal("cuda.attachment (to a context of device 0)", tostring(first))
      legacy.attach(ctx)
      legacy.detach(first)
      raises.cuda("invalid_handle", legacy.detach, first)
      raises.argument("attachment expected, got context", legacy.detach, ctx)
      second:close()
      second:close()
      collect()
      assert.equal(7, buffer:get(0))
      assert.is_nil(cuda.current_context())
    end)

    it("ends before its context does", function()
      local attachment = legacy.attach(ctx)
      ctx:close()
      raises.cuda("context_is_destroyed", legacy.detach, attachment)
      raises.cuda("context_is_destroyed", legacy.attach, ctx)
    end)

    it("keeps a context that its host has detached from, until the attachment ends", function()
      needs.cpu_driver "the spec asks a destroyed context whether it is there"
      local host = cc.library {
        lua = true,
        libs = { build.cpu_driver },
        source = [[
          #define LUACUDA_CPU_CLIENT
          #include "cpu/core/exports.h"
          #include <lua.h>
          #define EXPORT __attribute__((visibility("default")))
          static CUcontext made;
          static int result(lua_State *L, CUresult code) { lua_pushinteger(L, code); return 1; }
          EXPORT int create(lua_State *L) { return result(L, cuCtxCreate_v2(&made, 0, 0)); }
          EXPORT int let_go(lua_State *L) {
            cuCtxDetach(made);
            return result(L, cuCtxPopCurrent_v2(&made));
          }]],
      }
      local output = process.lua_output(
        [[
        local cuda, legacy = require "cuda", require "cuda.legacy"
        local own = cuda.context()
        local guard <close> = own:push()
        assert(package.loadlib(..., "create")() == 0)
        local borrowed = cuda.current_context()
        local attachment = legacy.attach(borrowed)
        assert(package.loadlib(..., "let_go")() == 0)
        print((pcall(borrowed.synchronize, borrowed)))
        legacy.detach(attachment)
        print((pcall(borrowed.synchronize, borrowed)), cuda.current_context() == own)]],
        { args = { host } }
      )
      assert.equal("true\nfalse\ttrue\n", output)
    end)
  end)
end)
