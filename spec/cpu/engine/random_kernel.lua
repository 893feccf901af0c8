-- Makes random kernels that have no data race, so that every way of running one must give the same result or the same
-- fault. They lean toward what lockstep treats specially: values that are affine in %tid, constants near a wrap-around,
-- registers that die early, divergence and barriers.
--
-- A kernel takes INPUT_BYTES to read, and an output with SHARED_WORDS for atomics and then WORDS_PER_THREAD for each
-- thread.
local images = require "spec.support.images"

local random_kernel = { INPUT_BYTES = 1 << 14, WORDS_PER_THREAD = 16, SHARED_WORDS = 16 }

-- stylua: ignore
local BLOCKS = {
  { 64, 1, 1 }, { 96, 1, 1 }, { 100, 1, 1 }, { 33, 1, 1 }, { 5, 1, 1 }, { 256, 1, 1 }, { 16, 4, 1 }, { 32, 3, 1 },
  { 8, 3, 3 }, { 8, 4, 2 }, { 7, 9, 1 }, { 1, 64, 1 }, { 4, 4, 4 }, { 24, 4, 1 }, { 1024, 1, 1 },
}
local SMALL = { 0, 1, 1, 2, 3, 4, 4, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, 255, 256, 1023, -1, -2, -4, -40 }
local LARGE = { 0x7FFFFFFF, 0x7FFFFFE0, 0x80000000, 0x80000010, 0xFFFFFFF0, 0x10000, 0x400000, 0x9E3779B9 }
local HUGE = { math.maxinteger, math.maxinteger - 40, math.mininteger, 1 << 32, (1 << 32) - 20, -(1 << 31), 1 << 40 }
-- stylua: ignore
local SPECIALS = {
  "%tid.x", "%tid.x", "%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ntid.x", "%nctaid.x", "%laneid", "%warpid",
}
-- Each is an instruction and the classes of its operands: r for 32 bits, x for 64, f for f32 and p for a predicate. In
-- an instruction, ? stands for s or u, and # for the width of the class n, which is r or x.
-- stylua: ignore
local FORMS = {
  "add.s# nnn", "add.s# nnn", "sub.s# nnn", "mul.lo.s# nnn", "mad.lo.s# nnnn", "mov.b# nn", "min.?# nnn", "max.?# nnn",
  "div.?# nnn", "rem.?# nnn", "shl.b# nnr", "shr.?# nnr", "and.b# nnn", "or.b# nnn", "xor.b# nnn", "not.b# nn",
  "neg.s# nn", "selp.b# nnnp", "mul.hi.?# nnn", "popc.b# rn", "mul.wide.?32 xrr", "mad.wide.?32 xrrx", "cvt.?64.?32 xr",
  "cvt.u32.u64 rx", "setp.lt.?# pnn", "setp.le.?# pnn", "setp.gt.?# pnn", "setp.ge.?# pnn", "setp.eq.?# pnn",
  "setp.ne.?# pnn", "setp.lt.and.?# pnnp", "and.pred ppp", "or.pred ppp", "xor.pred ppp", "not.pred pp",
  "cvt.rn.f32.s32 fr", "cvt.rzi.s32.f32 rf", "fma.rn.f32 ffff", "div.rn.f32 fff", "sub.rz.f32 fff", "setp.lt.f32 pff",
  "add.f32 fff", "sub.f32 fff", "mul.f32 fff", "mov.f32 ff", "mov.b32 fr", "mov.b32 rf", "neg.f32 ff", "max.f32 fff",
  "prmt.b32 rrrr", "dp4a.u32.u32 rrrr", "cvt.rzi.f32.f32 ff", "cvt.rni.f32.f32 ff", "setp.hs.u# pnn",
}
local TYPES = { r = "b32", x = "b64", f = "f32", p = "pred" }
local LOADS = { "u8 r 1", "s8 r 1", "u16 r 2", "s16 r 2", "u32 r 4", "u32 r 4", "s32 x 4", "u64 x 8", "v2.u32 r 8" }

