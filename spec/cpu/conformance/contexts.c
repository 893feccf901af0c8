/* Context stacks, lifetimes, limits, faults and peers. */
#include "harness.h"

CASE(the_stack_is_pushed_popped_and_replaced) {
  CUcontext first = current();
  CUcontext second = new_context(1);
  CUcontext popped = NULL;
  CUdevice device = -1;
  OK(cuCtxGetDevice(&device));
  CHECK(current() == second && device == 1);
  OK(cuCtxPushCurrent_v2(second));
  OK(cuCtxSetCurrent(first));
  OK(cuCtxPopCurrent_v2(&popped));
  CHECK(popped == first && current() == second);
  OK(cuCtxSetCurrent(NULL));
  OK(cuCtxPopCurrent_v2(NULL));
  CHECK(current() == NULL);
  OK(cuCtxSetCurrent(NULL));
  FAILS(INVALID_CONTEXT, "no context is current", cuCtxPopCurrent_v2(&popped));
  FAILS(INVALID_CONTEXT, "no context is current", cuMemAlloc_v2(&(CUdeviceptr){0}, 4));
  FAILS(INVALID_CONTEXT, "not a valid context handle", cuCtxPushCurrent_v2((CUcontext)&popped));
  OK(cuCtxGetDevice_v2(&device, first));
  OK(cuCtxSynchronize_v2(second));
  CHECK(device == 0 && current() == NULL);
}

CASE(flags_are_checked_and_kept) {
  CUcontext context = NULL;
  unsigned number = 0;
  FAILS(INVALID_VALUE, "unknown", cuCtxCreate_v2(&context, 256, 0));
  FAILS(INVALID_VALUE, "several", cuCtxCreate_v2(&context, CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD, 0));
  FAILS(INVALID_DEVICE, "no device", cuCtxCreate_v2(&context, 0, 2));
  FAILS(UNSUPPORTED_EXEC_AFFINITY, "affinity", cuCtxCreate_v3(&context, (void *)&number, 1, 0, 0));
  OK(cuCtxCreate_v4(&context, NULL, CU_CTX_SCHED_BLOCKING_SYNC | CU_CTX_MAP_HOST, 0));
  OK(cuCtxGetFlags(&number));
  CHECK(number == 12);
  OK(cuCtxGetApiVersion(context, &number));
  CHECK(number == 3020);
}

static void *destroy_elsewhere(void *context) {
  CHECK(current() == NULL);
  OK(cuCtxDestroy_v2(context));
  return NULL;
}

CASE(a_context_destroyed_on_another_thread_stays_current_and_says_so) {
  CUcontext context = current();
  on_other_thread(destroy_elsewhere, context);
  CHECK(current() == context);
  FAILS(CONTEXT_IS_DESTROYED, "destroyed", cuMemAlloc_v2(&(CUdeviceptr){0}, 4));
  FAILS(CONTEXT_IS_DESTROYED, "destroyed", cuCtxDestroy_v2(context));
  OK(cuCtxPopCurrent_v2(NULL));
  CHECK(new_context(0) != context);
  FAILS(CONTEXT_IS_DESTROYED, "destroyed", cuCtxPushCurrent_v2(context));
}

CASE(destroying_pops_only_a_context_on_top) {
  CUcontext first = current();
  CUcontext second = new_context(0);
  OK(cuCtxDestroy_v2(first));
  CHECK(current() == second);
  OK(cuCtxDestroy_v2(second));
  CHECK(current() == first);
}

CASE(a_context_takes_along_all_but_pooled_memory) {
  size_t before = free_memory();
  CUcontext doomed = new_context(0);
  CUdeviceptr memory = new_memory(MIB);
  CUdeviceptr pooled = 0;
  unsigned *pinned = new_pinned(1);
  CUstream stream = new_stream(0);
  CUevent event = new_event(0);
  CUarray array = new_array(64, 64, 0, 1);
  OK(cuMemAllocAsync(&pooled, 512, stream));
  OK(cuMemsetD32Async(pooled, 5, 1, stream));
  OK(cuEventRecord(event, stream));
  OK(cuCtxDestroy_v2(doomed));
  CHECK(free_memory() == before - 512 && read_word(pooled) == 5);
  FAILS(INVALID_VALUE, "has been freed", cuMemFree_v2(memory));
  FAILS(INVALID_VALUE, "has been freed", cuMemFreeHost(pinned));
  FAILS(INVALID_HANDLE, "the stream has been destroyed", cuStreamQuery(stream));
  FAILS(INVALID_HANDLE, "the event has been destroyed", cuEventQuery(event));
  FAILS(INVALID_HANDLE, "the array has been destroyed", cuArrayDestroy(array));
  OK(cuMemFree_v2(pooled));
}

