-- Whether a device is no GPU: the CPU driver's own, or the one that h100.c describes in front of it.
return function(device) return device.name == "luacuda CPU device" or device.name:find "rehearsal" ~= nil end
