/* Copies and memsets: what they move, when, and what they refuse. */
#include "harness.h"

CASE(bytes_survive_a_tour_of_every_linear_copy) {
  char bytes[16] = "around we go...";
  char back[16] = "";
  CUdeviceptr at = new_memory(96);
  CUarray first = new_array(8, 0, 0, 4);
  CUarray second = new_array(8, 0, 0, 4);
  unsigned *pinned = new_pinned(8);
  CUstream stream = new_stream(0);
  OK(cuMemcpyHtoD_v2(at, bytes, 16));
  OK(cuMemcpyDtoD_v2(at + 16, at, 16));
  OK(cuMemcpy(at + 32, at + 16, 16));
  OK(cuMemcpyDtoA_v2(first, 4, at + 32, 16));
  OK(cuMemcpyAtoA_v2(second, 8, first, 4, 16));
  OK(cuMemcpyAtoD_v2(at + 48, second, 8, 16));
  OK(cuMemcpyDtoDAsync_v2(at + 64, at + 48, 16, stream));
  OK(cuMemcpyDtoHAsync_v2(pinned, at + 64, 16, stream));
  OK(cuMemcpyHtoAAsync_v2(first, 16, pinned, 16, stream));
  OK(cuMemcpyAtoHAsync_v2(pinned + 4, first, 16, 16, stream));
  OK(cuMemcpyHtoA_v2(second, 1, pinned + 4, 16));
  OK(cuMemcpyAtoH_v2(back, second, 1, 16));
  OK(cuMemcpyHtoDAsync_v2(at + 80, back, 16, stream));
  memset(back, 0, sizeof back);
  OK(cuMemcpyAsync((uintptr_t)back, at + 80, 16, stream));
  CHECK(memcmp(back, bytes, 16) == 0);
}

STRICT_CASE(a_copy_out_of_bounds_or_onto_itself_is_refused_and_moves_nothing) {
  CUdeviceptr at = new_memory(16);
  unsigned *pinned = new_pinned(2);
  char bytes[32] = "";
  FAILS(INVALID_VALUE, "1 bytes past its end", cuMemcpyHtoD_v2(at, bytes, 17));
  FAILS(INVALID_VALUE, "8-byte allocation", cuMemcpyDtoH_v2(pinned, at, 12));
  FAILS(INVALID_VALUE, "too large for a block of host memory", cuMemcpyHtoD_v2(at, bytes, SIZE_MAX));
  FAILS(INVALID_VALUE, "NULL", cuMemcpyDtoH_v2(NULL, at, 4));
  FAILS(INVALID_VALUE, "overlap", cuMemcpyDtoD_v2(at + 4, at, 8));
  OK(cuMemcpyDtoD_v2(at, at, 16));
  OK(cuMemcpyHtoD_v2(0, NULL, 0));
  CHECK(read_word(at) == DIRTY);
}

STRICT_CASE(array_copies_need_one_dimension_and_whole_elements) {
  CUarray quads = new_array(4, 0, 0, 4);
  CUdeviceptr at = new_memory(32);
  char bytes[32] = "";
  FAILS(INVALID_VALUE, "1D arrays", cuMemcpyHtoA_v2(new_array(4, 4, 0, 1), 0, bytes, 4));
  FAILS(INVALID_VALUE, "do not fit", cuMemcpyHtoA_v2(quads, 4, bytes, 16));
  FAILS(INVALID_VALUE, "do not fit", cuMemcpyAtoH_v2(bytes, quads, SIZE_MAX, 2));
  FAILS(INVALID_VALUE, "differ in size", cuMemcpyAtoA_v2(new_array(16, 0, 0, 1), 0, quads, 0, 4));
  FAILS(INVALID_VALUE, "multiples", cuMemcpyAtoD_v2(at, quads, 0, 6));
  FAILS(INVALID_VALUE, "multiples", cuMemcpyAtoD_v2(at, quads, 2, 4));
  OK(cuMemcpyDtoA_v2(quads, 0, at, 16));
  OK(cuArrayDestroy(quads));
  FAILS(ILLEGAL_ADDRESS, "an array which has been destroyed", cuCtxSynchronize());
}