CASE(a_ruined_context_takes_along_its_pooled_memory_too) {
  CUdeviceptr others = 0;
  OK(cuMemAllocAsync(&others, 4, NULL));
  size_t before = free_memory();
  CUcontext ruined = new_context(0);
  OK(cuMemAllocAsync(&(CUdeviceptr){0}, MIB, NULL));
  queue_fault(NULL);
  OK(cuCtxDestroy_v2(ruined));
  CHECK(free_memory() == before && read_word(others) == DIRTY);
}

STRICT_CASE(handles_of_the_wrong_kind_or_context_are_refused) {
  CUevent event = new_event(0);
  CUstream stream = new_stream(0);
  CUarray array = new_array(4, 0, 0, 1);
  CUdeviceptr word = new_word(1);
  FAILS(INVALID_HANDLE, "not a valid stream handle", cuStreamSynchronize((CUstream)event));
  FAILS(INVALID_HANDLE, "not a valid event handle", cuEventQuery(NULL));
  FAILS(INVALID_HANDLE, "not a valid event handle", cuEventQuery((CUevent)&event));
  new_context(0);
  FAILS(INVALID_HANDLE, "another context", cuMemsetD8Async(new_memory(4), 0, 4, stream));
  FAILS(INVALID_HANDLE, "another context", cuArrayDestroy(array));
  FAILS(INVALID_HANDLE, "another context", cuEventRecord(event, NULL));
  FAILS(INVALID_CONTEXT, "another context", cuMemFree_v2(word));
  FAILS(INVALID_VALUE, "another context", cuMemsetD8_v2(word, 0, 4));
  OK(cuStreamSynchronize(stream));
}

CASE(attachments_are_counted_and_the_last_detach_destroys) {
  CUcontext other = current();
  CUcontext context = new_context(0);
  CUcontext attached = NULL;
  FAILS(INVALID_VALUE, "flags", cuCtxAttach(&attached, 1));
  OK(cuCtxAttach(&attached, 0));
  FAILS(INVALID_CONTEXT, "current", cuCtxDetach(other));
  OK(cuCtxDetach(attached));
  CHECK(attached == context && current() == context);
  OK(cuCtxDetach(attached));
  CHECK(current() == other);
  FAILS(CONTEXT_IS_DESTROYED, "destroyed", cuCtxPushCurrent_v2(context));
}

CASE(a_primary_context_is_counted_and_the_last_release_resets_it) {
  CUcontext before = current();
  CUcontext primary = NULL;
  CUcontext again = NULL;
  FAILS(INVALID_CONTEXT, "not retained", cuDevicePrimaryCtxRelease_v2(1));
  OK(cuDevicePrimaryCtxRetain(&primary, 1));
  OK(cuDevicePrimaryCtxRetain(&again, 1));
  CHECK(primary == again && current() == before);
  OK(cuCtxPushCurrent_v2(primary));
  FAILS(INVALID_CONTEXT, "cannot be destroyed; use cuDevicePrimaryCtxRelease", cuCtxDestroy_v2(primary));
  CUdeviceptr word = new_word(3);
  OK(cuDevicePrimaryCtxRelease(1));
  CHECK(read_word(word) == 3);
  OK(cuMemsetD32_v2(word, 4, 1));
  OK(cuDevicePrimaryCtxRelease_v2(1));
  CHECK(current() == primary);
  FAILS(CONTEXT_IS_DESTROYED, "released", cuMemFree_v2(word));
  OK(cuDevicePrimaryCtxRetain(&again, 1));
  CHECK(again == primary);
  FAILS(INVALID_VALUE, "freed", cuMemFree_v2(word));
}

CASE(resetting_a_primary_context_wipes_it_and_keeps_its_count) {
  CUcontext primary = NULL;
  unsigned flags = 0;
  int active = 1;
  OK(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD));
  OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  CHECK(flags == CU_CTX_SCHED_YIELD && !active);
  OK(cuDevicePrimaryCtxRetain(&primary, 0));
  FAILS(PRIMARY_CONTEXT_ACTIVE, "in use", cuDevicePrimaryCtxSetFlags(0, 0));
  OK(cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_SPIN));
  OK(cuCtxPushCurrent_v2(primary));
  CUdeviceptr word = new_word(3);
  queue_fault(NULL);
  OK(cuDevicePrimaryCtxReset(0));
  OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  CHECK(flags == CU_CTX_SCHED_SPIN && !active);
  FAILS(CONTEXT_IS_DESTROYED, "retain it again", cuMemFree_v2(word));
  OK(cuDevicePrimaryCtxRetain(&primary, 0));
  OK(cuDevicePrimaryCtxRelease_v2(0));
  FAILS(INVALID_VALUE, "freed", cuMemFree_v2(word));
  CHECK(read_word(new_word(4)) == 4);
}

