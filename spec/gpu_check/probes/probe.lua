-- What a probe has in its own process: the sizes to use, the raw driver, and the means to give its answers.
--
-- An answer is a line of a file, written at once so that a crash keeps it: a kind, a label, a behaviour and a
-- figure, with tabs between them. Two drivers should agree on the behaviour, and need not on the figure; either may be
-- empty. The kind is "answer", or "skipped" with the reason in place of the figure.
local cuda = require "cuda"
local questions = require "spec.gpu_check.probes.questions"

local probe = {}

local answers

local function answer(...) answers:write(table.concat({ ... }, "\t"), "\n"):flush() end

function probe.behaviour(label, value, figure) answer("answer", label, value, figure or "") end

function probe.figure(label, format, ...) answer("answer", label, "", format:format(...)) end

function probe.skip(label, reason) answer("skipped", label, "", reason) end

--- "success", the name of the error that a call of the binding raises, or "refused" for a bad argument.
--- Any other error is the probe's own.
function probe.outcome(fn, ...)
  local ok, problem = pcall(fn, ...)
  if ok then return "success" end
  if type(problem) == "string" and problem:find "bad argument" then return "refused" end
  return cuda.type(problem) == "error" and problem.name or error(problem, 0)
end

--- The name of a result from `probe.raw`, with the call that failed where there were several.
function probe.result(code, call)
  local name = cuda.Result[code] or "result " .. code
  return code ~= 0 and call and ("%s from %s"):format(name, call) or name
end

--- The wall seconds that a call takes.
function probe.time(fn, ...)
  local start = probe.raw.now()
  fn(...)
  return probe.raw.now() - start
end

--- Runs one part of a probe. `size` is a key of questions.SIZES.
function probe.run(answers_path, raw_library, size, file, part, ...)
  answers = assert(io.open(answers_path, "w"))
  probe.size = questions.SIZES[size]
  probe.raw = assert(package.loadlib(raw_library, "luaopen_raw"))(cuda.load().path)
  require("spec.gpu_check.probes." .. file)[part](...)
end

return probe