CASE(plain_copies_finish_only_where_the_contract_says) {
  CUdeviceptr word = new_word(1);
  CUdeviceptr other = new_word(2);
  unsigned *pinned = new_pinned(1);
  unsigned pageable = 3;
  OK(cuMemcpyHtoD_v2(word, &pageable, 4));
  pageable = 0;
  CHECK(read_word(word) == 3);
  OK(cuMemsetD32Async(other, 2, 1, NULL)); /* earlier work, behind which a plain call stays queued */
  OK(cuMemcpyDtoD_v2(word, other, 4));
  CHECK(peek_word(word) == 3 && read_word(word) == 2);
  OK(cuMemsetD32Async(other, 2, 1, NULL));
  OK(cuMemsetD32_v2(word, 4, 1));
  CHECK(peek_word(word) == 2);
  OK(cuMemcpyDtoH_v2(pinned, word, 4));
  CHECK(*pinned == 4);
  OK(cuMemsetD32_v2((uintptr_t)pinned, 5, 1));
  CHECK(*pinned == 5);
  OK(cuMemcpyHtoD_v2(word, pinned, 4));
  CHECK(peek_word(word) == 5);
}

CASE(async_copies_touch_pinned_memory_late_and_pageable_memory_at_once) {
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr words = new_memory(8);
  unsigned *pinned = new_pinned(4);
  unsigned pageable = pinned[0] = 1;
  OK(cuMemcpyHtoDAsync_v2(words, pinned, 4, stream));
  OK(cuMemcpyHtoDAsync_v2(words + 4, &pageable, 4, stream));
  OK(cuMemcpyDtoHAsync_v2(pinned + 1, words, 8, stream));
  pinned[0] = pageable = 2;
  CHECK(pinned[1] == DIRTY && peek_word(words + 4) == DIRTY);
  OK(cuMemcpyAsync((uintptr_t)(pinned + 3), (uintptr_t)pinned, 4, stream)); /* host to host blocks */
  CHECK(pinned[1] == 2 && pinned[2] == 1 && pinned[3] == 2);
}

static CUDA_MEMCPY2D within(CUdeviceptr at, size_t pitch) {
  return (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = at,
                         .srcPitch = pitch,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = at,
                         .dstPitch = pitch,
                         .dstXInBytes = 8,
                         .WidthInBytes = 8,
                         .Height = 4};
}

/* The descriptor `copy` must be refused once `field` has this value. */
#define REFUSED_WITH(function, field, value, words)                                                                    \
  do {                                                                                                                 \
    __typeof__(copy) changed = copy;                                                                                   \
    changed.field = (value);                                                                                           \
    FAILS(INVALID_VALUE, words, function(&changed));                                                                   \
  } while (0)

STRICT_CASE(a_2d_copy_checks_its_pitches_and_bounds) {
  CUDA_MEMCPY2D copy = within(new_memory(2048), 512);
  OK(cuMemcpy2D_v2(&copy));
  REFUSED_WITH(cuMemcpy2D_v2, dstXInBytes, 505, "dstPitch 512 is less");
  REFUSED_WITH(cuMemcpy2D_v2, srcXInBytes, SIZE_MAX, "srcPitch 512 is less");
  REFUSED_WITH(cuMemcpy2D_v2, srcPitch, (size_t)1 << 31, "maximum pitch");
  REFUSED_WITH(cuMemcpy2D_v2, srcY, 1, "past its end");
  REFUSED_WITH(cuMemcpy2D_v2, dstY, SIZE_MAX / 256, "overflow");
  REFUSED_WITH(cuMemcpy2D_v2, dstXInBytes, 7, "overlap");
  REFUSED_WITH(cuMemcpy2D_v2, srcMemoryType, 0, "memory type");
  FAILS(INVALID_VALUE, "NULL", cuMemcpy2D_v2(NULL));
  copy = within(copy.srcDevice, 20);
  FAILS(INVALID_VALUE, "cuMemcpy2DUnaligned", cuMemcpy2D_v2(&copy));
  FAILS(INVALID_VALUE, "cuMemcpy2DUnaligned", cuMemcpy2DAsync_v2(&copy, NULL));
  OK(cuMemcpy2DUnaligned_v2(&copy));
}

CASE(a_3d_copy_checks_its_heights_and_reserved_fields) {
  CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                        .srcDevice = new_memory(128),
                        .srcPitch = 8,
                        .srcHeight = 4,
                        .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                        .dstArray = new_array(4, 4, 4, 2),
                        .WidthInBytes = 8,
                        .Height = 4,
                        .Depth = 4};
  OK(cuMemcpy3D_v2(&copy));
  REFUSED_WITH(cuMemcpy3D_v2, srcHeight, 3, "srcHeight 3 is less");
  REFUSED_WITH(cuMemcpy3D_v2, srcHeight, 0, "srcHeight 0 is less");
  REFUSED_WITH(cuMemcpy3D_v2, srcLOD, 1, "LOD");
  REFUSED_WITH(cuMemcpy3D_v2, reserved1, &copy, "reserved");
  REFUSED_WITH(cuMemcpy3D_v2, dstZ, 1, "do not fit");
  REFUSED_WITH(cuMemcpy3D_v2, WidthInBytes, 7, "element size");
  copy.srcHeight = 0;
  copy.Depth = 1;
  OK(cuMemcpy3DAsync_v2(&copy, NULL));
}