CASE(limits_are_rounded_kept_and_bounded) {
  size_t value = 0;
  OK(cuMemsetD8_v2(new_memory(1), 0, 1));
  OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4001));
  OK(cuStreamQuery(NULL));
  OK(cuCtxGetLimit(&value, CU_LIMIT_STACK_SIZE));
  CHECK(value == 4016);
  OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 32 * MIB));
  OK(cuCtxGetLimit(&value, CU_LIMIT_MALLOC_HEAP_SIZE));
  CHECK(value == 32 * MIB);
  FAILS(INVALID_VALUE, "maximum", cuCtxSetLimit(CU_LIMIT_STACK_SIZE, SIZE_MAX));
  FAILS(INVALID_VALUE, "maximum", cuCtxSetLimit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 129));
  FAILS(UNSUPPORTED_LIMIT, "limit", cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 1));
  FAILS(UNSUPPORTED_LIMIT, "limit", cuCtxGetLimit(&value, 99));
}

CASE(a_fault_sticks_to_its_context_and_no_other) {
  CUcontext sound = current();
  CUdeviceptr word = new_word(9);
  CUcontext ruined = new_context(0);
  CUstream stream = new_stream(0);
  unsigned *pinned = new_pinned(1);
  queue_fault(stream);
  OK(cuMemsetD32Async((uintptr_t)pinned, 1, 1, stream));
  FAILS(ILLEGAL_ADDRESS, "a queued memset reached the 4-byte allocation", cuCtxSynchronize());
  CHECK(*pinned == DIRTY);
  FAILS(INVALID_VALUE, "flags", cuInit(1));
  FAILS(ILLEGAL_ADDRESS, "which has been freed", cuMemAlloc_v2(&(CUdeviceptr){0}, 4));
  FAILS(ILLEGAL_ADDRESS, "which has been freed", cuStreamQuery(stream));
  OK(cuCtxPushCurrent_v2(sound));
  CHECK(read_word(word) == 9);
  OK(cuCtxDestroy_v2(ruined));
  new_context(0);
  CHECK(read_word(new_word(2)) == 2);
}

STRICT_CASE(peer_access_goes_one_way_between_devices) {
  CUcontext owner = current();
  CUdeviceptr word = new_word(6);
  CUcontext sibling = new_context(0);
  FAILS(INVALID_CONTEXT, "its own peer", cuCtxEnablePeerAccess(sibling, 0));
  FAILS(PEER_ACCESS_UNSUPPORTED, "device 0", cuCtxEnablePeerAccess(owner, 0));
  int can[2] = {0};
  OK(cuDeviceCanAccessPeer(&can[0], 0, 0));
  OK(cuDeviceCanAccessPeer(&can[1], 1, 0));
  CHECK(!can[0] && can[1]);
  new_context(1);
  CUdeviceptr own = new_word(0);
  FAILS(INVALID_VALUE, "another context", cuMemcpyDtoD_v2(own, word, 4));
  FAILS(INVALID_VALUE, "flags", cuCtxEnablePeerAccess(owner, 1));
  OK(cuCtxEnablePeerAccess(sibling, 0));
  OK(cuCtxDestroy_v2(sibling));
  OK(cuCtxEnablePeerAccess(owner, 0));
  FAILS(PEER_ACCESS_ALREADY_ENABLED, "already", cuCtxEnablePeerAccess(owner, 0));
  CHECK(read_word(word) == 6);
  OK(cuCtxDisablePeerAccess(owner));
  FAILS(PEER_ACCESS_NOT_ENABLED, "not a peer", cuCtxDisablePeerAccess(owner));
  FAILS(INVALID_VALUE, "another context", cuMemsetD8_v2(word, 0, 1));
  OK(cuCtxEnablePeerAccess(owner, 0));
  OK(cuCtxPushCurrent_v2(owner));
  FAILS(INVALID_VALUE, "another context", cuMemsetD8_v2(own, 0, 1));
}
