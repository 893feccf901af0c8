/* Starting the driver, its settings, its devices, and finding its functions. */
#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <unistd.h>

static int attribute(CUdevice_attribute which, CUdevice device) {
  int value = -99;
  OK(cuDeviceGetAttribute(&value, which, device));
  return value;
}

BARE_CASE(only_the_version_and_the_error_names_work_before_init) {
  int number = 0;
  const char *text = NULL;
  CHECK(luacuda_error_detail() == NULL);
  FAILS(NOT_INITIALIZED, "cuInit", cuDeviceGetCount(&number));
  FAILS(NOT_INITIALIZED, "cuInit", cuMemAlloc_v2(&(CUdeviceptr){0}, 4));
  FAILS(INVALID_VALUE, "flags", cuInit(1));
  OK(cuDriverGetVersion(&number));
  CHECK(number == 13000);
  OK(cuGetErrorName(719, &text));
  CHECK(strcmp(text, "CUDA_ERROR_LAUNCH_FAILED") == 0);
  OK(cuGetErrorString(100, &text));
  CHECK(strstr(text, "no CUDA device"));
  CHECK(strstr(luacuda_error_detail(), "flags")); /* successes leave it alone */
  FAILS(INVALID_VALUE, "12345", cuGetErrorName(12345, &text));
  CHECK(text == NULL);
}

BARE_CASE(no_devices_gives_no_device_and_then_not_initialized) {
  setenv("LUACUDA_CPU_DEVICES", "0", 1);
  FAILS(NO_DEVICE, "LUACUDA_CPU_DEVICES", cuInit(0));
  FAILS(NO_DEVICE, "LUACUDA_CPU_DEVICES", cuInit(0));
  FAILS(NOT_INITIALIZED, "cuInit", cuDeviceGetCount(&(int){0}));
}

static void refuses_setting(const char *name, const char *value) {
  setenv(name, value, 1);
  FAILS(INVALID_VALUE, name, cuInit(0));
  CHECK(strstr(luacuda_error_detail(), value));
  unsetenv(name);
}

BARE_CASE(a_bad_setting_is_named_with_its_value) {
  const char *sizes[] = {"0", "-1", "1.5G", "8X", "G", "2T", "99999999999999999999999", "8G8", "0x100", "17179869184G"};
  for (size_t i = 0; i < COUNT(sizes); i++) refuses_setting("LUACUDA_CPU_MEMORY", sizes[i]);
  refuses_setting("LUACUDA_CPU_DEVICES", "65");
  refuses_setting("LUACUDA_CPU_DEVICES", "two");
  refuses_setting("LUACUDA_CPU_THREADS", "0");
  refuses_setting("LUACUDA_CPU_THREADS", "1K");
  OK(cuInit(0));
}

static size_t total_with_setting(const char *value) {
  Pipe answer = new_pipe();
  size_t total = 0;
  pid_t child = fork();
  if (child == 0) {
    setenv("LUACUDA_CPU_MEMORY", value, 1);
    OK(cuInit(0));
    OK(cuDeviceTotalMem_v2(&total, 0));
    send_bytes(&answer, &total, sizeof total);
    exit(0);
  }
  CHECK(wait_for_child(child) == 0);
  receive_bytes(&answer, &total, sizeof total);
  return total;
}

BARE_CASE(memory_can_be_set_in_bytes_or_with_a_unit) {
  CHECK(total_with_setting("") == 8192 * MIB);
  CHECK(total_with_setting("1000000") == 1000000);
  CHECK(total_with_setting("256M") == 256 * MIB);
  CHECK(total_with_setting(" 2 gb\r") == 2048 * MIB);
  CHECK(total_with_setting("64KiB") == 65536);
}

BARE_CASE(the_thread_count_is_the_multiprocessor_count) {
  setenv("LUACUDA_CPU_THREADS", "3", 1);
  OK(cuInit(0));
  CHECK(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0) == 3);
}

CASE(a_forked_child_cannot_use_the_driver) {
  CUdeviceptr word = new_word(7);
  pid_t child = fork();
  if (child == 0) {
    FAILS(NOT_INITIALIZED, "fork", cuInit(0));
    FAILS(NOT_INITIALIZED, "fork", cuMemFree_v2(word));
    exit(0);
  }
  CHECK(wait_for_child(child) == 0);
  CHECK(read_word(word) == 7);
}

CASE(devices_are_counted_and_named) {
  int count = 0;
  CUdevice device = -1;
  char name[8];
  OK(cuDeviceGetCount(&count));
  OK(cuDeviceGet(&device, 1));
  CHECK(count == 2 && device == 1);
  FAILS(INVALID_DEVICE, "no device 2", cuDeviceGet(&device, 2));
  FAILS(INVALID_DEVICE, "no device -1", cuDeviceGet(&device, -1));
  OK(cuDeviceGetName(name, sizeof name, 0));
  CHECK(strcmp(name, "luacuda") == 0);
  FAILS(INVALID_VALUE, "0 bytes", cuDeviceGetName(name, 0, 0));
  FAILS(INVALID_VALUE, "'count' is NULL", cuDeviceGetCount(NULL));
  CUuuid first;
  CUuuid second;
  OK(cuDeviceGetUuid(&first, 0));
  OK(cuDeviceGetUuid_v2(&second, 1));
  CHECK(memcmp(&first, &second, sizeof first) != 0);
}

