/* What programs rely on from a GPU although CUDA does not promise it. The STRICT_CASE beside each is the harsh reading.
 */
#include "harness.h"

#define COPY_WORD "ld.global.u32 %value, [%first]; st.global.u32 [%second], %value;"

/* Queues a kernel that copies the word at `source` to the result, in a stream that nothing else waits for. */
static unsigned *queue_read(CUdeviceptr source) {
  unsigned *result = new_pinned(1);
  OK(launch_one(new_kernel(COPY_WORD), new_stream(CU_STREAM_NON_BLOCKING), source, (uintptr_t)result));
  return result;
}

CASE(a_free_waits_for_queued_work) {
  CUdeviceptr word = new_word(5);
  unsigned *result = queue_read(word);
  OK(cuMemFree_v2(word));
  CHECK(*result == 5);
  unsigned *pinned = new_pinned(1);
  *pinned = 6;
  result = queue_read((uintptr_t)pinned);
  OK(cuMemFreeHost(pinned));
  CHECK(*result == 6);
  CUarray array = new_array(4, 0, 0, 1);
  OK(cuMemcpyHtoA_v2(array, 0, &(unsigned){7}, 4));
  OK(cuMemcpyAtoHAsync_v2(result, array, 0, 4, new_stream(0)));
  OK(cuArrayDestroy(array));
  CHECK(*result == 7);
}

STRICT_CASE(in_strict_mode_a_free_does_not_wait) {
  CUdeviceptr word = new_word(5);
  queue_read(word);
  OK(cuMemFree_v2(word));
  FAILS(ILLEGAL_ADDRESS, "has been freed", cuCtxSynchronize());
}

CASE(a_free_reports_the_fault_of_the_work_that_it_waited_for) {
  CUdeviceptr word = new_word(5);
  queue_read(word + 4);
  FAILS(ILLEGAL_ADDRESS, "past the end", cuMemFree_v2(word));
}

CASE(freeing_pinned_memory_waits_for_the_current_context_too) {
  unsigned *pinned = new_pinned(1);
  *pinned = 6;
  new_context(1);
  unsigned *result = queue_read((uintptr_t)pinned);
  OK(cuMemFreeHost(pinned));
  CHECK(*result == 6);
}

static void release_with_no_context(CUresult expected) {
  CUdeviceptr word = new_word(1);
  unsigned *pinned = new_pinned(1);
  CUarray array = new_array(4, 0, 0, 1);
  CUmodule module = NULL;
  OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n.global .u32 variable;\n"));
  OK(cuCtxPopCurrent_v2(NULL));
  CHECK(cuMemFree_v2(word) == expected && cuMemFreeHost(pinned) == expected);
  CHECK(cuArrayDestroy(array) == expected && cuModuleUnload(module) == expected);
}

CASE(releasing_needs_no_current_context) {
  CUcontext context = current();
  size_t before = free_memory();
  release_with_no_context(CUDA_SUCCESS);
  OK(cuCtxPushCurrent_v2(context));
  CHECK(free_memory() == before);
}

STRICT_CASE(in_strict_mode_releasing_needs_the_context) { release_with_no_context(CUDA_ERROR_INVALID_CONTEXT); }

CASE(a_copy_reaches_another_context_after_its_default_stream) {
  CUdeviceptr word = new_word(1);
  OK(cuMemsetD32Async(word, 2, 1, NULL));
  new_context(1);
  CHECK(read_word(word) == 2);
}

STRICT_CASE(in_strict_mode_a_copy_stays_in_its_context) {
  CUdeviceptr word = new_word(1);
  new_context(1);
  FAILS(INVALID_VALUE, "another context", cuMemcpyDtoH_v2(&(unsigned){0}, word, 4));
}

CASE(a_plain_copy_or_memset_starts_at_once_in_an_idle_context) {
  CUdeviceptr word = new_word(1);
  CUdeviceptr other = new_word(4);
  OK(cuMemsetD32_v2(word, 2, 1));
  CHECK(peek_word(word) == 2);
  OK(cuMemcpyHtoD_v2(word, &(unsigned){3}, 4));
  CHECK(peek_word(word) == 3);
  OK(cuMemcpyDtoD_v2(word, other, 4));
  CHECK(peek_word(word) == 4);
  Pipe gate = new_pipe();
  hold_stream(NULL, &gate);
  OK(cuMemsetD32_v2(word, 5, 1));
  CHECK(peek_word(word) == 4);
  send_signal(&gate);
  CHECK(read_word(word) == 5);
}

STRICT_CASE(in_strict_mode_a_small_upload_has_not_finished_when_it_returns) {
  CUdeviceptr word = new_word(1);
  OK(cuMemcpyHtoD_v2(word, &(unsigned){3}, 4));
  CHECK(peek_word(word) == 1);
  FAILS(LAUNCH_FAILED, "race between streams", cuCtxSynchronize());
}

CASE(rows_of_a_multiple_of_512_bytes_get_no_padding) {
  size_t pitch = 0;
  OK(cuMemAllocPitch_v2(&(CUdeviceptr){0}, &pitch, 1024, 2, 4));
  CHECK(pitch == 1024);
  OK(cuMemAllocPitch_v2(&(CUdeviceptr){0}, &pitch, 1025, 2, 4));
  CHECK(pitch == 1536);
}

CASE(a_copy_within_a_device_may_overlap_and_have_any_pitch) {
  char text[] = "abcdefghijkl";
  CUdeviceptr address = new_memory(12);
  OK(cuMemcpyHtoD_v2(address, text, 12));
  CUDA_MEMCPY2D down = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                        .srcDevice = address,
                        .srcPitch = 3,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = address,
                        .dstPitch = 3,
                        .dstY = 1,
                        .WidthInBytes = 2,
                        .Height = 3};
  OK(cuMemcpy2D_v2(&down));
  OK(cuMemcpyDtoD_v2(address + 1, address, 11));
  OK(cuMemcpyDtoH_v2(text, address, 12));
  CHECK(strcmp(text, "aabcabfdeigh") == 0);
}

CASE(all_pinned_memory_has_a_device_address) {
  void *host = NULL;
  CUdeviceptr address = 0;
  OK(cuMemHostAlloc(&host, 4, 0));
  OK(cuMemHostGetDevicePointer_v2(&address, host, 0));
  CHECK(address == (uintptr_t)host);
}
