-- The program behind `make lint-layers`: main.lua FILE..., given every source file of src/ and lua/.
local check = dofile "spec/layers/check.lua"
local ORDER = "spec/layers/order.lua"

local sources = {}
for _, path in ipairs(arg) do
  local file <close> = assert(io.open(path, "rb"))
  sources[path] = file:read("a")
end

local complaints = check(dofile(ORDER), sources)
if #complaints > 0 then
  io.stderr:write(table.concat(complaints, "\n"), "\nThe table of layers is in ", ORDER, ".\n")
  os.exit(1)
end
