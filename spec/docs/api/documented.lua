-- Reads the names that docs/reference.md lists.
--
-- A table row lists what the code spans in its first cell name: "ctx.alloc" for `ctx:alloc(type, count)`. In a table
-- whose heading is "Option of `a`, `b`", a row lists an option of each of those calls, which is written "a{option}".

local documented = {}

local function spans(cell)
  local names = {}
  for span in cell:gmatch("`(.-)`") do
    names[#names + 1] = span:gsub("%(.*", ""):gsub(":", ".")
  end
  return names
end

--- Returns a set of names for each "##" section, by its title.
function documented.sections(text)
  local sections, section, calls = {}, nil, nil
  for line in text:gmatch("([^\n]*)\n") do
    local title, cell = line:match("^## (.+)"), line:match("^| (.-) |")
    if title then
      section, sections[title] = title, {}
    elseif line:sub(1, 1) ~= "|" then
      calls = nil
    elseif cell and cell:find("^Option of ") then
      calls = spans(cell)
    elseif cell then
      for _, name in ipairs(spans(cell)) do
        for _, call in ipairs(calls or {}) do
          sections[section][("%s{%s}"):format(call, name)] = true
        end
        if not calls then sections[section][name] = true end
      end
    end
  end
  return sections
end

return documented
