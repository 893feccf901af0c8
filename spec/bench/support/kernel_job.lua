-- Writes the files with which any contender can run one of the five kernels, and prints the request for it.
-- Arguments: the kernel's number, the side of its data, and a folder. It is a program so that a fault cannot reach
-- gpu.lua. It also leaves in the folder "zeros" and "expected": the output before and after one launch.
--
-- The first line printed is the output's type. The others are the fields of the "kernel" case: a PTX file, the entry,
-- grid and block in x and y, then each argument as "i" and an integer, "f" and a float, or "b" and a file of the
-- buffer's bytes. The output is "o" and the file "result", which the contender updates with one launch.
local cuda = require "cuda"
local kernels = require "spec.bench.lua_kernels_cases"
local scratch = require "spec.support.scratch"

local kernel, side, folder = kernels[tonumber(arg[1])], tonumber(arg[2]), arg[3] .. "/"

local function pair(dimension)
  if type(dimension) == "table" then return dimension[1], dimension[2] end
  return dimension, 1
end

local ctx <close> = cuda.context()
local options, out, _, arguments = kernel.prepare(ctx, side)
local block_x, block_y = pair(options.block)
local grid_x, grid_y = pair(options.grid or options.threads)
if options.threads then
  grid_x, grid_y = (grid_x - 1) // block_x + 1, (grid_y - 1) // block_y + 1
end

local image = scratch.write(folder .. "kernel.ptx", ctx:compile_ptx(kernel.c))
local lines = { out.type, image, kernel.name, grid_x, grid_y, block_x, block_y }
for i, value in ipairs(arguments) do
  if cuda.type(value) and value.address == out.address then
    lines[#lines + 1] = "o" .. folder .. "result"
  elseif cuda.type(value) then
    lines[#lines + 1] = "b" .. scratch.write(folder .. "input" .. i, value:flat():read())
  else
    lines[#lines + 1] = math.type(value) == "integer" and "i" .. value or ("f%.17g"):format(value)
  end
end

scratch.write(folder .. "zeros", out:flat():fill(0):read())
ctx:load_module_file(image):kernel(kernel.name):launch(options, table.unpack(arguments))
scratch.write(folder .. "expected", out:flat():read())
print(table.concat(lines, "\n"))
