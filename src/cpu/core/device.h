/* The emulated devices: their number, their memory and their limits, which are those of compute capability 7.5. */
#ifndef LUACUDA_CPU_CORE_DEVICE_H
#define LUACUDA_CPU_CORE_DEVICE_H

#include "cpu/core/handle.h"

enum {
  DRIVER_VERSION = 13000,
  DEVICE_MAX_COUNT = 64,
  DEVICE_MAJOR = 7,
  DEVICE_MINOR = 5,
  DEVICE_WARP_SIZE = 32,
  DEVICE_MAX_THREADS_PER_BLOCK = 1024,
  DEVICE_MAX_BLOCK_XY = 1024,
  DEVICE_MAX_BLOCK_Z = 64,
  DEVICE_MAX_GRID_X = 2147483647,
  DEVICE_MAX_GRID_YZ = 65535,
  DEVICE_SHARED_PER_BLOCK = 49152,
  DEVICE_SHARED_PER_MULTIPROCESSOR = 65536, /* also what a block may opt in to */
  DEVICE_THREADS_PER_MULTIPROCESSOR = 1024,
  DEVICE_BLOCKS_PER_MULTIPROCESSOR = 16,
  DEVICE_REGISTERS = 65536,
  DEVICE_CONSTANT_SIZE = 65536,
  DEVICE_MAX_PITCH = 2147483647,
  DEVICE_ALIGNMENT = 512, /* of device addresses, allocated pitches and textures */
  DEVICE_TEXTURE_PITCH_ALIGNMENT = 32,
  DEVICE_MAX_TEXTURE_WIDTH = 131072,
  DEVICE_MAX_TEXTURE_HEIGHT = 65536,
  DEVICE_MAX_TEXTURE_3D = 16384,
  DEVICE_MAX_TEXTURE_GATHER = 32768,
  DEVICE_MAX_TEXTURE_LINEAR_WIDTH = 1 << 28,
  DEVICE_MAX_TEXTURE_LINEAR_HEIGHT = 65000,
  DEVICE_MAX_TEXTURE_LINEAR_PITCH = 2097120,
};

typedef struct {
  int ordinal;
  unsigned primary_flags;
  size_t total, used; /* bytes of memory */
  Context *primary;   /* NULL until first retained */

  size_t primary_users;
} Device;

CUresult luacuda_device_check(CUdevice ordinal, Device **device);

/* ENTER, then declares `Device *variable` as the device with this ordinal, or returns invalid_device. */
#define ENTER_DEVICE(variable, ordinal)                                                                                \
  ENTER();                                                                                                             \
  Device *variable = NULL;                                                                                             \
  TRY(luacuda_device_check((ordinal), &(variable)))

/* What a block of `size` bytes takes of a device's memory. */
static inline size_t device_padded(size_t size) {
  return (size + DEVICE_ALIGNMENT - 1) / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT;
}

static inline int device_pci_bus(const Device *device) { return device->ordinal + 1; }

/* How many threads may run a launch, which is also the multiprocessor count. Needs no lock. */
unsigned luacuda_device_threads(void);

/* The PTX_CHECK_* bits that LUACUDA_CPU_CHECK sets, and whether `strict` is among them. Neither needs the lock. */
unsigned luacuda_device_checks(void);
bool luacuda_device_is_strict(void);

#endif
