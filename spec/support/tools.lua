-- Finds NVIDIA's tools, Python and other programs wherever this machine has them. Each function gives a path, or nil
-- and a reason. What `make setup` installed comes first, so that CI tests the versions that it names.
local build = require "spec.support.build"
local lfs = require "lfs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local tools = {}

local SETUP_PYTHONS = { "python", "peers", "cupy", "pycuda", "clients" }
local TARGETS = { "targets/x86_64-linux", "targets/sbsa-linux" }
local LIBRARY_FOLDERS = { "lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu" }
local PLACES = "build/deps, CUDA_HOME, the toolkit on PATH, pip's nvidia packages or /usr/local/cuda"

local function exists(path) return lfs.attributes(path) ~= nil end

local function lines(text)
  local list = {}
  for line in text:gmatch("[^\n]+") do
    list[#list + 1] = line
  end
  return list
end

local function once(compute)
  local value
  return function()
    value = value or compute()
    return value
  end
end

--- A program on PATH, such as "ffmpeg".
function tools.program(name)
  local path = lines(process.run("command -v " .. process.quote(name)).stdout)[1]
  if path then return path end
  return nil, name .. " is not on PATH"
end

local pythons = once(function()
  local list = {}
  for _, folder in ipairs(SETUP_PYTHONS) do
    local path = ("%s/%s/bin/python"):format(build.deps, folder)
    if exists(path) then list[#list + 1] = path end
  end
  -- Links are not followed: a virtual environment is found from the path by which its interpreter was started.
  list[#list + 1] = tools.program("python3")
  list[#list + 1] = tools.program("python")
  return list
end)

local chosen_toolkits = once(function()
  local roots = {}
  for _, variable in ipairs { "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX" } do
    local root = os.getenv(variable)
    if root ~= "" then roots[#roots + 1] = root end
  end
  for _, name in ipairs { "nvcc", "ptxas" } do
    local program = tools.program(name)
    if program then roots[#roots + 1] = process.output({ "readlink", "-f", program }):match("^(.*)/bin/[^/]+$") end
  end
  return roots
end)

-- Each of pip's nvidia/NAME folders is laid out as a part of a toolkit.
local pip_toolkits = once(function()
  local script = [[
import glob, sys
for folder in sys.path: print(*sorted(glob.glob(glob.escape(folder) + "/nvidia/*")), sep="\n")]]
  local roots = {}
  for _, python in ipairs(pythons()) do
    local found = lines(process.run({ python, "-c", script }).stdout)
    table.move(found, 1, #found, #roots + 1, roots)
  end
  return roots
end)

local function setup_toolkit() return { build.deps .. "/nvidia", build.deps .. "/disassembler" } end

local function system_toolkits() return { "/usr/local/cuda", "/opt/cuda", "/usr" } end

--- The first answer that `look` gives for a folder of a toolkit.
local function in_toolkits(what, folders, look)
  for _, roots in ipairs { setup_toolkit, chosen_toolkits, pip_toolkits, system_toolkits } do
    for _, root in ipairs(roots()) do
      for _, base in ipairs { root .. "/" .. TARGETS[1], root .. "/" .. TARGETS[2], root } do
        for _, folder in ipairs(folders) do
          local found = exists(base .. "/" .. folder) and look(base .. "/" .. folder)
          if found then return found end
        end
      end
    end
  end
  return nil, ("%s is not in %s"):format(what, PLACES)
end

local function file_named(name)
  return function(folder) return exists(folder .. "/" .. name) and folder .. "/" .. name end
end

--- A program of the CUDA toolkit, such as "compute-sanitizer".
function tools.cuda_program(name)
  local path, reason = in_toolkits(name, { "bin" }, file_named(name))
  path = path or tools.program(name)
  if path then return path end
  return nil, reason
end

function tools.ptxas() return tools.cuda_program("ptxas") end

--- An optional library, wherever luacuda itself finds it.
function tools.library(name)
  for _, library in ipairs(require("cuda.core").libraries()) do
    if library.name == name then return library.path, library.message end
  end
  error("luacuda has no optional library named " .. name)
end

--- NVRTC's library: the one that LUACUDA_NVRTC names, or else the newest of the first toolkit that has one.
function tools.nvrtc()
  local chosen = os.getenv("LUACUDA_NVRTC")
  if chosen and lfs.attributes(chosen, "mode") == "file" then return chosen end
  return in_toolkits("NVRTC", LIBRARY_FOLDERS, function(folder)
    local newest
    for _, name in ipairs(scratch.list(folder)) do
      if name:find("^libnvrtc%.so%.%d+$") then newest = folder .. "/" .. name end
    end
    return newest
  end)
end

--- The folder of cuda.h, cudaTypedefs.h and nvrtc.h.
function tools.cuda_include()
  return in_toolkits(
    "a folder with cuda.h, cudaTypedefs.h and nvrtc.h",
    { "include" },
    function(folder)
      return exists(folder .. "/cuda.h")
        and exists(folder .. "/cudaTypedefs.h")
        and exists(folder .. "/nvrtc.h")
        and folder
    end
  )
end

--- The toolkit's stub, a file named libcuda.so.
function tools.stub_libcuda() return in_toolkits("libcuda.so", LIBRARY_FOLDERS, file_named("stubs/libcuda.so")) end

--- NVIDIA's real driver library, a file named libcuda.so.1. Its compiler beside it tells it from a stand-in.
function tools.real_libcuda()
  local folders = { build.deps .. "/driver/cuda-compat" }
  for folder in (os.getenv("LD_LIBRARY_PATH") or ""):gmatch("[^:]+") do
    folders[#folders + 1] = folder
  end
  for _, folder in ipairs(LIBRARY_FOLDERS) do
    folders[#folders + 1] = "/usr/" .. folder
  end
  for _, folder in ipairs(folders) do
    local path = folder .. "/libcuda.so.1"
    if exists(path) and exists(folder .. "/libnvidia-ptxjitcompiler.so.1") then return path end
  end
  return nil, "NVIDIA's libcuda.so.1 is not in build/deps, on LD_LIBRARY_PATH or under /usr"
end

--- A Python interpreter that can import each of these modules.
function tools.python(...)
  local modules = table.concat({ "sys", ... }, ", ")
  for _, python in ipairs(pythons()) do
    -- conda's CuPy cannot be imported without being told its prefix.
    local own = python:sub(1, #build.deps) == build.deps
    local env = own and { CONDA_PREFIX = python:match("^(.*)/bin/python$") } or nil
    if process.run({ python, "-c", "import " .. modules }, { env = env }).status == 0 then return python end
  end
  return nil, "no Python in build/deps or on PATH can import " .. table.concat({ ... }, " and ")
end

--- A photograph as a PNG of 451 x 300 RGB pixels: "Chelsea the cat" by Stefan van der Walt (CC0), from scikit-image.
function tools.photograph()
  local installed = build.deps .. "/photo/lib/python3.11/site-packages/skimage/data/chelsea.png"
  for _, path in ipairs { installed, build.kit .. "/photograph.png" } do
    if exists(path) then return path end
  end
  return nil, "the photograph is neither in build/deps nor in the kit"
end

function tools.language_server()
  local installed = build.deps .. "/luals/libexec/lua-language-server/bin/lua-language-server"
  if exists(installed) then return installed end
  return tools.program("lua-language-server")
end

return tools
