/* Makes DLPack tensors of buffers. */
#include "binding/dlpack/export.h"

#include "binding/dlpack/abi.h"
#include "binding/embed/foreign_stream.h"
#include "binding/embed/inspect.h"
#include "binding/embed/protect.h"

#include <string.h>

/* One slot, whose address is that of the tensor. */
typedef struct Export {
  union {
    VersionedTensor versioned;
    UnversionedTensor unversioned;
  } as;
  const Exporter *exporter;
  Claims *claims;
  bool versioned;
  int64_t shape[LUACUDA_MAX_AXES], strides[LUACUDA_MAX_AXES];
} Export;

_Static_assert(sizeof(Export) <= LUACUDA_SLOT_SIZE, "an export fits in a slot");

static bool is_versioned(const void *tensor) { return ((const Export *)tensor)->versioned; }

static void destroy(void *tensor) {
  Export *export = tensor;
  luacuda_drop_claim(export->claims);
  export->claims = NULL;
  *(export->versioned ? &export->as.versioned.tensor : &export->as.unversioned.tensor) = (Tensor){0};
  luacuda_delete_slot(export);
}

static const Exporter this_copy = {luacuda_take_slot, is_versioned, luacuda_offer_slot, destroy};

/* The value of `manager` in our tensors, by which other copies of luacuda recognise them. Change the constant whenever
 * Exporter, or its offset in Export, changes. */
static void *mark_of(const void *tensor) { return (void *)((uintptr_t)tensor ^ (uintptr_t)0xc6a1f3d59b27e841); }

/* A slot of another copy of luacuda reads as zeros once its memory has gone back to the system. No valid tensor starts
 * with that many zeros. */
static bool is_blank(const void *tensor) {
  static const char zeros[offsetof(VersionedTensor, flags)];
  return memcmp(tensor, zeros, sizeof zeros) == 0;
}

SlotState luacuda_take_export(void *tensor, const Exporter **exporter) {
  *exporter = &this_copy;
  SlotState found = luacuda_take_slot(tensor);
  if (found != SLOT_FOREIGN || !tensor) return found;
  const void *mark = mark_of(tensor);
  if (((VersionedTensor *)tensor)->manager != mark && ((UnversionedTensor *)tensor)->manager != mark)
    return is_blank(tensor) ? SLOT_DELETED : SLOT_FOREIGN;
  *exporter = ((Export *)tensor)->exporter;
  return *exporter ? (*exporter)->take(tensor) : SLOT_DELETED;
}

/* A deleter cannot report an error, so it ignores a tensor that is deleted already, or that a buffer has taken. */
static void delete_export(void *tensor) {
  if (luacuda_take_slot(tensor) == SLOT_OFFERED) destroy(tensor);
}

static void delete_versioned(VersionedTensor *tensor) { delete_export(tensor); }
static void delete_unversioned(UnversionedTensor *tensor) { delete_export(tensor); }

static void add_axis(Tensor *tensor, size_t size, size_t stride) {
  tensor->shape[tensor->ndim] = (int64_t)size;
  tensor->strides[tensor->ndim++] = (int64_t)stride;
}

/* Channels become the last axis, since few consumers take lanes. */
static Tensor describe(const Buffer *buffer, Export *export, bool as_device) {
  const Shape *shape = &buffer->shape;
  const Element *element = shape->element;
  const Location *location = &buffer->location;
  bool on_device = as_device || location->type == CU_MEMORYTYPE_DEVICE, on_host = location->type == CU_MEMORYTYPE_HOST;
  Tensor tensor = {.data = location->host && !as_device ? location->host : (void *)(uintptr_t)location->address,
                   .device_type = on_device ? DLPACK_CUDA
                                  : on_host ? DLPACK_CUDA_HOST
                                            : DLPACK_CUDA_MANAGED,
                   .device_id = on_device ? buffer->object.context->device : 0,
                   .code = luacuda_tensor_code(element->scalar),
                   .bits = (uint8_t)(element->scalar_size * 8),
                   .lanes = 1,
                   .shape = export->shape,
                   .strides = export->strides};
  size_t row = location->pitch / element->scalar_size;
  if (shape->rank > 2) add_axis(&tensor, shape->depth, row * location->slice_rows);
  if (shape->rank > 1) add_axis(&tensor, shape->height, row);
  add_axis(&tensor, shape->width, element->channels);
  if (element->channels > 1) add_axis(&tensor, element->channels, 1);
  return tensor;
}

void *luacuda_export_tensor(lua_State *L, const Buffer *buffer, Claims *claims, ExportOptions options) {
  bool is_read_only = buffer->object.resource->is_read_only;
  if (is_read_only && !options.versioned)
    luacuda_raise(
        L, CUDA_ERROR_NOT_PERMITTED, NULL,
        "the host has lent this memory read-only, which only a versioned tensor can say; export one of those");
  luacuda_hand_over(L, buffer, options.consumer);
  if (luacuda_is_default_stream(options.consumer)) luacuda_precede_primary(L, buffer);
  Export *export = luacuda_new_slot();
  if (!export) luacuda_raise(L, CUDA_ERROR_OUT_OF_MEMORY, NULL, "the host has no memory left for a tensor");
  luacuda_add_claim(claims);
  export->exporter = &this_copy;
  export->claims = claims;
  export->versioned = options.versioned;
  Tensor tensor = describe(buffer, export, options.as_device);
  if (options.versioned)
    export->as.versioned = (VersionedTensor){
        DLPACK_MAJOR, DLPACK_MINOR, mark_of(export), delete_versioned, is_read_only ? DLPACK_READ_ONLY : 0, tensor};
  else
    export->as.unversioned = (UnversionedTensor){tensor, mark_of(export), delete_unversioned};
  return export;
}

typedef struct Request {
  const char *call;
  ExportOptions options;
  bool has_place;
  Export *made;
} Request;

static int to_dlpack(lua_State *L, void *data) {
  Request *request = data;
  Buffer *buffer = luacuda_addressable_buffer(L, request->call);
  LUACUDA_REQUIRE(L, request->has_place, request->call, "the pointer that should receive the tensor is NULL");
  request->made = luacuda_export_tensor(L, buffer, luacuda_keep_alive(L, 1, buffer), request->options);
  return 0;
}

static int serve(lua_State *L, int index, Request *request) {
  int result = luacuda_protect(L, (Entry){to_dlpack, request, index});
  if (result && request->made) delete_export(request->made); /* a debug hook can raise after the tensor is made */
  if (result) request->made = NULL;
  return result;
}

int luacuda_own_to_dlpack(lua_State *L, int index, CUstream consumer, VersionedTensor **tensor) {
  Request request = {"luacuda_to_dlpack", {consumer, true, false}, tensor != NULL, NULL};
  int result = serve(L, index, &request);
  if (tensor) *tensor = (VersionedTensor *)request.made;
  return result;
}

int luacuda_own_to_dlpack_unversioned(lua_State *L, int index, CUstream consumer, UnversionedTensor **tensor) {
  Request request = {"luacuda_to_dlpack_unversioned", {consumer, false, false}, tensor != NULL, NULL};
  int result = serve(L, index, &request);
  if (tensor) *tensor = (UnversionedTensor *)request.made;
  return result;
}