local function pick(list) return list[math.random(#list)] end
local function chance(percent) return math.random(100) <= percent end

local Writer = {}
Writer.__index = Writer

function Writer:line(format, ...) table.insert(self.code, format:format(...)) end

function Writer:name(prefix)
  self.names = self.names + 1
  return prefix .. self.names
end

function Writer:declare(class)
  local name = self:name(class)
  table.insert(self.declarations, (".reg .%s %s;"):format(TYPES[class], name))
  return name
end

-- A register that has a value here. Recent ones are likelier, so that chains form and old ones die.
function Writer:register(class)
  local known = self.known[class]
  return known[math.random(chance(60) and math.max(1, #known - 2) or 1, #known)]
end

function Writer:source(class)
  if class == "f" or class == "p" or chance(60) then return self:register(class) end
  return pick(chance(80) and SMALL or class == "x" and chance(50) and HUGE or LARGE)
end

-- Writes an instruction whose result, in place of `$`, goes to a new register or to an old one, perhaps under a guard.
function Writer:assign(class, format, ...)
  local text = format:format(...)
  local is_new = chance(70)
  local result = is_new and self:declare(class) or self:register(class)
  self:line("%s%s;", not is_new and chance(30) and self:guard() or "", (text:gsub("%$", result)))
  if is_new then table.insert(self.known[class], result) end
end

-- The same for a new register that no other statement uses. Returns its name.
function Writer:private(class, format, ...)
  local result = self:declare(class)
  self:line("%s;", (format:format(...):gsub("%$", result)))
  return result
end

function Writer:guard() return (chance(50) and "@" or "@!") .. self:register "p" .. " " end

function Writer:condition()
  if chance(40) then return self:guard() end
  local order = pick { "lt", "ge", "ne" }
  return "@" .. self:private("p", "setp.%s.s32 $, %s, %s", order, self:register "r", self:source "r") .. " "
end

-- An index below `count`, a power of two. A kernel that may fault sometimes leaves it as it is.
function Writer:index(count)
  local value = self:register "r"
  if self.may_fault and chance(25) then return value end
  return self:private("r", pick { "and.b32 $, %s, %d", "min.u32 $, %s, %d" }, value, count - 1)
end

-- Writes statements whose new registers are unknown after them.
function Writer:block(count, is_converged)
  local outer, was_converged = self.known, self.is_converged
  self.known, self.is_converged, self.depth = {}, was_converged and is_converged, self.depth + 1
  for class, names in pairs(outer) do
    self.known[class] = table.move(names, 1, #names, 1, {})
  end
  self:statements(count)
  self.known, self.is_converged, self.depth = outer, was_converged, self.depth - 1
end

local statements = {}

function statements.compute(w)
  local wide, sign = chance(35), pick { "s", "u" }
  local opcode, classes = pick(FORMS):match "(%S+) (%S+)"
  opcode, classes = opcode:gsub("#", wide and "64" or "32"):gsub("?", sign), classes:gsub("n", wide and "x" or "r")
  local sources = { w:register(classes:sub(2, 2)) }
  for class in classes:sub(3):gmatch "." do
    sources[#sources + 1] = w:source(class)
  end
  w:assign(classes:sub(1, 1), "%s $, %s", opcode, table.concat(sources, ", "))
end

-- Stores the result of an instruction on a constant, and on an affine value that begins or ends within 1 of it.
function statements.boundary(w)
  local slope, edge = pick { 1, 1, 2, 4, -1, -3 }, pick(chance(70) and { 64, 100, 255, 256, 1023, 0 } or LARGE)
  local base = edge + math.random(-1, 1) - (chance(50) and slope * (w.width - 1) or 0)
  local value = w:private("r", "mad.lo.s32 $, t0, %d, %d", slope, base)
  local opcode = pick({ "div.?", "rem.?", "min.?", "max.?", "and.b", "shr.?", "setp.lt.?", "setp.le.?", "setp.eq.?" })
  opcode = opcode:gsub("?", pick { "s", "u" })
  local result =
    w:private(opcode:find "setp" and "p" or "r", "%s32 $, %s, %d", opcode, value, opcode:find "shr" and 8 or edge)
  if opcode:find "setp" then result = w:private("r", "selp.b32 $, 1, 2, %s", result) end
  w:line("st.global.u32 [own+%d], %s;", 4 * math.random(0, random_kernel.WORDS_PER_THREAD - 1) * w.threads, result)
end

function statements.multiply_add(w)
  local other, product = w:register "f", w:private("f", "mul.f32 $, %s, %s", w:register "f", w:register "f")
  for _ = 1, math.random(0, 2) do
    pick { statements.load, statements.compute }(w)
  end
  w:assign("f", "add.f32 $, %s", pick { product .. ", " .. other, other .. ", " .. product })
end

function statements.special(w) w:assign("r", "mov.u32 $, %s", pick(SPECIALS)) end

function statements.load(w)
  local type, class, size = pick(LOADS):match "(%S+) (%S+) (%S+)"
  local stride = w.may_fault and chance(10) and 3 or size * pick { 1, 1, 1, 2, -1 }
  local address = w:private("x", "mad.wide.s32 $, %s, %d, input", w:index(256), stride)
  local data = type:find "v2" and ("{$, %s}"):format(w:declare "r") or "$"
  w:assign(class, "ld.global.%s %s, [%s+%d]", type, data, address, random_kernel.INPUT_BYTES // 2)
end

-- Each word of the output has a plane of its own, in which the threads' words are adjacent.
function statements.store(w)
  local type, class = pick({ "u32 r", "u32 r", "u8 r", "f32 f", "u32 x" }):match "(%S+) (%S+)"
  local guard, plane = chance(20) and w:guard() or "", math.random(0, random_kernel.WORDS_PER_THREAD - 1)
  w:line("%sst.global.%s [own+%d], %s;", guard, type, 4 * plane * w.threads, w:register(class))
end

function statements.local_memory(w)
  w:line("st.local.u32 [%s], %s;", w:private("x", "mad.wide.u32 $, %s, 4, stack", w:index(4)), w:register "r")
  w:assign("r", "ld.local.u32 $, [%s]", w:private("x", "mad.wide.u32 $, %s, 4, stack", w:index(4)))
end

function statements.atomic(w)
  local address = w:private("x", "mad.wide.u32 $, %s, 4, output", w:private("r", "and.b32 $, %s, 7", w:register "r"))
  if chance(70) then return w:line("red.global.add.u32 [%s], %s;", address, w:source "r") end
  w:assign("r", "atom.global.add.u32 $, [%s+32], 1", address)
end

function statements.branch(w)
  local other, done = w:name "L", w:name "L"
  w:line("%sbra %s;", w:condition(), other)
  w:block(math.random(4))
  w:line("bra %s; %s:", done, other)
  w:block(math.random(0, 3))
  w:line("%s:", done)
end

-- Compilers put unlikely code after the kernel's end, from where it jumps back.
function statements.cold(w)
  local cold, back, code = w:name "L", w:name "L", w.code
  w:line("%sbra %s; %s:", w:condition(), cold, back)
  w.code = { cold .. ":" }
  w:block(math.random(3))
  w:line("bra %s;", back)
  table.insert(w.cold, table.concat(w.code, "\n"))
  w.code = code
end

function statements.loop(w)
  local top, done, is_uniform = w:name "L", w:name "L", chance(50)
  local left = w:private("r", "and.b32 $, %s, 3", is_uniform and math.random(3) or w:register "r")
  w:line("%s:", top)
  w:block(math.random(4), is_uniform)
  if not is_uniform and chance(50) then w:line("%sbra %s;", w:condition(), done) end
  w:line("sub.s32 %s, %s, 1;", left, left)
  w:line("@%s bra %s; %s:", w:private("p", "setp.ge.s32 $, %s, 0", left), top, done)
end

function statements.exit(w)
  w.has_exit = true
  w:line("%s%s;", w:condition(), pick { "ret", "bra END" })
end

function statements.exchange(w)
  if not w.is_converged then return end
  w:line("st.shared.u32 [%s], %s; bar.sync 0;", w:private("r", "mad.lo.u32 $, thread, 4, board"), w:register "r")
  w:assign("r", "ld.shared.u32 $, [%s]", w:private("r", "mad.lo.u32 $, %s, 4, board", w:index(1024)))
  w:line "bar.sync 0;"
end

-- What a shuffle reads from a lane that has exited is undefined, and in a loop a later statement may be the exit.
function statements.collective(w)
  if not w.is_converged then return end
  if w.has_exit or w.depth > 0 or w.block_size % 32 ~= 0 or chance(25) then
    local class, form = pick({ "r ballot.b32", "p any.pred", "p all.pred", "p uni.pred" }):match "(%S+) (%S+)"
    return w:assign(class, "vote.sync.%s $, %s, -1", form, w:register "p")
  end
  local mode = pick { "up", "down", "bfly", "idx" }
  local result = w:private("r", "shfl.sync.%s.b32 $, %s, %s, 31, -1", mode, w:register "r", w:source "r")
  table.insert(w.known.r, result)
end

function statements.call(w) w:assign("r", "call ($), twice, (%s)", w:register "r") end

-- stylua: ignore
local WEIGHTS = {
  { "compute", 43 }, { "special", 6 }, { "load", 8 }, { "store", 10 }, { "local_memory", 1 }, { "atomic", 1 },
  { "exchange", 3 }, { "collective", 2 }, { "exit", 0.7 }, { "call", 0.3 }, { "multiply_add", 4 },
  { "boundary", 8 },
  { "branch", 7, nests = true }, { "cold", 1, nests = true }, { "loop", 5, nests = true },
}

function Writer:statements(count)
  for _ = 1, count do
    local left = math.random() * 100
    for _, entry in ipairs(WEIGHTS) do
      left = left - entry[2]
      if left < 0 then
        statements[entry.nests and self.depth >= 3 and "compute" or entry[1]](self)
        break
      end
    end
  end
end

local KERNEL = [[
.func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; ret; }
.visible .entry k(.param .u64 input_, .param .u64 output_) {
.shared .align 4 .b32 board_[1024]; .local .align 4 .b32 stack_[4];
.reg .b32 thread, board, t<9>, r0, s0, u0; .reg .b64 input, output, own, stack, x0; .reg .f32 f0; .reg .pred p0;
%s
ld.param.u64 input, [input_]; cvta.to.global.u64 input, input; ld.param.u64 output, [output_];
mov.u32 board, board_; mov.u64 stack, stack_; st.local.v2.u32 [stack], {1, 2}; st.local.v2.u32 [stack+8], {3, 4};
mov.u32 t0, %%tid.x; mov.u32 t1, %%tid.y; mov.u32 t2, %%tid.z; mov.u32 t3, %%ctaid.x; mov.u32 t4, %%ctaid.y;
mad.lo.u32 t5, t2, %d, t1; mad.lo.u32 thread, t5, %d, t0; mad.lo.u32 t6, t4, 2, t3; mad.lo.u32 t7, t6, %d, thread;
add.u32 t8, t7, %d; mad.wide.u32 own, t8, 4, output;
mov.u32 r0, t7; mov.u32 s0, t0; mov.u32 u0, t6; cvt.u64.u32 x0, t7; cvt.rn.f32.u32 f0, t0; setp.lt.u32 p0, t7, 40;
%s
END: ret;
%s
}
]]

--- Gives the PTX of the kernel `k` for a seed, the options to launch it with, and its count of threads.
function random_kernel.make(seed)
  math.randomseed(seed)
  local block, grid = pick(BLOCKS), { 2, math.random(2) }
  local size = block[1] * block[2] * block[3]
  local w = setmetatable({ code = {}, cold = {}, declarations = {}, names = 0, depth = 0, is_converged = true }, Writer)
  w.known = { r = { "u0", "s0", "r0" }, x = { "x0" }, f = { "f0" }, p = { "p0" } }
  w.width, w.block_size, w.threads, w.may_fault = block[1], size, size * grid[1] * grid[2], chance(25)
  w:statements(math.random(10, 60))
  for _ = 1, 6 do
    statements.store(w)
  end
  local declarations, code, cold = table.concat(w.declarations), table.concat(w.code, "\n"), table.concat(w.cold, "\n")
  local text = KERNEL:format(declarations, block[2], block[1], size, random_kernel.SHARED_WORDS, code, cold)
  return images.ptx(text), { grid = grid, block = block }, w.threads
end

return random_kernel
