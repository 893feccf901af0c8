/* Makes buffers of DLPack tensors, or says why a buffer cannot have that layout. */
#include "binding/dlpack/import.h"

#include "binding/buffer/alloc.h"
#include "binding/dlpack/abi.h"
#include "binding/embed/lend_context.h"

#define UNSUPPORTED(L, import, ...) luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, (import)->offer.call, __VA_ARGS__)

/* The innermost comes first. Strides count bytes, and are 0 where a length of 1 leaves them meaningless. */
typedef struct Axes {
  int count;
  bool is_empty;
  size_t length[LUACUDA_MAX_AXES], stride[LUACUDA_MAX_AXES];
} Axes;

static void delete_versioned(void *data) {
  VersionedTensor *tensor = data;
  if (tensor && tensor->deleter) tensor->deleter(tensor);
}

static void delete_unversioned(void *data) {
  UnversionedTensor *tensor = data;
  if (tensor && tensor->deleter) tensor->deleter(tensor);
}

Import luacuda_new_import(const char *call, void *tensor, bool versioned, CUstream producer) {
  luacuda_Loan terms = {sizeof terms, producer, NULL, tensor, 0};
  const Exporter *exporter;
  SlotState found = luacuda_take_export(tensor, &exporter);
  if (found == SLOT_FOREIGN) terms.release = versioned ? delete_versioned : delete_unversioned;
  if (found == SLOT_OFFERED) {
    terms.release = exporter->destroy;
    versioned = exporter->is_versioned(tensor);
  }
  return (Import){.offer = {.call = call, .count = 1, .is_tensor = true, .terms = terms},
                  .versioned = versioned,
                  .found = found,
                  .exporter = exporter};
}

static void check_unused(lua_State *L, const Import *import) {
  LUACUDA_REQUIRE(L, import->offer.terms.release, import->offer.call,
                  "the tensor was already %s; each tensor can be used once, so export the buffer again",
                  import->found == SLOT_TAKEN ? "imported" : "deleted");
}

void luacuda_delete_tensor(lua_State *L, const Import *import) {
  check_unused(L, import);
  import->offer.terms.release(import->offer.terms.data);
}

static const Tensor *check_envelope(lua_State *L, const Import *import) {
  const void *managed = import->offer.terms.data;
  LUACUDA_REQUIRE(L, managed, import->offer.call, "the tensor is NULL");
  check_unused(L, import);
  if (!import->versioned) return &((const UnversionedTensor *)managed)->tensor;
  const VersionedTensor *versioned = managed;
  if (versioned->major != DLPACK_MAJOR)
    UNSUPPORTED(L, import, "the tensor's major version is %I, not %d; is it an unversioned one?",
                (lua_Integer)versioned->major, DLPACK_MAJOR);
  if (versioned->flags & DLPACK_READ_ONLY)
    UNSUPPORTED(L, import, "the tensor is read-only, and a buffer can always be written; export a copy");
  return &versioned->tensor;
}

static void check_device(lua_State *L, const Import *import, const Tensor *tensor, const Context *ctx) {
  int type = tensor->device_type;
  if (type != DLPACK_CUDA && type != DLPACK_CUDA_HOST && type != DLPACK_CUDA_MANAGED)
    UNSUPPORTED(L, import, "the tensor's device type is %d; it must be in CUDA's device, pinned or managed memory",
                type);
  LUACUDA_REQUIRE(L, type != DLPACK_CUDA || tensor->device_id == ctx->device, import->offer.call,
                  "the tensor is on device %d, and the context on device %d", (int)tensor->device_id, ctx->device);
}

static const Element *check_element(lua_State *L, const Import *import, const Tensor *tensor) {
  unsigned code = tensor->code, bits = tensor->bits, channels = tensor->lanes;
  if (code == DLPACK_BOOL && bits == 8) code = DLPACK_UINT;
  if (code == DLPACK_COMPLEX && bits % 2 == 0 && channels == 1) code = DLPACK_FLOAT, bits /= 2, channels = 2;
  bool channels_fit = channels >= 1 && channels <= LUACUDA_MAX_CHANNELS;
  for (Scalar scalar = 0; scalar < SCALAR_COUNT && channels_fit; scalar++) {
    const Element *element = luacuda_element(scalar, channels);
    if (luacuda_tensor_code(scalar) == code && element->scalar_size * 8 == bits) return element;
  }
  UNSUPPORTED(L, import, "no element type has the tensor's type code %d, %d bits and %d lanes", tensor->code,
              tensor->bits, tensor->lanes);
}

