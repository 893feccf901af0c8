/* Starts the driver as its environment variables say, and finds and names its devices. */
#include "cpu/core/device.h"

#include "cpu/core/lock.h"
#include "cpu/os/os.h"
#include "cpu/ptx/ptx.h"
#include "driver/text/setting.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  uint64_t devices, memory, threads;
  unsigned checks;
} Settings;

/* Reads and checks LUACUDA_CPU_DEVICES, LUACUDA_CPU_MEMORY, LUACUDA_CPU_THREADS and LUACUDA_CPU_CHECK. */

typedef struct {
  const char *name;
  SettingRange range;
  const char *expected;
} Variable;

static const Variable devices_variable = {
    "LUACUDA_CPU_DEVICES", {0, DEVICE_MAX_COUNT, false}, "a whole number from 0 to 64"};
static const Variable threads_variable = {"LUACUDA_CPU_THREADS", {1, 1024, false}, "a whole number from 1 to 1024"};
static const Variable memory_variable = {
    "LUACUDA_CPU_MEMORY", {1, 1ULL << 40, true}, "a whole number of bytes from 1 to 1T, such as 268435456, 256M or 8G"};

static CUresult read_variable(const Variable *variable, uint64_t *value) {
  const char *text = getenv(variable->name);
  if (setting_number(text, variable->range, value)) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%s is '%.80s', but must be %s", variable->name, text, variable->expected);
}

static CUresult read_checks(unsigned *checks) {
  static const char *const names[] = {"strict", "padding", "nan"}; /* in the order of their bits */
  enum { NAMES = sizeof names / sizeof *names };
  const char *value = getenv("LUACUDA_CPU_CHECK");
  for (SettingText rest = setting_text(value); rest.at < rest.end;) {
    SettingText word = {rest.at, rest.at};
    while (word.end < rest.end && *word.end != ',' && !ascii_is_space(*word.end)) word.end++;
    rest.at = word.end + (word.end < rest.end);
    if (word.at == word.end) continue;
    unsigned index = 0;
    while (index < NAMES && !setting_equals(word, names[index])) index++;
    if (index == NAMES)
      return FAIL(CUDA_ERROR_INVALID_VALUE,
                  "LUACUDA_CPU_CHECK is '%.80s', but must list strict, padding or nan, as in strict,padding", value);
    *checks |= 1U << index;
  }
  return CUDA_SUCCESS;
}

/* A variable that is unset or empty takes its default; any other bad value gives invalid_value. */
static CUresult settings_read(Settings *settings) {
  uint64_t processors = luacuda_os_processors();
  *settings =
      (Settings){1, 8ULL << 30, processors < threads_variable.range.max ? processors : threads_variable.range.max, 0};
  TRY(read_checks(&settings->checks));
  TRY(read_variable(&devices_variable, &settings->devices));
  TRY(read_variable(&memory_variable, &settings->memory));
  return read_variable(&threads_variable, &settings->threads);
}

/* Starting the driver, and finding and naming its devices. */

static Settings settings;
static Device devices[DEVICE_MAX_COUNT];