enum { SIDE = 8, VOLUME = SIDE * SIDE * SIDE };

/* A cube of bytes in some kind of memory, beside a plain model of it. */
typedef struct {
  CUmemorytype type;
  CUdeviceptr address;
  CUarray array;
  unsigned char model[SIDE][SIDE][SIDE];
} Cube;

static CUDA_MEMCPY3D between(const Cube *dst, const Cube *src) {
  return (CUDA_MEMCPY3D){.srcMemoryType = src->type,
                         .srcHost = (void *)(uintptr_t)src->address,
                         .srcDevice = src->address,
                         .srcArray = src->array,
                         .srcPitch = SIDE,
                         .srcHeight = SIDE,
                         .dstMemoryType = dst->type,
                         .dstHost = (void *)(uintptr_t)dst->address,
                         .dstDevice = dst->address,
                         .dstArray = dst->array,
                         .dstPitch = SIDE,
                         .dstHeight = SIDE,
                         .WidthInBytes = SIDE,
                         .Height = SIDE,
                         .Depth = SIDE};
}

static void choose_span(size_t *length, size_t *dst, size_t *src) {
  *length = next_random() % SIDE + 1;
  *dst = next_random() % (SIDE - *length + 1);
  *src = next_random() % (SIDE - *length + 1);
}

static void copy_random_box(Cube *dst, const Cube *src, CUstream stream) {
  CUDA_MEMCPY3D box = between(dst, src);
  choose_span(&box.WidthInBytes, &box.dstXInBytes, &box.srcXInBytes);
  choose_span(&box.Height, &box.dstY, &box.srcY);
  choose_span(&box.Depth, &box.dstZ, &box.srcZ);
  OK(next_random() % 2 ? cuMemcpy3D_v2(&box) : cuMemcpy3DAsync_v2(&box, stream));
  for (size_t z = 0; z < box.Depth; z++)
    for (size_t y = 0; y < box.Height; y++)
      memcpy(&dst->model[box.dstZ + z][box.dstY + y][box.dstXInBytes],
             &src->model[box.srcZ + z][box.srcY + y][box.srcXInBytes], box.WidthInBytes);
}

CASE(random_boxes_between_every_kind_of_memory_agree_with_a_model) {
  static unsigned char pageable[VOLUME];
  static unsigned char scratch[VOLUME];
  CUdeviceptr managed = 0;
  OK(cuMemAllocManaged(&managed, VOLUME, CU_MEM_ATTACH_GLOBAL));
  Cube outside = {.type = CU_MEMORYTYPE_HOST, .address = (uintptr_t)scratch};
  Cube cubes[] = {{.type = CU_MEMORYTYPE_HOST, .address = (uintptr_t)pageable},
                  {.type = CU_MEMORYTYPE_HOST, .address = (uintptr_t)new_pinned(VOLUME / 4)},
                  {.type = CU_MEMORYTYPE_UNIFIED, .address = managed},
                  {.type = CU_MEMORYTYPE_DEVICE, .address = new_memory(VOLUME)},
                  {.type = CU_MEMORYTYPE_DEVICE, .address = new_memory(VOLUME)},
                  {.type = CU_MEMORYTYPE_ARRAY, .array = new_array(SIDE, SIDE, SIDE, 1)}};
  CUstream stream = new_stream(0);
  for (size_t round = 0; round < 1000; round++) {
    Cube *cube = &cubes[round % COUNT(cubes)];
    CUDA_MEMCPY3D download = between(&outside, cube);
    OK(cuMemcpy3D_v2(&download));
    CHECK(round < COUNT(cubes) || memcmp(scratch, cube->model, VOLUME) == 0);
    for (size_t i = 0; i < VOLUME; i++) scratch[i] = (unsigned char)next_random();
    memcpy(cube->model, scratch, VOLUME);
    CUDA_MEMCPY3D upload = between(cube, &outside);
    OK(cuMemcpy3D_v2(&upload));
    for (int i = 0; i < 4 && round >= COUNT(cubes); i++) {
      size_t dst = next_random() % COUNT(cubes);
      copy_random_box(&cubes[dst], &cubes[(dst + 1 + next_random() % (COUNT(cubes) - 1)) % COUNT(cubes)], stream);
    }
  }
}

