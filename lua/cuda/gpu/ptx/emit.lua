-- Stage 5: writes a function's intermediate code as PTX statements.
--
-- The result is a listing: the statements, with the parameters, routines and checks that they use. Each live value gets
-- a virtual register named after its id, and temporaries are numbered after the last id. PTX has no phis, so a block
-- that jumps to one with phis ends with moves into their registers. A gate (checks.lua) branches to a label that
-- faults.lua defines.

local convert = require "cuda.gpu.ops.convert"

local format = string.format

---@class cuda.gpu.Listing
---@field [integer] string statements
---@field parameters {name: string, ptx: string, argument: integer, property: string}[]
---@field routines table<integer|string, any> the library routines called, and as keys too
---@field gates cuda.gpu.Value[]
---@field files table<string|integer, string|integer>? numbered as `.loc` names them; none to leave lines out
---@field temporaries integer
---@field where cuda.gpu.Position?

local emit = {}

local PREFIXES = { f32 = "%f", f64 = "%d", float = "%d", bool = "%p" }
local MOVES = { f32 = "mov.f32", f64 = "mov.f64", float = "mov.f64", bool = "mov.pred" }

---@param value cuda.gpu.Value
---@return string
local function register(value)
  local name = value.register
  if not name then
    name = (PREFIXES[value.type] or value.wide and "%l" or "%r") .. value.id
    value.register = name
  end
  return name
end

---@param out cuda.gpu.Listing
---@param prefix string
---@return string
local function temporary(out, prefix)
  out.temporaries = out.temporaries + 1
  return prefix .. out.temporaries
end

---@param value cuda.gpu.Value
---@param wide boolean
---@return string
local function literal(value, wide)
  local constant, type = value.constant, value.type
  if type == "int" then
    return wide and format(constant == math.mininteger and "0x%X" or "%d", constant)
      or format("%d", (constant + 0x80000000 & 0xffffffff) - 0x80000000)
  elseif type == "bool" then
    return constant and "1" or "0"
  end
  return format(type == "f32" and "0f%08X" or "0d%016X", convert.constant_bits(value))
end

