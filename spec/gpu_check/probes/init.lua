-- Asks the driver in use the questions in questions.lua, and prints its answers beside the CPU driver's.
-- `make gpu-probes` runs it. The arguments are the numbers of the probes to run, by default all, and "quick" for the
-- smallest sizes. A difference is marked, but is no failure: the CPU driver is stricter than a GPU on purpose.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local compare = require "spec.gpu_check.probes.compare"
local cuda = require "cuda"
local questions = require "spec.gpu_check.probes.questions"
local rehearsal = require "spec.gpu_check.rehearsal"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local FOLDER = "spec/gpu_check/probes/"
local PART_SECONDS, PYTORCH_SECONDS, TOTAL_SECONDS = 30, 90, 360

io.stdout:setvbuf "line"

local quick, chosen = false, {}
for _, word in ipairs(arg) do
  local number = math.tointeger(tonumber(word))
  if word == "quick" then
    quick = true
  elseif questions[number] then
    chosen[number] = true
  else
    print(("FAILED: '%s' is neither 'quick' nor the number of a probe, 1 to %d"):format(word, #questions))
    os.exit(false)
  end
end

local found, device = pcall(cuda.device)
if not found then
  print("FAILED: the probes need a device: " .. tostring(device))
  os.exit(false)
end

local on_gpu, deadline = not rehearsal(device), os.time() + TOTAL_SECONDS
local scaled_down = quick and "quick" or "small"
local SIDES = {
  { name = "", size = on_gpu and not quick and "full" or scaled_down, has_torch = on_gpu },
  { name = ", on the CPU driver", size = scaled_down, env = { LUACUDA_DRIVER = "cpu" } },
}
local raw = cc.library { files = { FOLDER .. "raw.c" }, lua = true }
local failures, differences = 0, 0

local function fail(what, why)
  print(("FAILED: %s: %s"):format(what, why))
  failures = failures + 1
end

-- Gives the function that tells, for a side, the words that run a Lua file inside Python; or nil and a reason.
local function inside_python()
  local python, reason = tools.python(on_gpu and "torch" or "ctypes")
  if not python then return nil, reason end
  local built, library = pcall(cc.library, { files = { FOLDER .. "in_python.c" }, lua = "linked" })
  if not built then return nil, "Lua cannot be linked into a shared library here" end
  if not on_gpu then
    print "skipped: PyTorch: it accepts only NVIDIA's driver, so primary memory stands in for its tensor"
  end
  local script = FOLDER .. "pytorch.py"
  return function(side) return { python, "-B", script, library, side.has_torch and "torch" or "plain" } end
end

local function run_part(name, question, part)
  local interpreter, limit = function() return { build.lua } end, PART_SECONDS
  if part == "pytorch" then
    local reason
    limit, interpreter, reason = PYTORCH_SECONDS, inside_python()
    if not interpreter then return print(("skipped: %s: %s"):format(name, reason)) end
  end
  local answers, problems = {}, {}
  for i, side in ipairs(SIDES) do
    local function command(path)
      local words = interpreter(side)
      return table.move({ FOLDER .. "part.lua", path, raw, side.size, question.file, part }, 1, 6, #words + 1, words)
    end
    answers[i], problems[i] = compare.ask(command, side.env, limit)
  end
  differences = differences + compare.print(answers[1], answers[2])
  for i, side in ipairs(SIDES) do
    if problems[i] then fail(name .. side.name, problems[i]) end
  end
end

print(("Probes of %s, beside the CPU driver on small sizes."):format(device.name))
if not on_gpu then print "This is a rehearsal: sizes are scaled down, and no answer or time below is a GPU's." end
for number, question in ipairs(questions) do
  if chosen[number] or not next(chosen) then
    print(("\n%d. %s"):format(number, question.title))
    compare.row("", on_gpu and "[GPU]" or "[rehearsal]", "[CPU driver]")
    for _, part in ipairs(question.parts) do
      local name = ("probe %d (%s)"):format(number, part)
      if os.time() < deadline then
        run_part(name, question, part)
      else
        fail(name, ("not run, since the probes have used their %d seconds"):format(TOTAL_SECONDS))
      end
    end
  end
end
print(("\nProbes: %d answers differ from the CPU driver's, and %d parts failed."):format(differences, failures))
scratch.remove_all()
os.exit(failures == 0)
