/* What memory a kernel may touch, and what other threads may do while it runs. */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define STORE_SEVEN "st.global.u32 [%first], 7;"

/* Stores to its first argument before and after it is let go, through the two flags at its second. */
#define STORE_AND_SPIN                                                                                                 \
  "st.global.u32 [%first], 1; red.global.add.u32 [%second], 1;"                                                        \
  "spin: atom.global.add.u32 %value, [%second+4], 0; setp.eq.u32 %again, %value, 0; @%again bra spin;" STORE_SEVEN

typedef struct {
  CUstream stream;
  atomic_uint *flags;
  pthread_t waiter;
  CUresult result;
} Spinner;

static void *wait_for_spinner(void *data) {
  Spinner *spinner = data;
  spinner->result = cuStreamSynchronize(spinner->stream);
  return NULL;
}

static void pause_briefly(void) { nanosleep(&(struct timespec){0, 2000000}, NULL); }

static void start_spinner(Spinner *spinner, CUdeviceptr target) {
  *spinner = (Spinner){.stream = new_stream(CU_STREAM_NON_BLOCKING), .flags = (atomic_uint *)new_pinned(2)};
  spinner->flags[0] = spinner->flags[1] = 0;
  OK(launch_one(new_kernel(STORE_AND_SPIN), spinner->stream, target, (uintptr_t)spinner->flags));
  CHECK(pthread_create(&spinner->waiter, NULL, wait_for_spinner, spinner) == 0);
  while (spinner->flags[0] == 0) pause_briefly();
}

static void *release_spinner(void *data) {
  Spinner *spinner = data;
  pause_briefly();
  spinner->flags[1] = 1;
  CHECK(pthread_join(spinner->waiter, NULL) == 0);
  return NULL;
}

CASE(a_running_kernel_holds_up_no_other_thread) {
  Spinner spinner;
  CUdeviceptr target = new_word(0);
  start_spinner(&spinner, target);
  for (int i = 0; i < 3; i++) PENDING(cuStreamQuery(spinner.stream));
  CUdeviceptr word = new_word(0);
  OK(launch_one(new_kernel(STORE_SEVEN), NULL, word, 0));
  CHECK(read_word(word) == 7);
  release_spinner(&spinner);
  CHECK(spinner.result == CUDA_SUCCESS && read_word(target) == 7);
}

STRICT_CASE(freeing_memory_under_a_running_kernel_does_not_crash_the_host) {
  Spinner spinner;
  CUdeviceptr target = new_memory(4 * MIB);
  start_spinner(&spinner, target);
  OK(cuMemFree_v2(target));
  CHECK(read_word(new_word(3)) == 3);
  release_spinner(&spinner);
  /* The second store faults, unless the interpreter still remembers where the block was. */
  CHECK(spinner.result == CUDA_SUCCESS || spinner.result == CUDA_ERROR_ILLEGAL_ADDRESS);
}

CASE(exporting_memory_under_a_running_kernel_loses_none_of_its_stores) {
  Spinner spinner;
  CUdeviceptr target = new_memory(4 * MIB);
  start_spinner(&spinner, target);
  pthread_t releaser;
  CHECK(pthread_create(&releaser, NULL, release_spinner, &spinner) == 0);
  OK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, target));
  CHECK(pthread_join(releaser, NULL) == 0);
  CHECK(spinner.result == CUDA_SUCCESS && read_word(target) == 7);
}

CASE(a_module_variable_is_device_memory_that_cannot_be_freed) {
  static char text[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .global .u32 answer = 42;\n";
  CUlinkState link = NULL;
  void *image = NULL;
  CUmodule module = NULL;
  CUdeviceptr address = 0;
  OK(cuLinkCreate(0, NULL, NULL, &link));
  OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, text, sizeof text, "answer", 0, NULL, NULL));
  OK(cuLinkComplete(link, &image, &(size_t){0}));
  OK(cuModuleLoadData(&module, image));
  OK(cuModuleGetGlobal_v2(&address, NULL, module, "answer"));
  CHECK(read_word(address) == 42);
  FAILS(INVALID_VALUE, "belongs to a module", cuMemFree_v2(address));
  OK(cuModuleUnload(module));
  FAILS(INVALID_VALUE, "freed", cuMemsetD8_v2(address, 0, 1));
}

/* Ruins the current context. */
static void store_faults(CUdeviceptr address, const char *words) {
  OK(launch_one(new_kernel(STORE_SEVEN), NULL, address, 0));
  FAILS(ILLEGAL_ADDRESS, words, cuStreamSynchronize(NULL));
}

CASE(a_kernel_reaches_another_context_only_as_a_peer) {
  CUcontext owner = current();
  CUdeviceptr word = new_word(0);
  unsigned *pinned = new_pinned(1);
  new_context(1);
  store_faults(word, "belongs to another context");
  new_context(1);
  OK(cuCtxEnablePeerAccess(owner, 0));
  OK(launch_one(new_kernel(STORE_SEVEN), NULL, word, 0));
  OK(launch_one(new_kernel(STORE_SEVEN), NULL, (uintptr_t)pinned, 0));
  CHECK(read_word(word) == 7 && *pinned == 7);
}

CASE(a_kernel_faults_on_pageable_freed_unborn_and_write_combined_memory) {
  unsigned pageable = 0;
  store_faults((uintptr_t)&pageable, "in no allocation");
  new_context(0);
  CUdeviceptr address = new_memory(4);
  OK(cuMemFree_v2(address));
  store_faults(address, "has been freed");
  new_context(0);
  OK(cuMemAllocAsync(&address, 4, new_stream(CU_STREAM_NON_BLOCKING)));
  store_faults(address, "not allocated yet");
  new_context(0);
  void *host = NULL;
  OK(cuMemHostAlloc(&host, 4, CU_MEMHOSTALLOC_WRITECOMBINED));
  store_faults((uintptr_t)host, "write-combined");
  CHECK(pageable == 0);
}
