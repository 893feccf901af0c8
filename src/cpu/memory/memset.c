/* Filling memory with an 8-, 16- or 32-bit value. */
#include "cpu/memory/region.h"
#include "cpu/stream/stream.h"

#include <string.h>

typedef struct {
  CUdeviceptr address;
  size_t pitch;
  uint32_t value;
  size_t element_size;
  size_t width, height; /* elements */
} Request;

typedef struct {
  Operation operation;
  Region region;
  Extent extent;
  uint32_t pattern; /* the value, repeated */
} Fill;

static CUresult verify_fill(const Operation *operation, Execution *execution) {
  return luacuda_region_verify(&((const Fill *)operation)->region, "memset", execution);
}

static CUresult run_fill(const Operation *operation, Execution *execution) {
  const Fill *fill = (const Fill *)operation;
  TRY(luacuda_region_check(&fill->region, NULL, fill->extent, "memset", execution));
  uint32_t block[1024];
  size_t width = fill->extent.width;
  for (size_t i = 0; i < sizeof block / sizeof *block && i * sizeof *block < width; i++) block[i] = fill->pattern;
  for (size_t y = 0; y < fill->extent.height; y++) {
    unsigned char *row = luacuda_region_row(&fill->region, fill->extent, y);
    for (size_t x = 0; x < width; x += sizeof block)
      memcpy(row + x, block, width - x < sizeof block ? width - x : sizeof block);
  }
  return CUDA_SUCCESS;
}

static void clear_fill(Operation *operation) { luacuda_region_release(&((Fill *)operation)->region); }

static const OperationKind fill_kind = {.run = run_fill, .prepare = verify_fill, .clear = clear_fill};

static CUresult locate(const Context *context, const Request *request, Extent *extent, Region *region) {
  size_t size = request->element_size;
  size_t pitch = request->height > 1 ? request->pitch : 0;
  if (request->width > SIZE_MAX / size)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%zu elements overflow 64 bits", request->width);
  *extent = (Extent){request->width * size, request->height, 1};
  if ((request->address | pitch) % size != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the address 0x%llx and any pitch must be multiples of %zu", request->address,
                size);
  if (request->height > 1 && pitch < extent->width)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the pitch %zu is less than a row of %zu bytes", pitch, extent->width);
  Location location = {.type = CU_MEMORYTYPE_DEVICE, .address = request->address, .context = context, .pitch = pitch};
  return luacuda_region_locate(&location, *extent, region);
}

static uint32_t repeat(uint32_t value, size_t size) {
  for (; size < sizeof value; size *= 2) value |= value << (size * 8);
  return value;
}

static CUresult submit_fill(Request request, bool async, CUstream handle) {
  ENTER_CONTEXT(context);
  Stream *stream = NULL;
  TRY(luacuda_stream_for_work(context, handle, &stream));
  if (request.width == 0 || request.height == 0) return CUDA_SUCCESS;
  Extent extent;
  Region region;
  TRY(locate(context, &request, &extent, &region));
  Fill *fill = luacuda_operation_new(&fill_kind, sizeof *fill);
  if (!fill) return FAIL_HOST_MEMORY();
  *fill = (Fill){fill->operation, region, extent, repeat(request.value, request.element_size)};
  luacuda_region_retain(&region);
  bool waits = !async && region_is_synchronous(&region);
  TRY(luacuda_stream_add(stream, &fill->operation));
  if (waits) return luacuda_queue_finish(stream_end(stream));
  return async ? luacuda_queue_throttle(stream) : luacuda_queue_start(stream);
}

CUresult CUDAAPI cuMemsetD8_v2(CUdeviceptr dst, unsigned char value, size_t count) {
  return submit_fill((Request){dst, 0, value, sizeof value, count, 1}, false, NULL);
}

CUresult CUDAAPI cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t count, CUstream stream) {
  return submit_fill((Request){dst, 0, value, sizeof value, count, 1}, true, stream);
}

CUresult CUDAAPI cuMemsetD16_v2(CUdeviceptr dst, unsigned short value, size_t count) {
  return submit_fill((Request){dst, 0, value, sizeof value, count, 1}, false, NULL);
}

CUresult CUDAAPI cuMemsetD16Async(CUdeviceptr dst, unsigned short value, size_t count, CUstream stream) {
  return submit_fill((Request){dst, 0, value, sizeof value, count, 1}, true, stream);
}

CUresult CUDAAPI cuMemsetD32_v2(CUdeviceptr dst, unsigned value, size_t count) {
  return submit_fill((Request){dst, 0, value, sizeof value, count, 1}, false, NULL);
}

CUresult CUDAAPI cuMemsetD32Async(CUdeviceptr dst, unsigned value, size_t count, CUstream stream) {
  return submit_fill((Request){dst, 0, value, sizeof value, count, 1}, true, stream);
}

CUresult CUDAAPI cuMemsetD2D8_v2(CUdeviceptr dst, size_t pitch, unsigned char value, size_t width, size_t height) {
  return submit_fill((Request){dst, pitch, value, sizeof value, width, height}, false, NULL);
}

CUresult CUDAAPI cuMemsetD2D8Async(CUdeviceptr dst, size_t pitch, unsigned char value, size_t width, size_t height,
                                   CUstream stream) {
  return submit_fill((Request){dst, pitch, value, sizeof value, width, height}, true, stream);
}

CUresult CUDAAPI cuMemsetD2D16_v2(CUdeviceptr dst, size_t pitch, unsigned short value, size_t width, size_t height) {
  return submit_fill((Request){dst, pitch, value, sizeof value, width, height}, false, NULL);
}

CUresult CUDAAPI cuMemsetD2D16Async(CUdeviceptr dst, size_t pitch, unsigned short value, size_t width, size_t height,
                                    CUstream stream) {
  return submit_fill((Request){dst, pitch, value, sizeof value, width, height}, true, stream);
}

CUresult CUDAAPI cuMemsetD2D32_v2(CUdeviceptr dst, size_t pitch, unsigned value, size_t width, size_t height) {
  return submit_fill((Request){dst, pitch, value, sizeof value, width, height}, false, NULL);
}

CUresult CUDAAPI cuMemsetD2D32Async(CUdeviceptr dst, size_t pitch, unsigned value, size_t width, size_t height,
                                    CUstream stream) {
  return submit_fill((Request){dst, pitch, value, sizeof value, width, height}, true, stream);
}
