/* The deprecated texture references: state that the host sets piece by piece. */
#include "cpu/texture/texref.h"

#include "cpu/core/grow.h"

typedef struct Texref {
  Object object;
  const Texrefs *list; /* NULL if cuTexRefCreate made it */
  TextureState state;
  CUarray_format format;
  unsigned channels;
  size_t linear_size; /* as it was bound, for a format that comes afterwards */
} Texref;

typedef struct {
  uint64_t handle;
  TextureState state;
} Binding;

/* Sorted by handle. */
struct TexrefBindings {
  size_t count;
  Binding items[];
};

static void close_texref(Object *object) { luacuda_source_set(&((Texref *)object)->state.source, NULL); }

static const ObjectKind texref_kind = {"texture reference", close_texref, NULL};

/* ENTER, then declares `Texref *variable`. */
#define ENTER_TEXREF(variable, handle)                                                                                 \
  ENTER_CONTEXT(context);                                                                                              \
  CHECK_HANDLE(Texref, variable, &texref_kind, handle, context)

static Texref *new_texref(Context *context, const Texrefs *list) {
  Texref *ref = luacuda_object_new(&texref_kind, sizeof *ref, context);
  if (!ref) return NULL;
  ref->list = list;
  ref->format = CU_AD_FORMAT_FLOAT;
  ref->channels = 1;
  return ref;
}

CUresult luacuda_texrefs_add(Texrefs *list, Context *context, uint64_t *handle) {
  Texref **items = vector_grow((void *)list->items, list->count, &list->capacity, sizeof(Texref *));
  if (!items) return FAIL_HOST_MEMORY();
  list->items = items;
  Texref *ref = new_texref(context, list);
  if (!ref) return FAIL_HOST_MEMORY();
  luacuda_object_retain(&ref->object);
  items[list->count++] = ref;
  *handle = ref->object.handle;
  return CUDA_SUCCESS;
}

void luacuda_texrefs_close(const Texrefs *list) {
  for (size_t i = 0; i < list->count; i++) luacuda_object_close(&list->items[i]->object);
}

void luacuda_texrefs_clear(Texrefs *list) {
  for (size_t i = 0; i < list->count; i++) luacuda_object_release(&list->items[i]->object);
  free((void *)list->items);
}

CUresult luacuda_texrefs_check(const Texrefs *list, CUtexref handle) {
  CHECK_HANDLE(Texref, ref, &texref_kind, handle, NULL);
  if (ref->list == list) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "the texture reference is not one of the kernel's module");
}

static int compare_bindings(const void *a, const void *b) {
  uint64_t first = ((const Binding *)a)->handle, second = ((const Binding *)b)->handle;
  return (first > second) - (first < second);
}

TexrefBindings *luacuda_bindings_take(const Texrefs *list) {
  TexrefBindings *bindings = calloc(1, sizeof *bindings + list->count * sizeof(Binding));
  if (!bindings) return NULL;
  bindings->count = list->count;
  for (size_t i = 0; i < list->count; i++) {
    const Texref *ref = list->items[i];
    Binding *binding = &bindings->items[i];
    binding->handle = ref->object.handle;
    binding->state.sampling = ref->state.sampling;
    luacuda_source_set(&binding->state.source, &ref->state.source);
  }
  qsort(bindings->items, bindings->count, sizeof(Binding), compare_bindings);
  return bindings;
}

const TextureState *luacuda_bindings_find(const TexrefBindings *bindings, uint64_t handle) {
  if (!bindings) return NULL;
  const Binding key = {.handle = handle};
  const Binding *found = bsearch(&key, bindings->items, bindings->count, sizeof key, compare_bindings);
  return found ? &found->state : NULL;
}

void luacuda_bindings_free(TexrefBindings *bindings) {
  for (size_t i = 0; bindings && i < bindings->count; i++) luacuda_source_set(&bindings->items[i].state.source, NULL);
  free(bindings);
}

