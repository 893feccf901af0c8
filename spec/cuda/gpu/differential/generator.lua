-- Writes random programs from grammar.lua, and shrinks one that shows a fault.
--
-- A program is a tree. A node has a kind, and lists its pieces of text and its children in order.
local grammar = require "spec.cuda.gpu.differential.grammar"

local generator = {}

local CLOSED = { W = "I", Z = "S" }
local CONSTANTS = { I = grammar.INTEGERS, F = grammar.FLOATS }

local function pick(list) return list[math.random(#list)] end

-- Each feature that has templates of the kind is as likely as any other, however many it has.
local function template(scope, part, kind)
  local lists = {}
  for _, feature in ipairs(scope.features) do
    lists[#lists + 1] = feature[part] and feature[part][kind]
  end
  local text = pick(pick(lists))
  return scope.closed and text:find "%f[%w]C%f[%W]" and template(scope, part, kind) or text
end

local function leaf(kind, scope)
  if CONSTANTS[kind] and math.random(4) == 1 then return ("(%q)"):format(pick(CONSTANTS[kind])) end
  return scope[kind] and math.random(3) == 1 and scope[kind] or template(scope, "leaves", kind)
end

local function within(scope, changes) return setmetatable(changes, { __index = scope }) end

local produce

local function expand(kind, text, scope, depth)
  scope.names.count = scope.names.count + 1
  local number, node = scope.names.count, { kind = kind }
  local counter = text:match "^for ([KU])"
  local body = counter and within(scope, { [counter == "K" and "I" or "F"] = counter:lower() .. number .. "_" })
    or scope
  local from = 1
  for at, letter in text:gmatch "%f[%w]()(%u)%f[%W]" do
    node[#node + 1], from = text:sub(from, at - 1), at + 1
    if CLOSED[letter] then
      node[#node + 1] = produce(CLOSED[letter], within(scope, { closed = true }), depth - 1)
    elseif letter:find "[IFBDNOSAXRVC]" then
      node[#node + 1] = produce(letter, letter == "S" and body or scope, depth - 1)
    else
      node[#node + 1] = letter:lower() .. number .. "_"
    end
  end
  node[#node + 1] = text:sub(from)
  return node
end

function produce(kind, scope, depth)
  if kind == "S" then
    local first = expand("S", "\n;" .. template(scope, "rules", "assignment") .. ";", scope, 2)
    local rest = depth > 0 and math.random(4) > 1 and expand("S", template(scope, "rules", "S"), scope, depth)
    return { kind = "S", first, " ", rest or "", "\n" }
  elseif kind ~= "D" and (depth <= 0 or math.random(5) == 1) then
    return { kind = kind, leaf(kind, scope) }
  end
  return expand(kind, template(scope, "rules", kind), scope, depth)
end

local function text_of(node)
  if type(node) == "string" then return node end
  local pieces = {}
  for i, piece in ipairs(node) do
    pieces[i] = text_of(piece)
  end
  local text = table.concat(pieces)
  return node.kind ~= "S" and text:find "^{" and "(" .. text .. ")" or text
end

--- A random program that uses the features of these names.
function generator.program(names)
  local features = {}
  for i, name in ipairs(names) do
    features[i] = grammar[name]
  end
  local program = expand("S", "S S S", { features = features, names = { count = 0 } }, 3)
  program.features = features
  return program
end

--- The source of a chunk that takes cuda.gpu and an integer, and returns the program's function. `row` and `tile` are
--- arrays of 13 integers and `reals` one of 10 floats, all indexed from 0. Its second result changes some numbers that
--- the program reads from outside.
function generator.source(program)
  local function all(part)
    local texts = {}
    for _, feature in ipairs(program.features) do
      texts[#texts + 1] = feature[part]
    end
    return table.concat(texts, "\n")
  end
  local heading = "return function(i1, i2, i3, i4, i5, i6, f1, f2, row, tile, reals)"
  local body = ("do %s end"):format(text_of(program))
  return table.concat({
    "local gpu, setting = ...",
    all "helpers",
    heading,
    all "locals",
    body,
    all "ending",
    "end, function()",
    all "changes",
    "end",
  }, "\n")
end

local function replacements(node, program)
  local list = {}
  for _, feature in ipairs(program.features) do
    local leaves = feature.leaves and feature.leaves[node.kind]
    if leaves and #node > 1 then list[#list + 1] = { kind = node.kind, leaves[1] } end
  end
  for _, child in ipairs(node) do
    if type(child) == "table" and child.kind == node.kind then list[#list + 1] = child end
  end
  return list
end

--- Replaces nodes by leaves or by their own children, for as long as `still_fails(program)` holds.
function generator.shrink(program, still_fails)
  local function shrink(node)
    for i, child in ipairs(node) do
      for _, smaller in ipairs(type(child) == "table" and replacements(child, program) or {}) do
        node[i] = smaller
        if still_fails(program) then return shrink(node) end
        node[i] = child
      end
    end
    for _, child in ipairs(node) do
      if type(child) == "table" then shrink(child) end
    end
  end
  shrink(program)
end

return generator
