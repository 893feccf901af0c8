-- Stage 4: finds the buffers that a kernel may write, so that a launch can treat the others as read-only when it orders
-- work. It follows the address of each store and atomic back through its operands to the kernel's parameters.
--
-- A failed check is raised by a read of what the kernel writes. But code behind a certain failure is never translated,
-- so the kernel may be left with no store at all. The buffers that it does not touch then count as written.

---@param b cuda.gpu.Builder
local function write_untouched(b)
  local addresses = {}
  for _, value in ipairs(b.entry) do
    local parameter = value.parameter
    if parameter and parameter.written then return end
    addresses[#addresses + 1] = parameter and parameter.property == "address" and not value.live and value or nil
  end
  for _, address in ipairs(addresses) do
    address.live, address.wide, address.parameter.written = true, true, true
  end
end

---Sets `written` in the parameter of each such buffer's address. It runs after widths.lua.
---@param b cuda.gpu.Builder
return function(b)
  local pending, seen = {}, {}
  for _, root in ipairs(b.roots) do
    if root.form.opcode == "store" or root.form.opcode == "atomic" then pending[#pending + 1] = root[1] end
  end
  while pending[1] do
    local value = table.remove(pending)
    -- What comes out of memory can be an index, but never a buffer's address.
    local opcode = value.form and value.form.opcode
    if not seen[value] and opcode ~= "load" and opcode ~= "atomic" then
      seen[value] = true
      if value.parameter and value.parameter.property == "address" then value.parameter.written = true end
      table.move(value, 1, #value, #pending + 1, pending)
    end
  end
  if b.has_dead_end and not b.print_arguments then write_untouched(b) end
end