static size_t times(lua_State *L, const Import *import, size_t a, int64_t b) {
  size_t product;
  bool fits = !__builtin_mul_overflow(a, b, &product) && product <= LUACUDA_LARGEST_SPAN;
  LUACUDA_REQUIRE(L, fits, import->offer.call, "the size overflows: a buffer spans at most 2^56 bytes");
  return product;
}

static _Noreturn void refuse_shape(lua_State *L, const Import *import, const Tensor *tensor) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (int axis = 0; axis < tensor->ndim; axis++) {
    lua_pushfstring(L, axis ? ", %I" : "%I", (lua_Integer)tensor->shape[axis]);
    luaL_addvalue(&text);
  }
  luaL_pushresult(&text);
  UNSUPPORTED(L, import,
              "the shape is (%s), and a buffer has three axes and at most 4 channels that lie side by side; export "
              "each tensor[i] by itself, or merge the leading axes",
              lua_tostring(L, -1));
}

/* Leading axes of length 1 are left out if there are more than a buffer has. An empty tensor's strides mean nothing. */
static Axes read_axes(lua_State *L, const Import *import, const Tensor *tensor, size_t element_size) {
  enum { MAX_TENSOR_AXES = 64 }; /* as in NumPy */
  Axes axes = {.count = tensor->ndim};
  if (axes.count < 0 || axes.count > MAX_TENSOR_AXES) UNSUPPORTED(L, import, "the tensor has %d axes", axes.count);
  LUACUDA_REQUIRE(L, tensor->shape || axes.count == 0, import->offer.call, "the tensor's shape is NULL");
  for (int axis = 0; axis < tensor->ndim; axis++) axes.is_empty |= tensor->shape[axis] == 0;
  for (; axes.count > LUACUDA_MAX_AXES; axes.count--)
    if (tensor->shape[tensor->ndim - axes.count] != 1) refuse_shape(L, import, tensor);
  size_t packed = element_size;
  for (int axis = 0; axis < axes.count; axis++) {
    int theirs = tensor->ndim - 1 - axis;
    int64_t length = tensor->shape[theirs];
    bool has_stride = length > 1 && !axes.is_empty;
    if (length < 0) UNSUPPORTED(L, import, "axis %d has length %I", theirs, (lua_Integer)length);
    if (has_stride && tensor->strides && tensor->strides[theirs] < 1)
      UNSUPPORTED(L, import, "axis %d is reversed or broadcast; export a contiguous copy", theirs);
    axes.length[axis] = (size_t)length;
    if (has_stride)
      axes.stride[axis] = tensor->strides ? times(L, import, element_size, tensor->strides[theirs]) : packed;
    packed = times(L, import, packed, length ? length : 1);
  }
  return axes;
}

static bool is_packed(const Axes *axes, int axis, size_t size) {
  return axes->stride[axis] == 0 || axes->stride[axis] == size;
}

/* Whether the last of four axes can hold channels. The parts of a complex number are its only channels. */
static bool can_fold(const Import *import, const Tensor *tensor, const Axes *axes, const Element *element) {
  size_t last = axes->length[0], channels = last * element->channels;
  if (last != 1 && (import->channels == 1 || tensor->code == DLPACK_COMPLEX)) return false;
  return last >= 1 && channels <= LUACUDA_MAX_CHANNELS && is_packed(axes, 0, element->size) &&
         is_packed(axes, 1, last * element->size);
}

/* As for .npy files, the last of three axes holds channels if its length is 2 to 4. Here its strides must also be those
 * of interleaved channels. */
static bool has_channel_axis(const Import *import, const Tensor *tensor, const Axes *axes, const Element *element) {
  if (tensor->code == DLPACK_COMPLEX && import->channels <= 2) return axes->count == LUACUDA_MAX_AXES;
  if (axes->count == LUACUDA_MAX_AXES || import->channels > 1) return true;
  size_t last = axes->length[0];
  return import->channels == 0 && element->channels == 1 && axes->count == 3 && last >= 2 &&
         last <= LUACUDA_MAX_CHANNELS && is_packed(axes, 1, last * element->size);
}

/* Folds the innermost axis into the element. */
static const Element *take_channels(lua_State *L, const Import *import, Axes *axes, const Element *element) {
  size_t channels = axes->length[0] * element->channels;
  if (import->channels && channels != import->channels)
    luacuda_raise(L, CUDA_ERROR_INVALID_VALUE, import->offer.call,
                  "channels is %d, but the tensor's last axis holds %I", (int)import->channels, (lua_Integer)channels);
  if (channels > LUACUDA_MAX_CHANNELS || !is_packed(axes, 0, element->size))
    UNSUPPORTED(L, import, "the tensor's last axis must be at most 4 channels that lie side by side");
  axes->count--;
  for (int axis = 0; axis < LUACUDA_MAX_AXES; axis++) {
    axes->length[axis] = axis < axes->count ? axes->length[axis + 1] : 0;
    axes->stride[axis] = axis < axes->count ? axes->stride[axis + 1] : 0;
  }
  return luacuda_element(element->scalar, (unsigned)channels);
}