CASE(every_attribute_answers_and_agrees_with_the_older_calls) {
#define ASK(value, name, constant) attribute(constant, 1);
  LUACUDA_DEVICE_ATTRIBUTES(ASK)
  FAILS(INVALID_VALUE, "attribute", cuDeviceGetAttribute(&(int){0}, 0, 0));
  FAILS(INVALID_VALUE, "attribute", cuDeviceGetAttribute(&(int){0}, 5000, 0));
  int major = 0;
  int minor = 0;
  CUdevprop properties;
  OK(cuDeviceComputeCapability(&major, &minor, 0));
  OK(cuDeviceGetProperties(&properties, 0));
  CHECK(major == 7 && attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) == 7);
  CHECK(minor == 5 && attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0) == 5);
  CHECK(properties.SIMDWidth == 32 && attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0) == 32);
  CHECK(properties.maxThreadsDim[2] == attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 0));
  CHECK(properties.memPitch == attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 0));
}

CASE(a_device_is_found_by_each_form_of_its_pci_id) {
  char id[13];
  OK(cuDeviceGetPCIBusId(id, sizeof id, 1));
  CHECK(strcmp(id, "0000:02:00.0") == 0 && attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 1) == 2);
  const char *forms[] = {id, "00000000:02:00.0", "0000:02:00", "02:00.0", "2:0.0"};
  for (size_t i = 0; i < COUNT(forms); i++) {
    CUdevice device = -1;
    OK(cuDeviceGetByPCIBusId(&device, forms[i]));
    CHECK(device == 1);
  }
  const char *malformed[] = {"", "02", "02:00", "0:0:2:0.0", "02:00.0x", "0000:02:00.", "-2:0.0", "0:2:0.0.0"};
  for (size_t i = 0; i < COUNT(malformed); i++)
    FAILS(INVALID_VALUE, "PCI", cuDeviceGetByPCIBusId(&(int){0}, malformed[i]));
  FAILS(INVALID_DEVICE, "03:00.0", cuDeviceGetByPCIBusId(&(int){0}, "03:00.0"));
  FAILS(INVALID_DEVICE, "PCI", cuDeviceGetByPCIBusId(&(int){0}, "0001:01:00.0"));
}

static uintptr_t look_up(const char *name, int version, CUdriverProcAddressQueryResult expected) {
  void *function = &function;
  CUdriverProcAddressQueryResult status = 99;
  OK(cuGetProcAddress_v2(name, &function, version, 0, &status));
  CHECK(status == expected && !function == (expected != CU_GET_PROC_ADDRESS_SUCCESS));
  return (uintptr_t)function;
}

BARE_CASE(a_function_is_found_in_the_generation_of_the_version_asked_for) {
#define FOUND(name, version, symbol)                                                                                   \
  CHECK(look_up(#name, version, CU_GET_PROC_ADDRESS_SUCCESS) == (uintptr_t)dlsym(RTLD_DEFAULT, #symbol));
#define FOUND_AT_11(name, symbol, need, parameters) FOUND(name, 11000, symbol)
  LUACUDA_FUNCTIONS(FOUND_AT_11)
  FOUND(cuCtxCreate, 11040, cuCtxCreate_v3)
  FOUND(cuCtxCreate, 13000, cuCtxCreate_v4)
  FOUND(cuCtxSynchronize, 13000, cuCtxSynchronize_v2)
  FOUND(cuCtxGetDevice, 13000, cuCtxGetDevice_v2)
  FOUND(cuEventElapsedTime, 13000, cuEventElapsedTime_v2)
  FOUND(cuGetProcAddress, 11030, cuGetProcAddress)
  look_up("cuMemAlloc", 3000, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  look_up("cuStreamGetCtx", 12050, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  const char *unknown[] = {"cuNothing", "cuMemAlloc_v2", "cuserid", "malloc", ""};
  for (size_t i = 0; i < COUNT(unknown); i++) look_up(unknown[i], 13000, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  void *function = NULL;
  OK(cuGetProcAddress("cuInit", &function, 11030, CU_GET_PROC_ADDRESS_LEGACY_STREAM));
  FAILS(NOT_FOUND, "cuNothing", cuGetProcAddress("cuNothing", &function, 11030, 0));
  FAILS(INVALID_VALUE, "above the driver's", cuGetProcAddress("cuInit", &function, 13010, 0));
  OK(cuGetProcAddress("cuInit", &function, 11030, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
  CHECK(function == (void *)cuInit);
  FAILS(INVALID_VALUE, "flags", cuGetProcAddress("cuMemcpy", &function, 11030, 4));
}

CASE(what_the_driver_lacks_it_refuses_by_name) {
  CUresult (*import)(void) = (CUresult(*)(void))look_up("cuImportExternalMemory", 11000, CU_GET_PROC_ADDRESS_SUCCESS);
  FAILS(NOT_SUPPORTED, "cuImportExternalMemory: the CPU driver has no external memory", import());
}
