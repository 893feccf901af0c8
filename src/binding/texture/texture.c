/* ctx:texture and ctx:surface. Each is a child of its buffer, and work that uses it uses the buffer too. */
#include "binding/texture/texture.h"

#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/register.h"
#include "binding/texture/resource.h"
#include "binding/texture/sampling.h"

/* The arguments of both methods. */
enum { CONTEXT = 1, BUFFER, OPTIONS };

/* A surface uses this struct too, and ignores `sampling`. */
typedef struct Texture {
  Object object;
  unsigned long long handle;
  CUDA_TEXTURE_DESC sampling;
  bool handle_was_read; /* so any kernel of the context may be using it */
} Texture;

static const Buffer *buffer_of(const Object *object) { return (const Buffer *)object->parent; }
static const CUDA_TEXTURE_DESC *sampling_of(const Object *object) { return &((const Texture *)object)->sampling; }
static uint64_t handle_of(const Object *object) { return ((const Texture *)object)->handle; }

static void wait_for_unknown_users(Object *object) {
  if (((Texture *)object)->handle_was_read) (void)luacuda_wait_for_context(object->context);
}

static void destroy_texture(lua_State *L, Object *object) {
  (void)L;
  wait_for_unknown_users(object);
  (void)LUACUDA_TRY(object->context->handle, cuTexObjectDestroy, handle_of(object));
}

static void destroy_surface(lua_State *L, Object *object) {
  (void)L;
  wait_for_unknown_users(object);
  (void)LUACUDA_TRY(object->context->handle, cuSurfObjectDestroy, handle_of(object));
}

static void mark_read(lua_State *L, int index, Object *object, Timeline *timeline) {
  luacuda_mark_in_use(L, index, object->parent, ACCESS_READ, timeline);
}

static void mark_written(lua_State *L, int index, Object *object, Timeline *timeline) {
  luacuda_mark_in_use(L, index, object->parent, ACCESS_WRITE, timeline);
}

static void push_buffer(lua_State *L, Object *object) {
  (void)object;
  lua_getiuservalue(L, 1, LUACUDA_PARENT);
}

/* The `handle` field. Scripts need it to put a texture in a struct or an array, where a launch cannot fill it in. */
static void push_handle(lua_State *L, Object *object) {
  luacuda_check_open(L, object);
  luacuda_forbid_if_restricted(L, "reading a handle");
  ((Texture *)object)->handle_was_read = true;
  lua_pushinteger(L, (lua_Integer)handle_of(object));
}

static void push_filter(lua_State *L, Object *object) {
  lua_pushstring(L, luacuda_choice_name(luacuda_filters, (int)sampling_of(object)->filterMode));
}

static void push_address(lua_State *L, Object *object) {
  luacuda_push_address_modes(L, sampling_of(object)->addressMode, luacuda_texture_rank(buffer_of(object)));
}

static void push_normalized(lua_State *L, Object *object) {
  lua_pushboolean(L, (sampling_of(object)->flags & CU_TRSF_NORMALIZED_COORDINATES) != 0);
}

static void push_read(lua_State *L, Object *object) {
  luacuda_push_read_mode(L, buffer_of(object)->shape.element, sampling_of(object)->flags);
}

static void describe_surface(lua_State *L, Object *object) { luacuda_push_shape(L, &buffer_of(object)->shape); }

static void describe_texture(lua_State *L, Object *object) {
  describe_surface(L, object);
  lua_pushliteral(L, ", ");
  push_filter(L, object);
  lua_concat(L, 3);
}

static const Field surface_fields[] = {
    {"buffer", push_buffer}, {"context", luacuda_context_field}, {"handle", push_handle}, {NULL, NULL}};

static const Field texture_fields[] = {
    {"buffer", push_buffer},   {"context", luacuda_context_field}, {"handle", push_handle}, {"filter", push_filter},
    {"address", push_address}, {"normalized", push_normalized},    {"read", push_read},     {NULL, NULL}};

const Kind luacuda_texture_kind = {.name = "texture",
                                   .size = sizeof(Texture),
                                   .overhead = LUACUDA_TEXTURE_OVERHEAD,
                                   .fields = texture_fields,
                                   .release = destroy_texture,
                                   .release_may_block = true,
                                   .mark_dependencies = mark_read,
                                   .describe = describe_texture,
                                   .kernel_argument = handle_of};

static const Kind surface_kind = {.name = "surface",
                                  .size = sizeof(Texture),
                                  .overhead = LUACUDA_TEXTURE_OVERHEAD,
                                  .fields = surface_fields,
                                  .release = destroy_surface,
                                  .release_may_block = true,
                                  .mark_dependencies = mark_written,
                                  .describe = describe_surface,
                                  .kernel_argument = handle_of};

const Element *luacuda_fetched_element(const Object *texture) {
  const Element *element = buffer_of(texture)->shape.element;
  return sampling_of(texture)->flags & CU_TRSF_READ_AS_INTEGER ? element
                                                               : luacuda_element(SCALAR_F32, element->channels);
}

int luacuda_fetch_rank(const Object *texture) {
  return luacuda_is_plain_row(buffer_of(texture)) ? 0 : luacuda_texture_rank(buffer_of(texture));
}

/* Pushes a closed texture or surface of the open buffer. */
static Texture *new_texture(lua_State *L, const Kind *kind, const Buffer *buffer) {
  Texture *texture = luacuda_new_object(L, kind, BUFFER);
  luacuda_check_open(L, &buffer->object);
  return texture;
}

/* ctx:texture(buffer [, {filter =, address =, normalized =, read =, border =}]) -> texture */
static int context_texture(lua_State *L) {
  const Buffer *buffer = luacuda_check_texels(L, BUFFER, luacuda_arg_context(L, CONTEXT));
  luacuda_no_more_arguments(L, OPTIONS + 1);
  CUDA_RESOURCE_DESC resource = luacuda_describe_resource(L, BUFFER, buffer, false);
  CUDA_TEXTURE_DESC sampling = luacuda_read_sampling(L, OPTIONS, buffer, true);
  Texture *texture = new_texture(L, &luacuda_texture_kind, buffer);
  texture->sampling = sampling;
  LUACUDA_CALL(L, texture->object.context->handle, cuTexObjectCreate, &texture->handle, &resource, &sampling, NULL);
  return luacuda_opened(&texture->object);
}

/* ctx:surface(buffer) -> surface */
static int context_surface(lua_State *L) {
  const Buffer *buffer = luacuda_check_texels(L, BUFFER, luacuda_arg_context(L, CONTEXT));
  luacuda_no_more_arguments(L, OPTIONS);
  if (!buffer->location.array || !(luacuda_check_whole_array(L, BUFFER, buffer) & CUDA_ARRAY3D_SURFACE_LDST))
    luacuda_argument_error(L, BUFFER, "a surface needs a CUDA array from ctx:alloc_array(..., {surface = true})");
  CUDA_RESOURCE_DESC resource = luacuda_describe_resource(L, BUFFER, buffer, false);
  Texture *surface = new_texture(L, &surface_kind, buffer);
  LUACUDA_CALL(L, surface->object.context->handle, cuSurfObjectCreate, &surface->handle, &resource);
  return luacuda_opened(&surface->object);
}

void luacuda_register_textures(lua_State *L) {
  static const luaL_Reg of_contexts[] = {{"texture", context_texture}, {"surface", context_surface}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_texture_kind, NULL);
  luacuda_add_methods(L, &surface_kind, NULL);
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
}
