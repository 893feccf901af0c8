/* Creates, destroys and looks up texture and surface objects. */
#include "cpu/texture/texture.h"

#include "cpu/allocation/allocation.h"
#include "cpu/core/grow.h"
#include "cpu/stream/queue.h"

/* Surfaces use this struct too, and ignore the sampling. */
typedef struct {
  Object object;
  TextureState state;
} Texture;

static void clear_texture(Object *object) { luacuda_source_set(&((Texture *)object)->state.source, NULL); }

static const ObjectKind texture_kind = {"texture", NULL, clear_texture};
static const ObjectKind surface_kind = {"surface", NULL, clear_texture};

static CUresult create(const ObjectKind *kind, Context *context, const TextureState *state,
                       unsigned long long *handle) {
  Texture *texture = luacuda_object_new(kind, sizeof *texture, context);
  if (!texture) return FAIL_HOST_MEMORY();
  luacuda_source_set(&texture->state.source, &state->source);
  texture->state.sampling = state->sampling;
  *handle = texture->object.handle;
  return CUDA_SUCCESS;
}

/* Programs such as FFmpeg destroy a texture right after queueing the launch that reads it, so that launch has to run
 * first. */
static CUresult destroy(const ObjectKind *kind, uint64_t handle) {
  ENTER_CONTEXT(context);
  CHECK_HANDLE(Object, texture, kind, handle, context);
  luacuda_object_retain(texture);
  CUresult result = luacuda_context_finish(context);
  luacuda_object_close(texture);
  luacuda_object_release(texture);
  return result;
}

static CUresult check_sampling(const CUDA_TEXTURE_DESC *sampling) {
  for (int axis = 0; axis < TEXTURE_AXES; axis++) TRY(luacuda_check_address_mode(sampling->addressMode[axis]));
  TRY(luacuda_check_filter_mode(sampling->filterMode));
  return luacuda_check_texture_flags(sampling->flags);
}

CUresult CUDAAPI cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                                   const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view) {
  ENTER_CONTEXT(context);
  REQUIRE(texture);
  REQUIRE(resource);
  REQUIRE(sampling);
  if (view) return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no resource views");
  TextureState state = {.sampling = *sampling};
  TRY(luacuda_source_check(context, resource, &state.source));
  TRY(check_sampling(sampling));
  return create(&texture_kind, context, &state, texture);
}

CUresult CUDAAPI cuTexObjectDestroy(CUtexObject texture) { return destroy(&texture_kind, texture); }

CUresult CUDAAPI cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource) {
  ENTER_CONTEXT(context);
  REQUIRE(surface);
  REQUIRE(resource);
  TextureState state = {0};
  TRY(luacuda_source_check(context, resource, &state.source));
  if (!state.source.array || !(state.source.array->descriptor.Flags & CUDA_ARRAY3D_SURFACE_LDST))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a surface needs an array that was made with CUDA_ARRAY3D_SURFACE_LDST");
  return create(&surface_kind, context, &state, surface);
}

CUresult CUDAAPI cuSurfObjectDestroy(CUsurfObject surface) { return destroy(&surface_kind, surface); }

static const char *explain_missing(uint64_t handle, bool is_surface) {
  if (luacuda_object_find(is_surface ? &texture_kind : &surface_kind, handle))
    return is_surface ? "is a texture" : "is a surface";
  return luacuda_object_was_closed(handle) ? "was destroyed" : "does not exist";
}

static bool hold_array(TextureScope *scope, Array *array) {
  for (size_t i = 0; i < scope->array_count; i++)
    if (scope->arrays[i] == array) return true;
  Array **arrays = vector_grow(scope->arrays, scope->array_count, &scope->array_capacity, sizeof(Array *));
  if (!arrays) return false;
  scope->arrays = arrays;
  arrays[scope->array_count++] = array;
  luacuda_object_retain(&array->object);
  return true;
}

static const char *copy_state(TextureScope *scope, uint64_t handle, bool is_surface, TextureState *state) {
  const TextureState *found = is_surface ? NULL : luacuda_bindings_find(scope->bindings, handle);
  if (!found) {
    const Texture *texture = luacuda_object_find(is_surface ? &surface_kind : &texture_kind, handle);
    if (!texture) return explain_missing(handle, is_surface);
    if (texture->object.context != scope->context) return "belongs to another context";
    found = &texture->state;
  }
  *state = *found;
  Array *array = state->source.array;
  if (!array) return state->source.address ? NULL : "is a texture reference that is bound to nothing";
  if (!array->object.handle) return "refers to an array that was destroyed";
  return hold_array(scope, array) ? NULL : "cannot be used, as the host has no memory left";
}

const char *luacuda_texture_resolve(TextureScope *scope, uint64_t handle, bool is_surface, Sampler *sampler) {
  TextureState state;
  luacuda_lock();
  const char *problem = copy_state(scope, handle, is_surface, &state);
  luacuda_unlock();
  if (problem) return problem;
  const TextureSource *source = &state.source;
  *sampler = (Sampler){source->layout, state.sampling, source->array ? source->array->texels : NULL,
                       .shadow = source->array ? source->array->shadow : NULL};
  if (source->array) return NULL;
  Span span;
  if (!luacuda_memory_resolve(scope->context, source->address, &span) ||
      source->span > span.size - (source->address - span.address))
    return "refers to memory that was freed";
  sampler->shadow = span.shadow;
  sampler->texels = span.host + (source->address - span.address);
  return NULL;
}

void luacuda_texture_scope_end(TextureScope *scope) {
  if (!scope->arrays) return;
  luacuda_lock();
  for (size_t i = 0; i < scope->array_count; i++) luacuda_object_release(&scope->arrays[i]->object);
  luacuda_unlock();
  free((void *)scope->arrays);
}