static void set_layout(lua_State *L, const Import *import, const Axes *axes, size_t element_size, luacuda_Buffer *out) {
  out->width = axes->count > 0 ? axes->length[0] : 1;
  out->height = axes->length[1];
  out->depth = axes->length[2];
  size_t slice = axes->stride[2];
  out->pitch = axes->stride[1] ? axes->stride[1] : slice; /* slices of one row are that row's pitch apart */
  out->slice_height = slice ? slice / out->pitch : 0;
  bool rows_fit = out->pitch == 0 || out->pitch >= out->width * element_size;
  bool slices_fit = slice == 0 || (slice % out->pitch == 0 && out->slice_height >= out->height);
  if (!is_packed(axes, 0, element_size) || !rows_fit || !slices_fit)
    UNSUPPORTED(L, import,
                "the strides are not those of rows with a pitch (is the tensor transposed, or sliced with a "
                "step?); export a contiguous copy");
}

/* An empty tensor has no memory to borrow, and often no address. So it gets a new buffer, and is deleted at once. */
static int import_empty(lua_State *L, int context, Import *import, const Axes *axes, const Element *element) {
  Shape shape = {element, axes->length[0], axes->count > 1 ? axes->length[1] : 1, axes->count > 2 ? axes->length[2] : 1,
                 axes->count};
  luacuda_new_device_buffer(L, context, shape, NULL);
  import->offer.accepted = true;
  luacuda_delete_tensor(L, import);
  return 1;
}

static int import_tensor(lua_State *L, int context, Import *import) {
  const Context *ctx = luacuda_arg_context(L, context);
  const Tensor *tensor = check_envelope(L, import);
  check_device(L, import, tensor, ctx);
  const Element *element = check_element(L, import, tensor);
  Axes axes = read_axes(L, import, tensor, element->size);
  if (axes.count == LUACUDA_MAX_AXES && !can_fold(import, tensor, &axes, element)) {
    if (axes.length[--axes.count] != 1) refuse_shape(L, import, tensor);
  }
  if (has_channel_axis(import, tensor, &axes, element)) element = take_channels(L, import, &axes, element);
  if (axes.is_empty) return import_empty(L, context, import, &axes, element);
  luacuda_Buffer plane = LUACUDA_BUFFER_INIT;
  plane.context = ctx->handle;
  plane.address = (uintptr_t)tensor->data + tensor->byte_offset;
  plane.type = element->name;
  set_layout(L, import, &axes, element->size, &plane);
  Offer offer = import->offer;
  offer.planes = &plane;
  luacuda_accept_offer(L, context, &offer);
  import->offer.accepted = true;
  return 1;
}

static int import_for_script(lua_State *L, void *import) { return import_tensor(L, 1, import); }

int luacuda_import_tensor(lua_State *L, int context, Import *import) {
  if (luacuda_protect(L, (Entry){import_for_script, import, context}) == 0) return 1;
  if (import->found == SLOT_OFFERED && !import->offer.accepted) import->exporter->offer(import->offer.terms.data);
  return lua_error(L);
}

typedef struct HostImport {
  Import import;
  CUcontext context;
} HostImport;

static int push_dlpack(lua_State *L, void *data) {
  HostImport *host = data;
  luacuda_lend_context(L, host->import.offer.call, host->context);
  return import_tensor(L, lua_gettop(L), &host->import);
}

static int import_for_host(lua_State *L, CUcontext context, Import import) {
  HostImport host = {import, context};
  return luacuda_protect_offer(L, (Entry){push_dlpack, &host, 0}, &host.import.offer);
}

int luacuda_own_push_dlpack(lua_State *L, CUcontext context, CUstream producer, VersionedTensor *tensor) {
  return import_for_host(L, context, luacuda_new_import("luacuda_push_dlpack", tensor, true, producer));
}

int luacuda_own_push_dlpack_unversioned(lua_State *L, CUcontext context, CUstream producer, UnversionedTensor *tensor) {
  return import_for_host(L, context, luacuda_new_import("luacuda_push_dlpack_unversioned", tensor, false, producer));
}