CASE(a_plain_peer_copy_is_in_order_with_both_contexts) {
  CUcontext first = current();
  CUdeviceptr source = new_word(0);
  OK(cuMemsetD32_v2(source, 1, 1));
  CUcontext second = new_context(1);
  CUdeviceptr target = new_word(0);
  new_context(0);
  OK(cuMemcpyPeer(target, second, source, first, 4));
  FAILS(INVALID_VALUE, "another context", cuMemcpyPeer(target, first, source, first, 4));
  FAILS(INVALID_CONTEXT, "not a valid context handle", cuMemcpyPeer(target, NULL, source, first, 4));
  OK(cuCtxSetCurrent(first));
  OK(cuMemsetD32_v2(source, 2, 1));
  OK(cuCtxSynchronize());
  OK(cuCtxSetCurrent(second));
  CHECK(read_word(target) == 1);
}

CASE(an_async_peer_copy_is_in_order_with_its_own_stream_alone) {
  CUcontext first = current();
  CUdeviceptr source = new_word(1);
  OK(cuMemsetD32Async(source, 2, 1, NULL));
  CUcontext second = new_context(1);
  CUdeviceptr target = new_word(0);
  CUarray array = new_array(4, 0, 0, 1);
  unsigned result = 0;
  OK(cuMemcpyPeerAsync(target, second, source, first, 4, NULL));
  CHECK(read_word(target) == 1);
  CUDA_MEMCPY3D_PEER copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                             .srcDevice = source,
                             .srcContext = first,
                             .srcPitch = 4,
                             .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                             .dstArray = array,
                             .dstContext = second,
                             .WidthInBytes = 4,
                             .Height = 1,
                             .Depth = 1};
  OK(cuMemcpy3DPeerAsync(&copy, NULL));
  OK(cuMemcpyAtoH_v2(&result, array, 0, 4));
  CHECK(result == 1);
  OK(cuMemcpy3DPeer(&copy));
  OK(cuMemcpyAtoH_v2(&result, array, 0, 4));
  CHECK(result == 2);
}

CASE(memsets_count_elements_and_leave_the_padding) {
  CUdeviceptr at = new_memory(96);
  OK(cuMemsetD8_v2(at + 1, 'a', 3));
  OK(cuMemsetD16_v2(at + 4, 'b' << 8 | 'B', 2));
  OK(cuMemsetD32_v2(at + 8, 0x63636363, 1));
  OK(cuMemsetD8Async(at + 12, 'd', 1, NULL));
  OK(cuMemsetD16Async(at + 14, 0x6565, 1, NULL));
  OK(cuMemsetD2D8_v2(at + 16, 3, 'f', 2, 2));
  OK(cuMemsetD2D16_v2(at + 22, 4, 0x6767, 1, 2));
  OK(cuMemsetD2D32_v2(at + 28, 8, 0x68686868, 1, 2));
  OK(cuMemsetD2D8Async(at + 40, 0, 'i', 2, 1, NULL));
  OK(cuMemsetD2D16Async(at + 42, 1, 0x6A6A, 1, 1, NULL));
  OK(cuMemsetD2D32Async(at + 44, 4, 0x6B6B6B6B, 1, 2, NULL));
  char bytes[54] = "";
  OK(cuMemcpyDtoH_v2(bytes, at, 53));
  for (char *byte = bytes; (byte = strchr(byte, (char)0xCD));) *byte = '.';
  CHECK(strcmp(bytes, ".aaaBbBbccccd.eeff.ff.gg..gghhhh....hhhhiijjkkkkkkkk.") == 0);
  FAILS(INVALID_VALUE, "multiples of 4", cuMemsetD32_v2(at + 2, 0, 1));
  FAILS(INVALID_VALUE, "multiples of 2", cuMemsetD2D16_v2(at, 5, 0, 1, 2));
  FAILS(INVALID_VALUE, "less than a row", cuMemsetD2D32_v2(at, 4, 0, 2, 2));
  FAILS(INVALID_VALUE, "past its end", cuMemsetD32_v2(at, 0, 25));
  FAILS(INVALID_VALUE, "overflow", cuMemsetD32_v2(at, 0, SIZE_MAX / 4 + 2));
  OK(cuMemsetD8_v2(0, 0, 0));
}
