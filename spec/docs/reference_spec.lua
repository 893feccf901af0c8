-- Compares docs/reference.md with the annotations, with the loaded modules and their objects, and with the sources.
-- A name is written "ctx.alloc" for a method or a field, and "ctx.alloc{stream}" for an option.
local annotated = require "spec.docs.api.annotated"
local cuda = require "cuda"
local documented = require "spec.docs.api.documented"
local loaded = require "spec.docs.api.loaded"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local REFERENCE = "docs/reference.md (add a table row that starts with it; an option goes under 'Option of `call`')"
local ANNOTATIONS = "the annotations (add it in lua/cuda/meta or above its Lua function; "
  .. "an options class derives from cuda.Options)"
local LOADED =
  "the loaded modules (if it does exist, add its object or its call with options to spec/docs/api/loaded.lua)"

-- spec/mpi/jobs.lua compares the section of cuda.mpi, which needs an MPI to load.
local OUTSIDE_LUA =
  { ["cuda.mpi"] = true, ["luacuda.h"] = true, ["Environment variables"] = true, ["The luacuda command"] = true }

-- Kinds of object that no script is ever given.
local INTERNAL = { ["cuda.loan"] = true, ["cuda.keep_alive"] = true, ["cuda.fault reporter"] = true }

local function set_of(text, pattern, set)
  set = set or {}
  for name in text:gmatch(pattern) do
    set[name] = true
  end
  return set
end