static CUresult create_devices(void) {
  TRY(settings_read(&settings));
  if (settings.devices == 0) return FAIL(CUDA_ERROR_NO_DEVICE, "LUACUDA_CPU_DEVICES is 0");
  for (int i = 0; i < (int)settings.devices; i++) devices[i] = (Device){.ordinal = i, .total = settings.memory};
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuInit(unsigned flags) {
  if (flags != 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be 0, not %u", flags);
  return luacuda_initialize(create_devices);
}

CUresult CUDAAPI cuDriverGetVersion(int *version) {
  REQUIRE(version);
  *version = DRIVER_VERSION;
  return CUDA_SUCCESS;
}

unsigned luacuda_device_threads(void) { return (unsigned)settings.threads; }

unsigned luacuda_device_checks(void) { return settings.checks; }

bool luacuda_device_is_strict(void) { return settings.checks & PTX_CHECK_STRICT; }

CUresult luacuda_device_check(CUdevice ordinal, Device **device) {
  if (ordinal < 0 || ordinal >= (int)settings.devices)
    return FAIL(CUDA_ERROR_INVALID_DEVICE, "there is no device %d: the CPU driver has %d, as LUACUDA_CPU_DEVICES says",
                ordinal, (int)settings.devices);
  *device = &devices[ordinal];
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetCount(int *count) {
  ENTER();
  REQUIRE(count);
  *count = (int)settings.devices;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER_DEVICE(found, ordinal);
  REQUIRE(device);
  *device = found->ordinal;
  return CUDA_SUCCESS;
}

static CUresult check_room(const char *text, int size) {
  REQUIRE(text);
  return size > 0 ? CUDA_SUCCESS
                  : FAIL(CUDA_ERROR_INVALID_VALUE, "the text buffer has %d bytes, but needs at least 1", size);
}

CUresult CUDAAPI cuDeviceGetName(char *name, int size, CUdevice device) {
  ENTER_DEVICE(found, device);
  TRY(check_room(name, size));
  memset(name, 0, (size_t)size); /* Numba reads the whole buffer, and strips only NULs */
  snprintf(name, (size_t)size, "luacuda CPU device");
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  ENTER_DEVICE(found, device);
  REQUIRE(uuid);
  *uuid = (CUuuid){"luacuda-cpu"};
  uuid->bytes[sizeof uuid->bytes - 1] = (char)found->ordinal;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceTotalMem_v2(size_t *size, CUdevice device) {
  ENTER_DEVICE(found, device);
  REQUIRE(size);
  *size = found->total;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  ENTER_DEVICE(found, device);
  Device *other = NULL;
  TRY(luacuda_device_check(peer, &other));
  REQUIRE(can);
  *can = found != other;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetPCIBusId(char *id, int size, CUdevice device) {
  ENTER_DEVICE(found, device);
  TRY(check_room(id, size));
  snprintf(id, (size_t)size, "0000:%02X:00.0", (unsigned)device_pci_bus(found));
  return CUDA_SUCCESS;
}

enum { PCI_DOMAIN, PCI_BUS, PCI_SLOT, PCI_FUNCTION, PCI_FIELDS };

/* Accepts domain:bus:slot.function, domain:bus:slot and bus:slot.function, in hexadecimal. */
static bool parse_pci_id(const char *text, unsigned long fields[PCI_FIELDS]) {
  char shape[PCI_FIELDS + 1] = "";
  unsigned long numbers[PCI_FIELDS] = {0};
  size_t count = 0;
  do {
    if (count == PCI_FIELDS || !isxdigit((unsigned char)*text)) return false;
    char *end = NULL;
    numbers[count] = strtoul(text, &end, 16);
    shape[count++] = *end;
    text = end + 1;
  } while (shape[count - 1]);
  size_t first = strcmp(shape, ":.") == 0 ? PCI_BUS : PCI_DOMAIN;
  if (first == PCI_DOMAIN && strcmp(shape, "::.") != 0 && strcmp(shape, "::") != 0) return false;
  memcpy(fields + first, numbers, count * sizeof *numbers);
  return true;
}

CUresult CUDAAPI cuDeviceGetByPCIBusId(CUdevice *device, const char *id) {
  ENTER();
  REQUIRE(device);
  REQUIRE(id);
  unsigned long fields[PCI_FIELDS] = {0};
  if (!parse_pci_id(id, fields))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "'%.80s' is not a PCI id such as 0000:01:00.0", id);
  for (int i = 0; i < (int)settings.devices && !(fields[PCI_DOMAIN] | fields[PCI_SLOT] | fields[PCI_FUNCTION]); i++) {
    if (fields[PCI_BUS] != (unsigned long)device_pci_bus(&devices[i])) continue;
    *device = i;
    return CUDA_SUCCESS;
  }
  return FAIL(CUDA_ERROR_INVALID_DEVICE, "no device has the PCI id %.80s", id);
}
