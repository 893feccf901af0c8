local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local pages = { "README.md", "CHANGELOG.md" }

local function find_pages(folder)
  for _, name in ipairs(scratch.list(folder)) do
    local path = folder .. "/" .. name
    if lfs.attributes(path, "mode") == "directory" then
      find_pages(path)
    elseif name:find("%.md$") then
      pages[#pages + 1] = path
    end
  end
end
find_pages("docs")

-- Returns a page's fenced blocks, each with its language and first line, and the lines outside all blocks.
local function parse(page)
  local blocks, prose, open, number = {}, {}, nil, 0
  for line in io.lines(page) do
    number = number + 1
    local language = line:match("^%s*```(%w*)")
    if not language then
      table.insert(open or prose, line)
    elseif open then
      open = nil
    else
      open = { line = number, language = language }
      blocks[#blocks + 1] = open
    end
  end
  assert(not open, page .. " ends inside a block")
  return blocks, prose
end

-- The set of a page's anchors. They are made from its headings as GitHub makes them, with a number after a repeat.
local function anchors_of(page)
  local anchors, repeats = {}, {}
  for _, line in ipairs(select(2, parse(page))) do
    local heading = line:match("^#+ +(.-)%s*$")
    if heading then
      local slug = heading:gsub("%]%b()", ""):lower():gsub("[^%w _-]", ""):gsub(" ", "-")
      anchors[repeats[slug] and slug .. "-" .. repeats[slug] or slug] = true
      repeats[slug] = (repeats[slug] or 0) + 1
    end
    for id in line:gmatch('<a %l+="([^"]+)"') do
      anchors[id] = true
    end
  end
  return anchors
end

-- The page's links within the project, each with a path from the project's root and an anchor, which may be empty.
local function links_of(page)
  local links = {}
  local text = table.concat(select(2, parse(page)), "\n"):gsub("`[^`\n]*`", "")
  for file, anchor in text:gmatch("%]%(([^)#:]*)#?([^):]*)%)") do
    links[#links + 1] = { path = file == "" and page or (page:match("^.*/") or "") .. file, anchor = anchor }
  end
  return links
end

local function need_codecs(source)
  for extension, library in pairs { png = "libpng", jpg = "TurboJPEG", npz = "zlib" } do
    if source:find("%." .. extension .. '"') then needs.library(library) end
  end
end

for _, page in ipairs(pages) do
  describe(page, function()
    for _, block in ipairs((parse(page))) do
      if block.language == "lua" then
        local tag = table.concat(block, "\n"):find "is missing here" and " #mistake" or ""
        it(("has a program that runs, at line %d%s"):format(block.line, tag), function()
          local source = table.concat(block, "\n")
          if source:find(':compile%s*[(%["]') then needs.nvrtc() end
          need_codecs(source)
          local result = process.lua(source, { cwd = scratch.dir() })
          assert.message(result.stderr).equal(0, result.status)
        end)
      end
    end

    it("links only to files and headings that exist", function()
      local broken = {}
      for _, link in ipairs(links_of(page)) do
        if not lfs.attributes(link.path) or link.anchor ~= "" and not anchors_of(link.path)[link.anchor] then
          broken[#broken + 1] = link.path .. "#" .. link.anchor
        end
      end
      assert.same({}, broken)
    end)
  end)
end

describe("the manual's contents", function()
  it("list every page", function()
    local listed, missing = { ["docs/README.md"] = true }, {}
    for _, link in ipairs(links_of("docs/README.md")) do
      listed[link.path] = true
    end
    for _, page in ipairs(pages) do
      if page:find("^docs/") and not listed[page] then missing[#missing + 1] = page end
    end
    assert.same({}, missing)
  end)
end)

describe("the tutorial", function()
  local blocks = parse("docs/tutorial.md")
  for i, output in ipairs(blocks) do
    if output.language == "text" then
      it(("shows what its program prints, at line %d"):format(output.line), function()
        need_codecs(table.concat(blocks[i - 1]))
        local result = process.lua(table.concat(blocks[i - 1], "\n"), { cwd = scratch.dir() })
        assert.equal(table.concat(output, "\n") .. "\n", result.stdout)
      end)
    end
  end
end)