CUresult CUDAAPI cuTexRefCreate(CUtexref *texref) {
  ENTER_CONTEXT(context);
  REQUIRE(texref);
  Texref *ref = new_texref(context, NULL);
  if (!ref) return FAIL_HOST_MEMORY();
  *texref = object_handle(&ref->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefDestroy(CUtexref texref) {
  ENTER_TEXREF(ref, texref);
  if (ref->list)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a module's texture reference is destroyed only when the module is unloaded");
  luacuda_object_close(&ref->object);
  return CUDA_SUCCESS;
}

static CUresult bind(Texref *ref, const CUDA_RESOURCE_DESC *resource) {
  TextureSource source;
  TRY(luacuda_source_check(ref->object.context, resource, &source));
  luacuda_source_set(&ref->state.source, &source);
  ref->format = source.layout.format;
  ref->channels = source.layout.channels;
  return CUDA_SUCCESS;
}

static CUresult bind_row(Texref *ref, CUdeviceptr address, size_t size, CUarray_format format, unsigned channels) {
  TRY(bind(ref,
           &(CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_LINEAR, .res.linear = {address, format, channels, size}}));
  ref->linear_size = size;
  return CUDA_SUCCESS;
}

/* An address of 0 unbinds. */
CUresult CUDAAPI cuTexRefSetAddress_v2(size_t *offset, CUtexref texref, CUdeviceptr address, size_t size) {
  ENTER_TEXREF(ref, texref);
  size_t excess = address % DEVICE_ALIGNMENT;
  if (excess && !offset)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%llx is not aligned, so the offset cannot be NULL", address);
  if (size > SIZE_MAX - excess) return FAIL(CUDA_ERROR_INVALID_VALUE, "a size of %zu bytes is too large", size);
  if (address)
    TRY(bind_row(ref, address - excess, size + excess, ref->format, ref->channels));
  else
    luacuda_source_set(&ref->state.source, NULL);
  if (offset) *offset = excess;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefSetAddress2D_v3(CUtexref texref, const CUDA_ARRAY_DESCRIPTOR *descriptor, CUdeviceptr address,
                                         size_t pitch) {
  ENTER_TEXREF(ref, texref);
  REQUIRE(descriptor);
  return bind(ref, &(CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_PITCH2D,
                                         .res.pitch2D = {address, descriptor->Format, descriptor->NumChannels,
                                                         descriptor->Width, descriptor->Height, pitch}});
}

CUresult CUDAAPI cuTexRefSetArray(CUtexref texref, CUarray array, unsigned flags) {
  ENTER_TEXREF(ref, texref);
  if (flags != CU_TRSA_OVERRIDE_FORMAT)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be CU_TRSA_OVERRIDE_FORMAT, not %u", flags);
  return bind(ref, &(CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_ARRAY, .res.array = {array}});
}

CUresult CUDAAPI cuTexRefSetFormat(CUtexref texref, CUarray_format format, int channels) {
  ENTER_TEXREF(ref, texref);
  const TextureSource *source = &ref->state.source;
  size_t size = 0;
  TRY(luacuda_array_element_size(format, (unsigned)channels, &size));
  if (format == ref->format && (unsigned)channels == ref->channels) return CUDA_SUCCESS;
  /* An array or a plane keeps the format that it came with; the new one is for the next cuTexRefSetAddress. */
  if (source->layout.by_index) return bind_row(ref, source->address, ref->linear_size, format, (unsigned)channels);
  ref->format = format;
  ref->channels = (unsigned)channels;
  return CUDA_SUCCESS;
}

static CUresult check_dimension(int dimension) {
  if (dimension >= 0 && dimension < TEXTURE_AXES) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "the dimension must be 0, 1 or 2, not %d", dimension);
}

CUresult CUDAAPI cuTexRefSetAddressMode(CUtexref texref, int dimension, CUaddress_mode mode) {
  ENTER_TEXREF(ref, texref);
  TRY(check_dimension(dimension));
  TRY(luacuda_check_address_mode(mode));
  ref->state.sampling.addressMode[dimension] = mode;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefSetFilterMode(CUtexref texref, CUfilter_mode mode) {
  ENTER_TEXREF(ref, texref);
  TRY(luacuda_check_filter_mode(mode));
  ref->state.sampling.filterMode = mode;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefSetFlags(CUtexref texref, unsigned flags) {
  ENTER_TEXREF(ref, texref);
  TRY(luacuda_check_texture_flags(flags));
  ref->state.sampling.flags = flags;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefGetAddress_v2(CUdeviceptr *address, CUtexref texref) {
  ENTER_TEXREF(ref, texref);
  REQUIRE(address);
  if (!ref->state.source.address) return FAIL(CUDA_ERROR_INVALID_VALUE, "the reference is not bound to linear memory");
  *address = ref->state.source.address;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefGetArray(CUarray *array, CUtexref texref) {
  ENTER_TEXREF(ref, texref);
  REQUIRE(array);
  const Array *bound = ref->state.source.array;
  if (!bound || !bound->object.handle) return FAIL(CUDA_ERROR_INVALID_VALUE, "the reference is not bound to an array");
  *array = object_handle(&bound->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefGetAddressMode(CUaddress_mode *mode, CUtexref texref, int dimension) {
  ENTER_TEXREF(ref, texref);
  REQUIRE(mode);
  TRY(check_dimension(dimension));
  *mode = ref->state.sampling.addressMode[dimension];
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefGetFilterMode(CUfilter_mode *mode, CUtexref texref) {
  ENTER_TEXREF(ref, texref);
  REQUIRE(mode);
  *mode = ref->state.sampling.filterMode;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuTexRefGetFlags(unsigned *flags, CUtexref texref) {
  ENTER_TEXREF(ref, texref);
  REQUIRE(flags);
  *flags = ref->state.sampling.flags;
  return CUDA_SUCCESS;
}

/* Either result may be NULL. */
CUresult CUDAAPI cuTexRefGetFormat(CUarray_format *format, int *channels, CUtexref texref) {
  ENTER_TEXREF(ref, texref);
  if (format) *format = ref->format;
  if (channels) *channels = (int)ref->channels;
  return CUDA_SUCCESS;
}