---An operand, first widened or narrowed if it is an integer held in the other size.
---@param out cuda.gpu.Listing
---@param value cuda.gpu.Value
---@param wide boolean
---@return string
local function operand(out, value, wide)
  assert(value.constant ~= nil or value.live, "an operand must have been marked as live")
  if value.constant ~= nil then
    return literal(value, wide)
  elseif value.type ~= "int" or value.wide == wide then
    return value.register or register(value)
  end
  local resized = temporary(out, wide and "%l" or "%r")
  local conversion = not wide and "cvt.u32.u64 " or value.lo < 0 and "cvt.s64.s32 " or "cvt.u64.u32 "
  out[#out + 1] = conversion .. resized .. ", " .. register(value) .. ";"
  return resized
end
emit.operand = operand

---@param out cuda.gpu.Listing
---@param where cuda.gpu.Position
local function locate(out, where)
  local files, last = out.files, out.where
  if files and not (last and last.line == where.line and last.file == where.file) then
    if not files[where.file] then
      files[#files + 1] = where.file
      files[where.file] = #files
    end
    out[#out + 1] = format(".loc %d %d 0", files[where.file], math.max(where.line, 0))
  end
  out.where = where
end

---@param out cuda.gpu.Listing
---@param gate cuda.gpu.Value
local function emit_gate(out, gate)
  out.gates[#out.gates + 1] = gate
  local guard = gate[1].constant == nil and "@!" .. register(gate[1]) .. " " or ""
  out[#out + 1] = guard .. "bra $failed" .. #out.gates .. ";"
end

local ZEROS =
  { r = "mov.b32 %s, 0;", l = "mov.b64 %s, 0;", f = "mov.f32 %s, 0f00000000;", d = "mov.f64 %s, 0d0000000000000000;" }

---A load of one channel or of several, which may be predicated.
---@param out cuda.gpu.Listing
---@param load cuda.gpu.Value
local function emit_load(out, load)
  local form, predicate, offset = load.form, load.predicate, load.offset
  local targets, used, mnemonic = {}, {}, form.text
  for i, channel in ipairs(load.channels or { load }) do
    targets[i], used[#used + 1] =
      channel.live and register(channel) or temporary(out, "%" .. form.result), channel.live and i or nil
  end
  if used[2] then
    mnemonic = mnemonic:gsub("%.%w+$", ".v" .. #targets .. "%0")
  else
    targets, offset = { targets[used[1]] }, offset + (used[1] - 1) * (load.bytes or 0)
  end
  for _, target in ipairs(predicate and targets or {}) do
    out[#out + 1] = ZEROS[form.result]:format(target)
  end
  if predicate and predicate.constant == false then return end
  local address = operand(out, load[1], form[1] == "l") .. (offset == 0 and "" or "+" .. offset)
  local result = used[2] and "{" .. table.concat(targets, ", ") .. "}" or targets[1]
  out[#out + 1] = (predicate and "@" .. register(predicate) .. " " or "")
    .. mnemonic
    .. " "
    .. result
    .. ", ["
    .. address
    .. "];"
end

---@param out cuda.gpu.Listing
---@param value cuda.gpu.Value
local function emit_value(out, value)
  local wide = value.wide
  local form = wide and value.widening or value.form
  local words = { register(value), value.source }
  for i = 1, #form do
    words[i + 1] = operand(out, value[i], form[i] == "l" or form[i] == "i" and wide)
  end
  if value.offset then words[2] = "[" .. words[2] .. (value.offset == 0 and "]" or "+" .. value.offset .. "]") end
  out.parameters[#out.parameters + 1] = value.parameter
  if form.routine and not out.routines[form.routine] then
    out.routines[#out.routines + 1], out.routines[form.routine] = form.routine, true
  end
  if form.template then
    local function word(field) return field == "#" and value.id or words[field + 1] end
    out[#out + 1] = form.text:gsub("%$([%d#])", word)
  else
    local mnemonic = form.result == "i" and form.text:sub(1, -2) .. (wide and "64" or "32") or form.text
    out[#out + 1] = mnemonic .. " " .. table.concat(words, ", ", form.result == "-" and 2 or 1) .. ";"
  end
end

local EMITTERS = { gate = emit_gate, load = emit_load, channel = function() end }

---Assigns the phis of the next block as if all at once, since one may feed another.
---@param out cuda.gpu.Listing
---@param block cuda.gpu.Block
local function emit_moves(out, block)
  local moves = {}
  for _, phi in ipairs(block.next.phis) do
    local value = phi[block.edge]
    assert(value or not phi.live, "a phi must have an operand for each edge into its block")
    if phi.live and value ~= phi then
      local move = MOVES[phi.type] or phi.wide and "mov.b64" or "mov.b32"
      local source = operand(out, value, phi.wide)
      if value.phi and value.block == block.next then
        local saved = temporary(out, source:sub(1, 2))
        out[#out + 1], source = move .. " " .. saved .. ", " .. source .. ";", saved
      end
      moves[#moves + 1] = move .. " " .. register(phi) .. ", " .. source .. ";"
    end
  end
  table.move(moves, 1, #moves, #out + 1, out)
end

---@param block cuda.gpu.Block
---@return boolean whether the block does nothing but jump
local function only_jumps(block)
  if block.condition or not block.next then return false end
  for _, list in ipairs { block, block.phis, block.next.phis } do
    for _, value in ipairs(list) do
      if value.live then return false end
    end
  end
  return true
end

---Labels the blocks that need code, and points each side of a branch that only jumps at the block that it jumps to.
---@param blocks cuda.gpu.Block[]
---@return cuda.gpu.Block[]
local function lay_out(blocks)
  local order = {}
  for _, block in ipairs(blocks) do
    block.forward = not block.entered and only_jumps(block) and block.next
    if not block.forward then
      order[#order + 1], block.label = block, "$L" .. #order + 1
    end
  end
  return order
end

---@param out cuda.gpu.Listing
---@param block cuda.gpu.Block
---@param following cuda.gpu.Block?
---@param result cuda.gpu.Value?
local function emit_exit(out, block, following, result)
  local next = block.next
  if not next then
    if result then out[#out + 1] = format("st.param.%s [result], %s;", result.type, operand(out, result, false)) end
    out[#out + 1] = "ret;"
    return
  elseif block.condition then
    local taken, guard = next.forward or next, "@"
    next = block.otherwise.forward or block.otherwise
    if taken == following then
      taken, next, guard = next, taken, "@!"
    end
    out[#out + 1] = guard .. register(block.condition) .. " bra " .. taken.label .. ";"
  else
    emit_moves(out, block)
  end
  if next ~= following then out[#out + 1] = "bra " .. next.label .. ";" end
end

---@param b cuda.gpu.Builder
---@param blocks cuda.gpu.Block[] in order
---@param with_lines boolean
---@return cuda.gpu.Listing
function emit.body(b, blocks, with_lines)
  local out = { parameters = {}, routines = {}, gates = {}, files = with_lines and {} or nil, temporaries = b.count }
  local order = lay_out(blocks)
  for i, block in ipairs(order) do
    out[#out + 1] = block.label .. ":"
    for _, value in ipairs(block) do
      if value.live then
        if value.where ~= out.where then locate(out, value.where) end
        (EMITTERS[value.form.opcode] or emit_value)(out, value)
      end
    end
    emit_exit(out, block, order[i + 1], b.result)
  end
  return out
end

return emit
