-- What is known, from one pass to the next, about the integer keys of the tables that a thread makes.
--
-- Each place that makes a table has a layout. Tables that can meet in one variable share theirs, so that code which
-- indexes the variable suits all of them. A layout only ever grows. If it grows after this pass has relied on it, the
-- kernel is translated again.

---@class cuda.gpu.Layout
---@field first integer the least key that the tables may have
---@field last integer the greatest
---@field shared cuda.gpu.Layout? the layout that replaces this one
---@field used integer? the last pass that relied on it
---@field [string] any facts that are true or absent; see arrays.lua

local layouts = {}

---@param site table
---@return cuda.gpu.Layout
function layouts.of(site)
  local layout = site.layout or { first = 1, last = 0 }
  while layout.shared do
    layout = layout.shared
  end
  site.layout = layout
  return layout
end

---The layout, for code that is right only as long as it does not grow.
---@param t cuda.gpu.Translator
---@param site table
---@return cuda.gpu.Layout
function layouts.use(t, site)
  local layout = layouts.of(site)
  layout.used = t.pass
  return layout
end

---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param fact string
---@param value any
function layouts.set(t, layout, fact, value)
  if layout[fact] ~= value then
    layout[fact] = value
    if layout.used == t.pass then
      t.unsettled, t.unsettled_at = true, t.b.where
    end
  end
end

---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param first integer
---@param last integer
function layouts.cover(t, layout, first, last)
  layouts.set(t, layout, "first", math.min(layout.first, first))
  layouts.set(t, layout, "last", math.max(layout.last, last))
end

---@param t cuda.gpu.Translator
---@param layout cuda.gpu.Layout
---@param other cuda.gpu.Layout
local function absorb(t, layout, other)
  layouts.cover(t, layout, other.first, other.last)
  for fact, value in pairs(other) do
    if value == true then layouts.set(t, layout, fact, true) end
  end
end

---@param t cuda.gpu.Translator
---@param site table
---@param other_site table
function layouts.unite(t, site, other_site)
  local layout, other = layouts.of(site), layouts.of(other_site)
  if layout == other then return end
  absorb(t, layout, other)
  absorb(t, other, layout)
  layout.used, other.shared = math.max(layout.used or 0, other.used or 0), layout
  -- The tables that are already in memory were given room for the keys of their own layout only.
  t.unsettled = t.unsettled or layout.computed or false
end

return layouts
