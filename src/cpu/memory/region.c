/* Checks each side of a copy or a memset against the bounds of its memory, and iterates over the rows of the result. */
#include "cpu/memory/region.h"

#include <stdio.h>

static bool fits(size_t start, size_t length, size_t size) { return start <= size && length <= size - start; }

static CUresult locate_in_array(const Location *location, Extent extent, Region *region) {
  CHECK_HANDLE(Array, array, &luacuda_array_kind, location->array, location->context);
  if (!fits(location->x, extent.width, array->row_size) || !fits(location->y, extent.height, array->rows) ||
      !fits(location->z, extent.depth, array->slices))
    return FAIL(CUDA_ERROR_INVALID_VALUE,
                "%zu bytes x %zu x %zu at (%zu, %zu, %zu) do not fit an array of %zu bytes x %zu x %zu", extent.width,
                extent.height, extent.depth, location->x, location->y, location->z, array->row_size, array->rows,
                array->slices);
  size_t slice_pitch = array->row_size * array->rows;
  *region = (Region){NULL, array, location->z * slice_pitch + location->y * array->row_size + location->x,
                     array->row_size, slice_pitch};
  return CUDA_SUCCESS;
}

/* x + y * pitch + z * slice_pitch, or false on overflow. */
static bool offset_of(const Region *region, size_t x, size_t y, size_t z, size_t *offset) {
  size_t rows = 0;
  size_t slices = 0;
  return !__builtin_mul_overflow(y, region->pitch, &rows) && !__builtin_mul_overflow(z, region->slice_pitch, &slices) &&
         !__builtin_add_overflow(rows, slices, offset) && !__builtin_add_overflow(*offset, x, offset);
}

static CUresult locate_linear(const Location *location, Extent extent, Region *region) {
  *region = (Region){.pitch = location->pitch};
  size_t start = 0;
  size_t length = 0;
  size_t reach = 0;
  if (__builtin_mul_overflow(location->pitch, location->height, &region->slice_pitch) ||
      !offset_of(region, location->x, location->y, location->z, &start) ||
      !offset_of(region, extent.width, extent.height - 1, extent.depth - 1, &length) ||
      __builtin_add_overflow(start, length, &reach))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the offsets and sizes overflow 64 bits");
  bool on_host = location->address < DEVICE_ADDRESS_FIRST;
  if (location->type == CU_MEMORYTYPE_HOST && !on_host)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%llx is a device address, where a host pointer is needed",
                location->address);
  if (location->type != CU_MEMORYTYPE_DEVICE && on_host && !luacuda_allocation_find(location->address)) {
    if (location->address == 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the host pointer is NULL");
    if (reach > DEVICE_ADDRESS_FIRST - location->address)
      return FAIL(CUDA_ERROR_INVALID_VALUE, "%zu bytes is too large for a block of host memory", reach);
    region->offset = location->address + start;
    return CUDA_SUCCESS;
  }
  const Context *reacher = location->type == CU_MEMORYTYPE_HOST ? NULL : location->context;
  TRY(luacuda_allocation_check(reacher, location->address, reach, &region->allocation));
  region->offset = location->address - region->allocation->range.address + start;
  return CUDA_SUCCESS;
}

CUresult luacuda_region_locate(const Location *location, Extent extent, Region *region) {
  if (location->type < CU_MEMORYTYPE_HOST || location->type > CU_MEMORYTYPE_UNIFIED)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid memory type", (int)location->type);
  return location->type == CU_MEMORYTYPE_ARRAY ? locate_in_array(location, extent, region)
                                               : locate_linear(location, extent, region);
}

static Object *owner(const Region *region) {
  if (region->allocation) return &region->allocation->object;
  return region->array ? &region->array->object : NULL;
}

void luacuda_region_retain(const Region *region) {
  if (owner(region)) luacuda_object_retain(owner(region));
}

void luacuda_region_release(const Region *region) { luacuda_object_release(owner(region)); }

CUresult luacuda_region_verify(const Region *region, const char *work, Execution *execution) {
  const Allocation *allocation = region->allocation;
  const char *reason = allocation ? luacuda_allocation_why_unusable(allocation) : NULL;
  if (reason)
    snprintf(execution->report, sizeof execution->report,
             "a queued %s reached the %zu-byte allocation at 0x%llx, %s; a wait is missing", work,
             allocation->range.size, allocation->range.address, reason);
  else if (region->array && !region->array->object.handle)
    snprintf(execution->report, sizeof execution->report,
             "a queued %s reached an array which has been destroyed; a wait is missing", work);
  else
    return CUDA_SUCCESS;
  return CUDA_ERROR_ILLEGAL_ADDRESS;
}

unsigned char *luacuda_region_row(const Region *region, Extent extent, size_t row) {
  uintptr_t at = region->offset + row / extent.height * region->slice_pitch + row % extent.height * region->pitch;
  if (region->allocation) return region->allocation->host + at;
  return region->array ? region->array->texels + at : (unsigned char *)at;
}

static PtxSide side_of(const Region *region, Extent extent, size_t row) {
  if (!region || region_pageable(region)) return (PtxSide){0};
  const Allocation *allocation = region->allocation;
  return (PtxSide){allocation ? allocation->shadow : region->array->shadow, luacuda_region_row(region, extent, row),
                   allocation ? allocation->range.address : 0};
}

CUresult luacuda_region_check(const Region *dst, const Region *src, Extent extent, const char *work,
                              Execution *execution) {
  if (!luacuda_device_is_strict()) return CUDA_SUCCESS;
  PtxReport report;
  execution->task->name = work;
  for (size_t row = 0; row < extent.height * extent.depth; row++) {
    if (luacuda_check_transfer(execution->task, side_of(dst, extent, row), side_of(src, extent, row), extent.width,
                               &report))
      continue;
    snprintf(execution->report, sizeof execution->report, "%s", report.text);
    return report.result;
  }
  return CUDA_SUCCESS;
}

static bool ends_before(const Region *first, size_t first_row, const Region *second, size_t second_row, Extent extent) {
  return (uintptr_t)luacuda_region_row(first, extent, first_row) + extent.width <=
         (uintptr_t)luacuda_region_row(second, extent, second_row);
}

/* The rows of both regions are in ascending order, so one merging pass finds any two that overlap. */
bool luacuda_regions_overlap(const Region *first, const Region *second, Extent extent) {
  size_t rows = extent.height * extent.depth;
  if (ends_before(first, rows - 1, second, 0, extent) || ends_before(second, rows - 1, first, 0, extent)) return false;
  for (size_t i = 0, j = 0; i < rows && j < rows;) {
    if (ends_before(first, i, second, j, extent))
      i++;
    else if (ends_before(second, j, first, i, extent))
      j++;
    else
      return true;
  }
  return false;
}
