-- Packs what a GPU machine with no network lacks: kit.lua FOLDER BUSTED. It takes them from this machine, so both must
-- have the same kind of processor, and the other's C library must be no older. The kit holds no links.
local build = require "spec.support.build"
local photograph = require "spec.gpu_check.photograph"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"
local tools = require "spec.support.tools"

local kit, busted = ...

local BUSTED_MODULES = { "busted", "cliargs", "dkjson", "lfs", "luassert", "mediator", "pl", "say", "system", "term" }

local ENV = [[
# Makes a shell use the kit in the folder that LUACUDA_KIT names.
export PATH="$LUACUDA_KIT/bin:$PATH" LUA_INCDIR="$LUACUDA_KIT/include" LUA_LIBDIR="$LUACUDA_KIT/lib"
export LUA_PATH="./?.lua;$LUACUDA_KIT/share/?.lua;$LUACUDA_KIT/share/?/init.lua" LUA_CPATH="$LUACUDA_KIT/modules/?.so"
unset LUA_PATH_5_4 LUA_CPATH_5_4
]]

local PKG_CONFIG = [[
#!/bin/sh
folder=${0%/bin/*}/pkg-config
LD_LIBRARY_PATH=$folder exec "$folder/pkg-config" "$@"
]]

local function first_line(command) return process.output(command):match("[^\n]*") end

local function copy(from, to)
  process.output { "mkdir", "-p", (kit .. "/" .. to):match("(.*)/") }
  process.output { "cp", "-RL", from, kit .. "/" .. to }
end

local function pack_lua()
  local source = scratch.file("all.c", "#include <lua.hpp>\n")
  local headers = process.output(("%s %s -M %s"):format(build.cc, build.lua_cflags, process.quote(source)))
  for path, name in headers:gmatch("(%S+/(l[au][au][%w.-]*%.hp*))") do
    copy(path, "include/" .. name)
  end
  local archive = first_line(build.cc .. " -print-file-name=liblua5.4.a")
  copy(archive, "lib/liblua5.4.a")
  -- The system's interpreter needs libreadline.
  local link = { "-O2", "-I" .. kit .. "/include", "spec/support/interpreter.c", "-o", kit .. "/bin/lua5.4", archive }
  process.output(("%s %s -Wl,-E -lm -ldl"):format(build.cc, process.quote(table.unpack(link))))
end

local function pack_busted()
  copy(busted, "bin/busted")
  for _, name in ipairs(BUSTED_MODULES) do
    for folder, templates in pairs { share = package.path, modules = package.cpath } do
      local file = package.searchpath(name, templates)
      if file and not file:find("/init%.lua$") then copy(file, folder .. "/" .. file:match("[^/]+$")) end
      local submodules = package.searchpath(name, (templates:gsub("%?[^;]*", "?/.")))
      if submodules then copy(submodules, folder .. "/" .. name) end
    end
  end
end

-- The embedding specs build their hosts through it.
local function pack_pkg_config()
  local program = assert(tools.program("pkg-config"))
  copy(program, "pkg-config/pkg-config")
  for name, path in process.output({ "ldd", program }):gmatch("(libpkgconf%S*) => (%S+)") do
    copy(path, "pkg-config/" .. name)
  end
  process.output { "chmod", "+x", scratch.write(kit .. "/bin/pkg-config", PKG_CONFIG) }
end

local function pack()
  local png, ppm = scratch.read(assert(tools.photograph())), scratch.read(assert(photograph()))
  for _, part in ipairs { "bin", "include", "lib", "modules", "pkg-config", "share", "env" } do
    scratch.remove(kit .. "/" .. part)
  end
  process.output { "mkdir", "-p", kit .. "/bin" }
  pack_lua()
  pack_busted()
  pack_pkg_config()
  scratch.write(kit .. "/photograph.png", png)
  scratch.write(kit .. "/photograph.ppm", ppm)
  scratch.write(kit .. "/env", ENV) -- last, since it marks the kit as complete
  print(("The kit is in %s (%s)."):format(kit, first_line({ "du", "-sh", kit }):match("%S+")))
end

local ok, reason = pcall(pack)
scratch.remove_all()
if not ok then io.stderr:write("gpu-kit: ", reason, "\n`make setup` installs what the kit is made of.\n") end
os.exit(ok)
