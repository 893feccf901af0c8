-- What a spec needs from its machine. Call these inside `it`: without the thing, the spec is pending with the reason.
-- In CI, a missing file or tool is a failure.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local tools = require "spec.support.tools"

local needs = {}

local function pending(reason) error(reason, 0) end

function needs.on_pending(handler) pending = handler end

local found = {}

--- The path that a function of `tools` gives. It is looked for once.
local function need(what, find, ...)
  found[what] = found[what] or { find(...) }
  local path, why = table.unpack(found[what])
  if path then return path end
  local reason = ("needs %s: %s"):format(what, why)
  if build.ci then error(reason, 0) end
  pending(reason)
end

--- The folder of cuda.h, cudaTypedefs.h and nvrtc.h.
function needs.cuda_include() return need("NVIDIA's headers", tools.cuda_include) end

function needs.nvrtc() return need("NVRTC", tools.nvrtc) end

--- The headers of libcu++ and of cooperative groups, which are packaged apart from NVRTC.
function needs.libcudacxx()
  needs.nvrtc()
  need("libcu++", function()
    local ctx <close> = require("cuda").context()
    local source = "#if !__has_include(<cuda/std/complex>) || !__has_include(<cooperative_groups.h>)\n#error\n#endif"
    return pcall(ctx.compile, ctx, source) or nil, "its headers are not beside NVRTC"
  end)
end

function needs.ptxas() return need("ptxas", tools.ptxas) end

function needs.nvdisasm() return need("nvdisasm", tools.cuda_program, "nvdisasm") end

function needs.fatbinary() return need("fatbinary", tools.cuda_program, "fatbinary") end

--- The list of folders to search for a library's header, besides the system's own.
function needs.header(name)
  return need("the header " .. name, function()
    local folders = { build.deps .. "/headers/targets/x86_64-linux/include", (tools.cuda_include()) }
    local flags = { "-w", "-isystem" .. folders[1], folders[2] and "-isystem" .. folders[2] }
    if cc.check({ source = ("#include <%s>\n"):format(name), flags = flags }).status == 0 then return folders end
    return nil, "`make setup` installs it"
  end)
end

--- The path of an optional library, by the name that `luacuda info` shows.
function needs.library(name) return need(name, tools.library, name) end

--- The libraries with which the CPU driver reads compressed fatbins. NVIDIA's driver needs none.
function needs.decompressors()
  if build.driver ~= "cpu" then return end
  needs.library "libzstd"
  needs.library "liblz4"
end

--- The toolkit's stub, a file named libcuda.so.
function needs.stub_libcuda() return need("NVIDIA's stub libcuda", tools.stub_libcuda) end

--- NVIDIA's real driver library, a file named libcuda.so.1.
function needs.real_libcuda() return need("NVIDIA's libcuda", tools.real_libcuda) end

--- A Python with NumPy and these further modules.
function needs.python(...) return need(table.concat({ "Python with numpy", ... }, ", "), tools.python, "numpy", ...) end

--- A photograph as a PNG of 451 x 300 RGB pixels.
function needs.photograph() return need("a photograph", tools.photograph) end

function needs.language_server() return need("lua-language-server", tools.language_server) end

--- The path of a Lua module that is written in Lua, such as "cqueues".
function needs.module(name) return need(name, package.searchpath, name, package.path) end

--- The path of a program on PATH, such as "ffmpeg".
function needs.program(name) return need(name, tools.program, name) end

--- The path of localedef, on a machine that also has the sources of locales.
function needs.locale_compiler()
  return need("localedef and the sources of locales", function()
    if os.execute "test -r /usr/share/i18n/locales/tr_TR" then return tools.program "localedef" end
    return nil, "Debian's package is named locales"
  end)
end

function needs.cpu_driver(why)
  if build.driver ~= "cpu" then pending("only on the CPU driver" .. (why and ": " .. why or "")) end
end

function needs.no_stand_in(why)
  if require("cuda").device(0).name:find "rehearsal" then pending("not on the rehearsal's stand-in: " .. why) end
end

function needs.no_sanitizer(why)
  if build.sanitize then pending("not under a sanitizer: " .. why) end
end

return needs
