-- Runs each spec file in a process of its own, side by side, so that a fatal fault or a hang loses one file.
--
--   lua main.lua BUILD_FOLDER JOBS TIMEOUT FILE_OR_FOLDER... -- BUSTED_COMMAND...
--
-- It prints a line for each file, each failure and skip, and the totals, which .ci/run reads. When
-- LUACUDA_TEST_DEADLINE is set to an `os.time`, the files that have not ended by then fail.
local order = require "spec.runner.order"
local pool = require "spec.runner.pool"
local quote = require "spec.support.quote"

local ENVIRONMENT = 'export LUACUDA_TEST_RESULTS="$RESULTS" LUACUDA_TEST_SHARED="$SHARED"; unset LUACUDA_TEST_DEADLINE'

local function stop(message)
  io.stderr:write("specs: ", message, "\n")
  os.exit(2)
end

local function positive(name, text)
  local number = text:find("^%d+$") and math.tointeger(tonumber(text))
  return number and number > 0 and number or stop(("%s must be a positive whole number, not '%s'"):format(name, text))
end

local function spec_files(paths)
  local files, seen = {}, {}
  for _, path in ipairs(paths) do
    local command = "if [ -f %s ]; then printf '%%s\\n' %s; else find %s -name '*_spec.lua'; fi"
    local listing <close> = assert(io.popen(command:format(quote(path), quote(path), quote(path))))
    local any = false
    for line in listing:lines() do
      local file = line:gsub("^%./", "")
      if not seen[file] then files[#files + 1] = file end
      seen[file], any = true, true
    end
    if not any then stop("there is no spec file in " .. path) end
  end
  return files
end

local function indented(text) return (text:gsub("%s+$", ""):gsub("[^\n]+", "    %0")) end

--- The counts for one file's run, and the lines that tell of its failures and skips.
local function judge(file, result)
  local counts, lines = { passed = 0, failed = 0, skipped = 0 }, {}
  local running, complete
  for kind, name, message in result.results:gmatch("(%Z*)%z(%Z*)%z(%Z*)%z") do
    if counts[kind] then counts[kind] = counts[kind] + 1 end
    if kind == "failed" then lines[#lines + 1] = ("FAILED: %s: %s\n%s"):format(file, name, indented(message)) end
    if kind == "skipped" then
      lines[#lines + 1] = ("skipped: %s: %s: %s"):format(file, name, (message:gsub("^[^\n:]*:%d+: ", "")))
    end
    running, complete = kind == "started" and name, kind == "complete"
  end
  -- busted exits with 1 after a failure. Any other trouble, such as a sanitizer's report at exit, is one more.
  local explained = counts.failed > 0 and result.trouble == "exited with status 1"
  if not complete or result.trouble and not explained then
    counts.failed = counts.failed + 1
    local trouble = result.trouble or "exited before its last spec"
    lines[#lines + 1] = ("FAILED: %s: it %s%s"):format(file, trouble, running and ", in: " .. running or "")
  end
  if result.output:find("%S") then lines[#lines + 1] = indented(result.output) end
  return counts, lines
end

local folder, width, timeout = arg[1], positive("JOBS", arg[2]), positive("SPEC_TIMEOUT", arg[3])
local separator = 4
while assert(arg[separator], "no command follows the files") ~= "--" do
  separator = separator + 1
end
local files = spec_files { table.unpack(arg, 4, separator - 1) }
local busted = quote(table.unpack(arg, separator + 1))

local times_path = folder .. "/spec-times"
local seconds = order.load(times_path)
order.sort(files, seconds)

local commands = {}
for i, file in ipairs(files) do
  commands[i] = ("%s; exec %s %s"):format(ENVIRONMENT, busted, quote("--output=spec/runner/handler.lua", file))
end

io.stdout:setvbuf("line")
local start, done = os.time(), 0
local totals, failed_files = { passed = 0, failed = 0, skipped = 0 }, {}
local deadline = tonumber(os.getenv("LUACUDA_TEST_DEADLINE") or "")
local options = { folder = folder .. "/scratch", width = width, timeout = timeout, deadline = deadline }
pool.run(commands, options, function(index, result)
  local file = files[index]
  local counts, lines = judge(file, result)
  for kind, count in pairs(counts) do
    totals[kind] = totals[kind] + count
  end
  if counts.failed > 0 then failed_files[#failed_files + 1] = file end
  if result.seconds > 0 then seconds[file] = result.seconds end
  done = done + 1
  local verdict = counts.failed > 0 and "BAD" or "ok "
  print(("[%3d/%d] %s %s: %d passed in %.1f s"):format(done, #files, verdict, file, counts.passed, result.seconds))
  if #lines > 0 then print(table.concat(lines, "\n")) end
end)
order.save(times_path, seconds)

if #failed_files > 0 then print("The files with failures: " .. table.concat(failed_files, " ")) end
local summary = "specs: %d passed, %d failed, %d skipped, in %d s"
print(summary:format(totals.passed, totals.failed, totals.skipped, os.time() - start))
if totals.passed + totals.failed + totals.skipped == 0 then stop("no spec ran") end
os.exit(totals.failed == 0)
