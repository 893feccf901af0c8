/* Finds devices and reads their attributes. */
#include "binding/context/device.h"

#include "binding/base/table.h"
#include "binding/context/driver.h"
#include "binding/lifetime/metatable.h"
#include "driver/abi/attributes.h"

#include <limits.h>

typedef struct Device {
  Object object;
  CUdevice handle;
  int ordinal;
  size_t total_memory;
  char name[256], pci_bus_id[32];
} Device;

static const char known_devices_key;

static void push_ordinal(lua_State *L, Object *object) { lua_pushinteger(L, ((Device *)object)->ordinal); }
static void push_name(lua_State *L, Object *object) { lua_pushstring(L, ((Device *)object)->name); }
static void push_pci_bus_id(lua_State *L, Object *object) { lua_pushstring(L, ((Device *)object)->pci_bus_id); }
static void push_total_memory(lua_State *L, Object *object) {
  lua_pushinteger(L, (lua_Integer)((Device *)object)->total_memory);
}

static void describe(lua_State *L, Object *object) {
  const Device *device = (Device *)object;
  lua_pushfstring(L, "%d: %s, %I MiB", device->ordinal, device->name, (lua_Integer)(device->total_memory >> 20));
}

static const Field fields[] = {{"ordinal", push_ordinal},
                               {"name", push_name},
                               {"total_memory", push_total_memory},
                               {"pci_bus_id", push_pci_bus_id},
                               {NULL, NULL}};
static const Kind device_kind = {.name = "device", .size = sizeof(Device), .fields = fields, .describe = describe};

static int count_devices(lua_State *L) {
  int count = 0;
  luacuda_need_driver(L);
  LUACUDA_CALL_BARE(L, cuDeviceGetCount, &count);
  return count;
}

static CUdevice device_at(lua_State *L, int ordinal) {
  CUdevice handle = 0;
  LUACUDA_CALL_BARE(L, cuDeviceGet, &handle, ordinal);
  return handle;
}

static void push_new_device(lua_State *L, CUdevice handle) {
  Device *device = luacuda_new_object(L, &device_kind, 0);
  device->handle = handle;
  while (device_at(L, device->ordinal) != handle) device->ordinal++;
  LUACUDA_CALL_BARE(L, cuDeviceGetName, device->name, sizeof device->name - 1, handle);
  LUACUDA_CALL_BARE(L, cuDeviceTotalMem, &device->total_memory, handle);
  LUACUDA_CALL_BARE(L, cuDeviceGetPCIBusId, device->pci_bus_id, sizeof device->pci_bus_id - 1, handle);
  luacuda_opened(&device->object);
}

void luacuda_push_device(lua_State *L, CUdevice handle) {
  luacuda_push_registry_table(L, &known_devices_key, NULL);
  lua_rawgeti(L, -1, handle);
  const Object *known = luacuda_to_object(L, -1);
  if (!known || known->liveness != OBJECT_OPEN) {
    lua_pop(L, 1);
    push_new_device(L, handle);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, handle);
  }
  lua_remove(L, -2);
}

static CUdevice find_by_pci_bus_id(lua_State *L, const char *id) {
  CUdevice handle = 0;
  luacuda_need_driver(L);
  Status status = LUACUDA_TRY_BARE(cuDeviceGetByPCIBusId, &handle, id);
  if (status.result == CUDA_ERROR_INVALID_VALUE || status.result == CUDA_ERROR_INVALID_DEVICE)
    luacuda_raise(L, status.result, status.call, "no device has the PCI bus id '%s'; an id looks like 0000:01:00.0",
                  id);
  luacuda_check(L, status);
  return handle;
}

CUdevice luacuda_check_device(lua_State *L, Value value) {
  const Object *object = luacuda_to_object(L, value.index);
  if (object && object->kind == &device_kind) {
    luacuda_check_open(L, object);
    return ((const Device *)object)->handle;
  }
  int type = lua_type(L, value.index);
  if (type == LUA_TSTRING) return find_by_pci_bus_id(L, luacuda_text(L, value));
  if (type != LUA_TNUMBER && type > LUA_TNIL) luacuda_bad_value(L, value, "a device, an ordinal or a PCI bus id");
  int ordinal = type == LUA_TNUMBER ? (int)luacuda_integer(L, value, 0, INT_MAX) : 0;
  int count = count_devices(L);
  if (ordinal >= count)
    luacuda_raise(L, CUDA_ERROR_INVALID_DEVICE, "cuDeviceGet",
                  "there is no device %d: the driver has %d, and ordinals start at 0", ordinal, count);
  return device_at(L, ordinal);
}

