local kernel = require "spec.cpu.engine.kernel"
local raises = require "spec.support.raises"

local function faults(name, texts, body, options)
  local err = raises.cuda(name, kernel.run, body, options)
  assert.is_true(err.fatal)
  for _, text in ipairs(texts) do
    assert.matches(text, err.message, 1, true)
  end
end

-- Puts the address of each thread's own word, from `base`, in x0.
local function own_word(base) return ("mov.u64 x0, %s; mad.wide.u32 x0, id, 4, x0;"):format(base) end

describe("the CPU driver's memory checker", function()
  -- Each space has a variable `a` of 64 words between two others.
  local function three(space) return (".%s .align 16 .b32 before[64], a[64], after[64];"):format(space) end
  local SPACES = {
    global = { outside = three "global" },
    const = { outside = three "const" },
    shared = { outside = three "shared" },
    ["local"] = { inside = three "local" },
  }

  for space, declared in pairs(SPACES) do
    local function access(code, block)
      local neighbours = "mov.u64 x1, before; mov.u64 x1, after;"
      return (declared.inside or "") .. neighbours .. own_word "a" .. code:gsub("SPACE", space),
        { outside = declared.outside, block = block }
    end

    it(
      ("allows every word of a %s variable"):format(space),
      function()
        assert.equal(64, #kernel.run(access("ld.SPACE.u32 r0, [x0]; cvta.SPACE.u64 x0, x0; ld.u32 r0, [x0];", 64)))
      end
    )

    it(("names the first thread that reads past a %s variable"):format(space), function()
      for _, block in ipairs { 62, 64 } do
        local texts = { "invalid " .. space .. " read of 4 bytes", "thread (61, 0, 0)" }
        faults("illegal_address", texts, access("ld.SPACE.u32 r0, [x0+12];", block))
      end
    end)

    it(
      ("catches a generic read just before a %s variable"):format(space),
      function()
        faults("illegal_address", { "thread (0, 0, 0)" }, access("cvta.SPACE.u64 x0, x0; ld.u32 r0, [x0-4];", 32))
      end
    )

    it(("catches a misaligned %s read, of a word and of a vector"):format(space), function()
      faults("misaligned_address", { "not a multiple of 4" }, access("ld.SPACE.u32 r0, [x0+2];", 32))
      faults("misaligned_address", { "thread (1, 0, 0)" }, access("ld.SPACE.v2.u32 {r0, r1}, [x0];", 32))
    end)

    if space ~= "const" then
      it(("catches a write past a %s variable"):format(space), function()
        local texts = { "write", "thread (63, 0, 0)" }
        faults("illegal_address", texts, access("st.SPACE.u32 [x0+4], 1;", 64))
      end)
    end
  end

  it("catches one stray lane, wherever it is in the warp and however the others are arranged", function()
    for _, stride in ipairs { 0, 4, 8 } do
      for lane = 0, 31, 3 do
        local code = "cvt.u64.u32 x0, id; mad.lo.u64 x0, x0, %d, data; setp.eq.u32 p0, id, %d;"
          .. "@p0 add.u64 x0, x0, %s; ld.global.u32 r0, [x0];"
        local thread = { ("thread (%d, 0, 0)"):format(lane) }
        faults("illegal_address", thread, code:format(stride, lane, "0x100000000"), { block = 32 })
        faults("misaligned_address", thread, code:format(stride, lane, 1), { block = 32 })
      end
    end
  end)

  it(
    "catches a vector that starts inside an allocation and ends outside",
    function() faults("illegal_address", { "16 bytes" }, "st.v4.u32 [data+16], {id, id, id, id};", { words = 7 }) end
  )

  it("ignores the addresses of lanes that do not take part", function()
    local code = own_word "data" .. "setp.lt.u32 p0, id, 3; @p0 ld.u32 r0, [x0]; @p0 st.u32 [x0], id;"
    assert.same({ 0, 1, 2 }, kernel.run(code, { words = 3, block = 64 }))
  end)

  it("reports the kernel, block, thread, address and line", function()
    local code = "mov.u32 r0, %ctaid.y; mov.u32 r1, %tid.z; mul.lo.u32 r0, r0, r1; setp.eq.u32 p0, r0, 6;\n"
      .. "@p0 st.global.u32 [0x1230], 1;"
    local texts = { "kernel 'k'", "block (0, 3, 0)", "thread (0, 0, 2)", "at 0x1230", "PTX line 6" }
    faults("illegal_address", texts, code, { grid = { 2, 4 }, block = { 2, 2, 3 } })
  end)

  it("gives the source line and the function where the PTX has them", function()
    local outside = '.file 1 "other.cu" .file 2 "dir/blur.cu" .func f() { .loc 2 41 7 st.u8 [0], 1; ret; }'
    faults("illegal_address", { "dir/blur.cu:41", "in function 'f'" }, ".loc 1 9 1\ncall f;", { outside = outside })
  end)

  it("names the variable and the offset", function()
    local options = { outside = ".shared .b32 tile[8], next[8];" }
    local code = "st.shared.u32 [tile], 0; st.shared.u32 [next], 0; "
    faults("illegal_address", { "offset 32 in the 32 bytes of 'tile'" }, code .. "st.shared.u32 [tile+32], 0;", options)
    faults("illegal_address", { "offset -4 in the 32 bytes of 'next'" }, code .. "st.shared.u32 [next-4], 0;", options)
  end)

  it("holds dynamic shared memory to the size of the launch", function()
    local code, outside = own_word "pool" .. "st.shared.u32 [x0], id;", ".extern .shared .align 4 .b8 pool[];"
    kernel.run(code, { outside = outside, block = 8, shared = 32 })
    faults("illegal_address", { "thread (7, 0, 0)", "dynamic" }, code, { outside = outside, block = 8, shared = 31 })
    faults("illegal_address", { "the 0 bytes" }, code, { outside = outside })
  end)

  it("catches a read past a parameter", function()
    faults("illegal_address", { "offset 8 in the 8 bytes of 'argument'" }, "ld.param.u32 r0, [argument+8];")
    faults("illegal_address", { "'argument'" }, "mov.u64 x0, argument; ld.param.u64 x1, [x0-8];")
  end)

  it("catches an address that is used in the wrong space", function()
    local options = { outside = ".shared .b32 s; .const .b32 c;" }
    faults("illegal_address", { "not a shared address" }, "ld.shared.u32 r0, [data];")
    faults("illegal_address", { "not a global address" }, "cvta.shared.u64 x0, s; ld.global.u32 r0, [x0];", options)
    faults("illegal_address", { "const memory" }, "cvta.const.u64 x0, c; st.u32 [x0], 1;", options)
    faults("invalid_address_space", { "local" }, ".local .b32 l; cvta.local.u64 x0, l; atom.add.u32 r0, [x0], 1;")
  end)

  it("checks atomics", function()
    faults("illegal_address", { "atomic update" }, "red.global.add.u32 [data+256], 1;")
    faults("misaligned_address", { "atomic update" }, "atom.global.exch.b64 x0, [data+4], 1;")
  end)

  it("catches a pointer into the frame of a call that has returned", function()
    local outside = ".func (.reg .b64 p) leak() { .local .b32 gone; cvta.local.u64 p, gone; ret; }"
    faults("illegal_address", { "local memory" }, "call (x0), leak; ld.u32 r0, [x0];", { outside = outside })
  end)

  it("hands out dirty shared memory to every block", function()
    local code = ".shared .b32 s; ld.shared.u32 r0, [s]; st.shared.u32 [s], 0; mov.u32 id, %ctaid.x;"
    local words = kernel.run(code .. own_word "data" .. "st.u32 [x0], r0;", { grid = 2, words = 2 })
    assert.same({ 0xCDCDCDCD, 0xCDCDCDCD }, words)
  end)

  describe("with calls", function()
    local DESCEND = ".func descend(.reg .b32 n) { .reg .pred p; sub.u32 n, n, 1; setp.ne.u32 p, n, 0;"
      .. " @p call descend, (n); ret; }"

    it("allows 1,024 levels and no more", function()
      kernel.run("call descend, (1024);", { outside = DESCEND, block = 33 })
      faults("hardware_stack_error", { "stack overflow" }, "call descend, (1025);", { outside = DESCEND, block = 33 })
    end)

    it("refuses a pointer to no function, or to one of another signature", function()
      local call = "nothing: .callprototype _ (); call x0, (), nothing;"
      faults("invalid_pc", { "not a function" }, "mov.u64 x0, data;" .. call)
      faults("invalid_pc", { "not a function" }, "mov.u64 x0, k;" .. call)
      faults("illegal_instruction", { "'descend'" }, "mov.u64 x0, descend;" .. call, { outside = DESCEND })
    end)

    it("refuses an indexed branch past its targets", function()
      local code = "t: .branchtargets L; brx.idx id, t; L: ret;"
      faults("invalid_pc", { "is 1, but the size of its target list is 1" }, code, { block = 2 })
    end)
  end)

  describe("with malloc", function()
    local HEAP = ".extern .func (.param .b64 p) malloc(.param .b64 size); .extern .func free(.param .b64 p);"
    local options = { outside = HEAP }
    local TWO = "call (x0), malloc, (32); call (x1), malloc, (32);"

    it("gives each thread a block of its own", function()
      local code = "call (x1), malloc, (4); st.u32 [x1], id; bar.sync 0; ld.u32 r0, [x1]; call free, (x1);"
      local words = kernel.run(code .. own_word "data" .. "st.u32 [x0], r0;", { outside = HEAP, block = 64 })
      for i = 1, 64 do
        assert.equal(i - 1, words[i])
      end
    end)

    it("gives NULL when the heap is full, and reuses what is freed", function()
      local big = "call (x%d), malloc, (5 << 20); setp.ne.u64 p0, x%d, 0; @p0 st.u32 [data+%d], 1;"
      local code = big:format(0, 0, 0) .. big:format(1, 1, 4) .. "call free, (x0);" .. big:format(2, 2, 8)
      assert.same({ 1, 0, 1 }, kernel.run(code, { outside = HEAP, words = 3 }))
    end)

    it(
      "holds a block to its size",
      function()
        faults(
          "illegal_address",
          { "offset 32 in the 32 bytes that malloc returned" },
          TWO .. "st.u8 [x0+32], 1;",
          options
        )
      end
    )

    it("catches a use after free, and a second free", function()
      faults("illegal_address", { "freed" }, TWO .. "L: st.u8 [x0], 1; call free, (x0); bra L;", options)
      faults("illegal_address", { "free of 0x" }, TWO .. "call free, (x0); call free, (x0);", options)
    end)
  end)

  it("checks what printf reads", function()
    local outside = ".extern .func vprintf(.param .b64 f, .param .b64 a); .global .b8 open[2] = {37, 37};"
      .. " .global .b8 number[3] = {37, 100};"
    faults("illegal_address", { "read of 1 byte" }, "mov.u64 x0, open; call vprintf, (x0, 0);", { outside = outside })
    faults("illegal_address", { "at 0x0" }, "mov.u64 x0, number; call vprintf, (x0, 0);", { outside = outside })
  end)

  describe("with barriers", function()
    local function deadlocks(text, body, n) faults("launch_failed", { "deadlock", text }, body, { block = n }) end

    it(
      "reports warps that wait at different barriers",
      function() deadlocks("waits for 64 threads and has 32", "shr.u32 r0, id, 5; bar.sync r0;", 64) end
    )

    it(
      "reports lanes of one warp that wait at different barriers",
      function()
        deadlocks("barrier 1 and at barrier 2", "setp.eq.u32 p0, id, 40; @p0 barrier.sync 1; @!p0 barrier.sync 2;", 64)
      end
    )

    it("reports a count that the block cannot reach", function()
      deadlocks("PTX line 6", "\nbar.sync 0, 96;", 64)
      deadlocks("has 32", "setp.lt.u32 p0, id, 32; @p0 exit; bar.sync 3, 64;", 64)
    end)

    it(
      "reports a shuffle whose members wait at a barrier",
      function()
        deadlocks("0xffffffff", "setp.lt.u32 p0, id, 16; @p0 shfl.sync.idx.b32 r0, id, 0, 31, -1; barrier.sync 0;", 32)
      end
    )

    it("does not wait for threads that have exited", function()
      local code = "setp.ne.u32 p0, id, 70; @p0 exit; bar.sync 0; bar.warp.sync -1; st.u32 [data], 1;"
      assert.same({ 1 }, kernel.run(code, { block = 128, words = 1 }))
    end)

    it("refuses what no GPU defines", function()
      faults("illegal_instruction", { "barrier 16" }, "add.u32 r0, id, 16; bar.sync r0;")
      faults("illegal_instruction", { "not a multiple" }, "add.u32 r0, id, 40; bar.sync 0, r0;")
      faults("illegal_instruction", { "thread (4, 0, 0)" }, "bar.warp.sync 0xF;", { block = 8 })
    end)
  end)
end)
