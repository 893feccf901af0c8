/* Devices. */
#ifndef LUACUDA_BINDING_CONTEXT_DEVICE_H
#define LUACUDA_BINDING_CONTEXT_DEVICE_H

#include "binding/base/options.h"

/* The device that a value names: a device, an ordinal, a PCI bus id, or nil for the first. Loads the driver. */
CUdevice luacuda_check_device(lua_State *L, Value value);

/* Pushes the state's one object for that device. */
void luacuda_push_device(lua_State *L, CUdevice handle);

void luacuda_register_devices(lua_State *L);

#endif