/* cuda.device([ordinal | pci_bus_id]) -> device */
static int find_device(lua_State *L) {
  luacuda_push_device(L, luacuda_check_device(L, luacuda_argument(1, "the device")));
  return 1;
}

/* cuda.devices() -> {device, ...} */
static int list_devices(lua_State *L) {
  int count = count_devices(L);
  lua_createtable(L, count, 0);
  for (int ordinal = 0; ordinal < count; ordinal++) {
    luacuda_push_device(L, device_at(L, ordinal));
    lua_rawseti(L, -2, ordinal + 1);
  }
  return 1;
}

static CUdevice check_self(lua_State *L) { return ((Device *)luacuda_check_object(L, 1, &device_kind))->handle; }

/* device:compute_capability() -> major, minor */
static int device_compute_capability(lua_State *L) {
  CUdevice handle = check_self(L);
  int major = 0, minor = 0;
  LUACUDA_CALL_BARE(L, cuDeviceComputeCapability, &major, &minor, handle);
  lua_pushinteger(L, major);
  lua_pushinteger(L, minor);
  return 2;
}

/* device:attribute(name) -> integer */
static int device_attribute(lua_State *L) {
#define CHOICE(value, name, constant) {#name, value},
  static const Choice attributes[] = {LUACUDA_DEVICE_ATTRIBUTES(CHOICE){NULL, 0}};
  CUdevice handle = check_self(L);
  int attribute = luacuda_choice(L, luacuda_argument(2, "attribute"), attributes), value = 0;
  LUACUDA_CALL_BARE(L, cuDeviceGetAttribute, &value, (CUdevice_attribute)attribute, handle);
  lua_pushinteger(L, value);
  return 1;
}

static void set_triple(lua_State *L, const char *name, const int values[3]) {
  lua_createtable(L, 3, 0);
  for (int i = 0; i < 3; i++) {
    lua_pushinteger(L, values[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, name);
}

/* device:properties() -> table */
static int device_properties(lua_State *L) {
  CUdevice handle = check_self(L);
  CUdevprop properties = {0};
  LUACUDA_CALL_BARE(L, cuDeviceGetProperties, &properties, handle);
  lua_createtable(L, 0, 10);
  luacuda_set_integer(L, "max_threads_per_block", properties.maxThreadsPerBlock);
  set_triple(L, "max_threads_dim", properties.maxThreadsDim);
  set_triple(L, "max_grid_size", properties.maxGridSize);
  luacuda_set_integer(L, "shared_mem_per_block", properties.sharedMemPerBlock);
  luacuda_set_integer(L, "total_constant_memory", properties.totalConstantMemory);
  luacuda_set_integer(L, "simd_width", properties.SIMDWidth);
  luacuda_set_integer(L, "mem_pitch", properties.memPitch);
  luacuda_set_integer(L, "regs_per_block", properties.regsPerBlock);
  luacuda_set_integer(L, "clock_rate", properties.clockRate);
  luacuda_set_integer(L, "texture_align", properties.textureAlign);
  return 1;
}

/* device:can_access_peer(device) -> boolean */
static int device_can_access_peer(lua_State *L) {
  CUdevice handle = check_self(L);
  luaL_argexpected(L, !lua_isnoneornil(L, 2), 2, "device");
  CUdevice peer = luacuda_check_device(L, luacuda_argument(2, "the peer"));
  int can = 0;
  if (peer != handle) LUACUDA_CALL_BARE(L, cuDeviceCanAccessPeer, &can, handle, peer);
  lua_pushboolean(L, can);
  return 1;
}

void luacuda_register_devices(lua_State *L) {
  static const luaL_Reg methods[] = {{"compute_capability", device_compute_capability},
                                     {"attribute", device_attribute},
                                     {"properties", device_properties},
                                     {"can_access_peer", device_can_access_peer},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {{"device", find_device}, {"devices", list_devices}, {NULL, NULL}};
  luacuda_add_methods(L, &device_kind, methods);
  luaL_setfuncs(L, functions, 0);
}
