-- Runs a part of a probe under a time limit, and prints two drivers' answers side by side.
local lfs = require "lfs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local compare = {}

--- The answers of a process, in order and by label, and what went wrong with it if anything did.
--- `command(path)` gives the words of a program that writes its answers there, as probe.lua describes.
function compare.ask(command, env, timeout)
  local path, answers = scratch.path "answers", {}
  local ended, result = pcall(process.run, command(path), { env = env, timeout = timeout })
  for line in (lfs.attributes(path) and scratch.read(path) or ""):gmatch "[^\n]+" do
    local kind, label, behaviour, figure = line:match "^(%a+)\t(.*)\t(.*)\t(.*)$"
    if kind then
      answers[#answers + 1] = { kind = kind, label = label, behaviour = behaviour, figure = figure }
      answers[label] = answers[#answers]
    end
  end
  if not ended then return answers, result:match "^no end after %S+ s" or result end
  if result.status == 0 then return answers, #answers == 0 and "it gave no answer" or nil end
  local message = result.stderr:gsub("\nstack traceback:.*", ""):gsub("%s+", " ")
  return answers, ("exit status %d: %s"):format(result.status, message:sub(-400))
end

function compare.row(label, seen, assumed, mark)
  print((("  %-62s %-30s %-30s%s"):format(label, seen, assumed, mark or ""):gsub(" +$", "")))
end

local function cell(answer) return answer and (answer.behaviour .. " " .. answer.figure):match "^ ?(.-) ?$" or "-" end

--- Prints every answer that either side gave, and returns how many behaviours differ.
function compare.print(seen, assumed)
  local differences, printed = 0, {}
  for _, side in ipairs { seen, assumed } do
    for _, answer in ipairs(side) do
      local label = answer.label
      local left, right = seen[label], assumed[label]
      if answer.kind == "skipped" then
        print(("skipped: %s%s: %s"):format(label, side == assumed and ", on the CPU driver" or "", answer.figure))
      elseif not printed[label] then
        local differs = left and right and left.behaviour ~= right.behaviour
        compare.row(label, cell(left), cell(right), differs and " DIFFERS" or nil)
        differences, printed[label] = differences + (differs and 1 or 0), true
      end
    end
  end
  return differences
end

return compare
