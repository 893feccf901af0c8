-- Runs shell commands side by side, each in a process group of its own and under a timeout.
local quote = require "spec.support.quote"

local pool = {}

local function read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read("a") or ""
end

local function trouble(status, seconds)
  if status == "late" then return "was not started, since the time was up" end
  if status == "timeout" then return ("was stopped after %.0f s"):format(seconds) end
  local code = tonumber(status)
  if code > 128 then return "died of signal " .. code - 128 end
  return code ~= 0 and "exited with status " .. code or nil
end

--- Starts `commands` (shell text) in their order, and calls `finished(index, result)` as each one ends.
--- Options: `folder`, under which the working files go; `width`; `timeout` in seconds; and `deadline`, an `os.time`
--- by which all have ended. A command may write to the file "$RESULTS", and to the folder "$SHARED", which all the
--- commands have in common until the last one ends.
--- A result has `output`, `results`, `seconds` and, unless the command succeeded, `trouble` in words.
function pool.run(commands, options, finished)
  if #commands == 0 then return end
  local maker <close> = assert(
    io.popen(("mkdir -p %s && mktemp -d %s"):format(quote(options.folder), quote(options.folder .. "/jobs.XXXXXX")))
  )
  local folder = assert(maker:read("l"), "cannot make a folder for the jobs")
  for i, command in ipairs(commands) do
    local script <close> = assert(io.open(("%s/%d.sh"):format(folder, i), "w"))
    local results = ("%s/%d.results"):format(folder, i)
    assert(script:write(("RESULTS=%s SHARED=%s\n%s\n"):format(quote(results), quote(folder), command)))
  end

  local job = quote("sh", "spec/runner/job.sh", folder, options.timeout, options.deadline or 1 << 40)
  local ends = assert(io.popen(("seq %d | xargs -n 1 -P %d %s"):format(#commands, options.width, job)))
  local count = 0
  for line in ends:lines() do
    local index, status, milliseconds = line:match("^(%d+) (%w+) (%d+)$")
    local path, seconds = folder .. "/" .. index, milliseconds / 1000
    count = count + 1
    finished(tonumber(index), {
      output = read(path .. ".log"),
      results = read(path .. ".results"),
      seconds = seconds,
      trouble = trouble(status, seconds),
    })
  end
  ends:close()
  os.execute("rm -rf " .. quote(folder))
  if count < #commands then error(("interrupted after %d of %d jobs"):format(count, #commands), 0) end
end

return pool