-- Takes sets of names by a description of their place. Returns a line for each name that a place lacks.
local function differences(places)
  local lines, all = {}, {}
  for _, names in pairs(places) do
    for name in pairs(names) do
      all[name] = true
    end
  end
  for place, names in pairs(places) do
    for name in pairs(all) do
      if not names[name] then lines[#lines + 1] = ("%s is missing from %s"):format(name, place) end
    end
  end
  table.sort(lines)
  return table.concat(lines, "\n")
end

local function assert_agree(places)
  local text = differences(places)
  if text ~= "" then error("\n" .. text, 2) end
end

local function valid_names(call)
  local _, message = pcall(call)
  local list = tostring(message):match("the valid ones are: ([%w_, ]+)")
  return set_of(assert(list, "expected an error that lists the valid names, got " .. tostring(message)), "[%w_]+")
end

-- An object's methods and fields are the keys of the table that its __index function holds.
local function members_of(metatable)
  local members = rawget(metatable, "__gc") and rawget(metatable, 2)
  return type(members) == "table" and members.closed and members
end

-- The reference lists the two members of every object once, under the prefix "object".
local function qualified(prefix, name)
  return ((name == "close" or name == "closed") and "object" or prefix) .. "." .. name
end

describe("the reference", function()
  local text = scratch.read("docs/reference.md")
  local sections = documented.sections(text)
  local ctx, owners, options, values

  setup(function()
    ctx = cuda.context()
    owners, options, values = loaded(ctx)
  end)

  teardown(function() ctx:close() end)

  local function lua_names(reference)
    local places = { [REFERENCE] = {}, [ANNOTATIONS] = {}, [LOADED] = {} }
    for title, names in pairs(documented.sections(reference)) do
      for name in pairs(OUTSIDE_LUA[title] and {} or names) do
        places[REFERENCE][name] = true
      end
    end
    for prefix, owner in pairs(owners) do
      for name, types in pairs(annotated.members(owner[1])) do
        places[ANNOTATIONS][qualified(prefix, name)] = true
        for option in pairs(annotated.options(types)) do
          places[ANNOTATIONS][("%s.%s{%s}"):format(prefix, name, option)] = true
        end
      end
      for _, sample in ipairs { table.unpack(owner, 2) } do
        for name in pairs(type(sample) == "table" and sample or members_of(debug.getmetatable(sample))) do
          places[LOADED][qualified(prefix, name)] = true
        end
      end
    end
    for name, call in pairs(options) do
      for option in pairs(valid_names(call)) do
        places[LOADED][("%s{%s}"):format(name, option)] = true
      end
    end
    return places
  end

  it(
    "has the same calls, fields and options as the annotations and the modules",
    function() assert_agree(lua_names(text)) end
  )

  it("is compared in a way that finds a name that any one of the three lacks", function()
    for _, place in ipairs { REFERENCE, ANNOTATIONS, LOADED } do
      for _, name in ipairs { "cuda.copy", "buf.width", "ctx.stream{priority}" } do
        local places = lua_names(text)
        places[place][name] = nil
        assert.matches(name .. " is missing from " .. place, differences(places), 1, true)
      end
    end
    local misspelt = differences(lua_names(text:gsub("| `buf:flat%(%)`", "| `buf:flatten()`")))
    assert.matches("buf.flat is missing from " .. REFERENCE, misspelt, 1, true)
    assert.matches("buf.flatten is missing from " .. LOADED, misspelt, 1, true)
  end)

  it("is compared with every kind of object", function()
    local sampled, kinds = {}, 0
    for _, owner in pairs(owners) do
      for _, sample in ipairs { table.unpack(owner, 2) } do
        sampled[type(sample) == "table" and sample or members_of(debug.getmetatable(sample))] = true
      end
    end
    for _, metatable in pairs(debug.getregistry()) do
      local name = type(metatable) == "table" and members_of(metatable) and metatable.__name
      if name and not INTERNAL[name] then
        kinds = kinds + 1
        assert
          .message(name .. " needs a sample in spec/docs/api/loaded.lua, or a place in INTERNAL")
          .is_true(sampled[members_of(metatable)])
      end
    end
    assert.is_true(kinds > 0)
  end)

  it("is backed by annotations that allow exactly the names that the modules take", function()
    for alias, source in pairs(values) do
      local names = {}
      for name in pairs(type(source) == "table" and source or valid_names(source)) do
        if type(name) == "string" then names[name] = true end
      end
      assert_agree { ["the alias " .. alias .. " in lua/cuda/meta"] = annotated.strings(alias), ["the module"] = names }
    end
    for name in pairs(annotated.strings("cuda.ElementType")) do
      assert.equal(name, ctx:alloc(name, 1).type)
    end
  end)

  it("has every function, macro and struct field of luacuda.h", function()
    local header = scratch.read("src/luacuda.h"):match("(.*)/%* %-+ Implementation"):gsub("/%*.-%*/", "")
    header = header:gsub("#define LUACUDA_API ", ""):gsub("defined%((LUACUDA_MODULE)%)", "#define %1 ")
    local names = set_of(header, "#define (LUACUDA_[%u%d_]+) ", set_of(header, "(luacuda_[%l%d_]+)%("))
    for struct, body in header:gmatch("typedef struct (luacuda_%w+) (%b{})") do
      for field in body:gsub("%(%*([%w_]+)%)%b()", "%1"):gmatch("([%w_]+);") do
        names[struct .. "." .. field] = true
      end
    end
    assert_agree { [REFERENCE] = sections["luacuda.h"], ["src/luacuda.h"] = names }
  end)

  it("has every environment variable", function()
    local source = process.output { "grep", "-rhE", '"[A-Z0-9_]{4,}"', "src", "lua" }
    local listed, quoted = sections["Environment variables"], set_of(source, '"([%u%d_]+)"')
    local names = set_of(source, '"(LUACUDA_[%u%d_]+)"', set_of(source, 'getenv%("([%u%d_]+)"'))
    -- Other programs' variables may be read through a table of names, where they look like any other string.
    for name in pairs(listed) do
      names[name] = quoted[name]
    end
    assert_agree { [REFERENCE] = listed, ["the sources"] = names }
  end)

  it("has every command of luacuda", function()
    local usage = process.succeeded(process.script("src/cli/luacuda.lua", { args = { "--help" } }))
    assert_agree { [REFERENCE] = sections["The luacuda command"], ["the usage"] = set_of(usage, "  ?(luacuda %l+)") }
  end)
end)
