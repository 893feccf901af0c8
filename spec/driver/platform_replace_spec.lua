-- What file.save keeps of the old file. The system's own tools set the rights and read them back.
local build = require "spec.support.build"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local SAVE = [[require("cuda.file").save(require("cuda").context():alloc("u8", 1):fill(65), ...)]]
local SAVED = "P5\n1 1\n255\nA"
-- Root without its capabilities is an ordinary user who can still read this checkout.
local UNPRIVILEGED = "setpriv --inh-caps=-all --bounding-set=-all --groups=777"

describe("file.save", function()
  local folder

  before_each(function()
    folder = scratch.dir()
    scratch.write(folder .. "/a.pgm", "old")
  end)

  local function shell(text) return process.output(text, { cwd = folder }) end

  local function save(prefix, name)
    local command = process.quote(build.lua, scratch.file("save.lua", SAVE), name or "a.pgm")
    return process.run((prefix or "") .. " " .. command, { cwd = folder })
  end

  local function saves(prefix, name)
    process.succeeded(save(prefix, name))
    assert.equal(SAVED, scratch.read(folder .. "/" .. (name or "a.pgm")))
  end

  local function refuses(reason, prefix)
    assert.matches(reason, save(prefix).stderr)
    assert.same({ "old", { "a.pgm" } }, { scratch.read(folder .. "/a.pgm"), scratch.list(folder) })
  end

  local function rights(name)
    local text = shell(("stat -c '%%u:%%g %%a' %s; getfacl -cnE %s"):format(name or "a.pgm", name or "a.pgm"))
    return (text:gsub("%s+$", ""):gsub("\n", " "))
  end

  local function is_root() return shell("id -u") == "0\n" end

  local function needs_tools()
    needs.program("setfacl")
    needs.program("setfattr")
    local probe = process.run("touch p && setfacl -m u:1:r p && setfattr -n user.a p", { cwd = folder })
    os.remove(folder .. "/p")
    if probe.status ~= 0 then pending("needs a file system with ACLs and extended attributes") end
  end

  local function needs_root()
    needs_tools()
    if not is_root() then pending("needs root, to make another user's files") end
  end

  local function tracing(options)
    needs.no_sanitizer("LeakSanitizer does not run under strace")
    return process.quote(needs.program("strace")) .. " -f -y " .. options
  end

  it("flushes the file, renames it, and then flushes the folder", function()
    local calls = {}
    for call, rest in save(tracing("-e trace=fsync,/^rename")).stderr:gmatch("(%a+)%d?%(([^\n]*)") do
      calls[#calls + 1] = call:sub(1, 5) .. (rest:find(".tmp", 1, true) and " file" or " folder")
    end
    assert.same({ "fsync file", "renam file", "fsync folder" }, calls)
  end)

  for _, call in ipairs { "fsync", "/^rename", "fsetxattr", "listxattr", "fchmod" } do
    it("leaves the old file alone when the system fails " .. call, function()
      needs_tools()
      shell("setfattr -n user.origin -v camera a.pgm")
      local prefix = tracing(("-o /dev/null -e trace=%s -e inject=%s:error=EIO"):format(call, call))
      refuses("operating_system.*a.pgm: Input/output error", prefix)
    end)
  end

  it("keeps an ACL, and gives the group nothing that it withheld", function()
    needs_tools()
    shell("setfacl --set u::rw,u:1234:rw,g::-,g:4321:r,o::- a.pgm")
    local before = rights()
    saves()
    assert.equal(before, rights())
    assert.matches("user:1234:rw%- group::%-%-%- ", before)
  end)

  it("keeps extended attributes, empty and binary ones too", function()
    needs_tools()
    shell("setfattr -n user.empty a.pgm; setfattr -n user.bytes -v 0x00ff00 a.pgm")
    saves()
    assert.equal("# file: a.pgm\nuser.bytes=0x00ff00\nuser.empty=0x\n\n", shell("getfattr -d -e hex a.pgm"))
  end)

  it("gives the folder's default ACL to a new file only", function()
    needs_tools()
    shell("chmod 640 a.pgm; setfacl -d -m u:1234:rw .; touch model")
    local before = rights()
    saves()
    saves(nil, "new.pgm")
    assert.same({ before, rights("model") }, { rights(), rights("new.pgm") })
  end)

  it("gives a new file the mode that the umask leaves, and takes the longest name", function()
    local name = ("n"):rep(251) .. ".pgm"
    saves("umask 027;", name)
    assert.equal("rw-r-----", lfs.attributes(folder .. "/" .. name, "permissions"))
  end)

  it("keeps the owner, the group and the special bits", function()
    needs_root()
    shell("chown 1234:4321 a.pgm; chmod 2750 a.pgm")
    saves()
    assert.matches("^1234:4321 2750 ", rights())
  end)

  for old, expected in pairs {
    ["chown 1234:777 a.pgm; chmod 4760 a.pgm"] = "0:777 660 user::rw- group::rw- other::---",
    ["chown 0:4321 a.pgm; chmod 664 a.pgm"] = "0:0 644 user::rw- group::r-- other::r--",
    ["chown 0:4321 a.pgm; chmod 604 a.pgm"] = "0:0 600 user::rw- group::--- other::---",
    ["chown 0:4321 a.pgm; setfacl --set u::rw,u:5:rw,g::rw,g:6:-,o::r a.pgm"] = "0:0 660 user::rw- user:5:rw- "
      .. "group::--- group:6:--- mask::rw- other::---",
  } do
    it("widens no right when it may not keep the owner or the group, after " .. old, function()
      needs_root()
      shell(old)
      saves(UNPRIVILEGED)
      assert.equal(expected, rights())
    end)
  end

  it("refuses a read-only file, and a file in a read-only folder", function()
    local prefix = is_root() and UNPRIVILEGED or nil
    shell("chmod 444 a.pgm")
    refuses("cannot write a.pgm: Permission denied", prefix)
    shell("chmod 644 a.pgm; chmod 555 .")
    finally(function() shell("chmod 755 .") end)
    refuses("cannot create a file beside a.pgm: Permission denied", prefix)
  end)

  it("leaves the old contents to other hard links", function()
    shell("ln a.pgm snapshot.pgm")
    saves()
    assert.equal("old", scratch.read(folder .. "/snapshot.pgm"))
  end)

  it("writes into a device, and reports that it is full", function()
    shell("ln -s /dev/null null.pgm; ln -s /dev/full full.pgm")
    process.succeeded(save(nil, "null.pgm"))
    assert.matches("cannot write full.pgm: No space left", save(nil, "full.pgm").stderr)
    assert.equal("char device", lfs.attributes(folder .. "/null.pgm", "mode"))
  end)
end)
