/* Texture references: a module's named textures, which the host binds to memory.
 *
 * A kernel reads them without taking them as arguments. A module's references are therefore in its `also_uses` list,
 * through which every launch marks the bound buffers as in use. A reference lives as long as its module, even if the
 * script no longer refers to it. */
#include "binding/legacy/texref.h"

#include "binding/base/table.h"
#include "binding/buffer/array.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"
#include "binding/module/symbols.h"
#include "binding/texture/resource.h"
#include "binding/texture/sampling.h"

enum { AXES = 3, NAME_SIZE = 64 };

/* Its LUACUDA_PAYLOAD slot keeps the bound buffer alive. The buffer is also cached under the Texref's address
 * (luacuda_remember), for code that has no handle. */
typedef struct Texref {
  Object object;
  CUtexref handle;
  int rank;             /* of the bound buffer; 0 if there is none */
  char name[NAME_SIZE]; /* for messages, so it may be cut short */
} Texref;

/* Maps each module, weakly, to a table of its references by driver handle. That table is also cached under the address
 * of each reference's `name`, so that a release can find it. */
static const char by_module_key;

static bool is_in_module(const Texref *ref) { return ref->object.parent->kind == &luacuda_module_kind; }
static bool is_bound(const Texref *ref) { return ref->object.liveness == OBJECT_OPEN && ref->rank > 0; }

static Status unbind(Texref *ref) {
  size_t offset = 0;
  ref->rank = 0;
  return LUACUDA_TRY(ref->object.context->handle, cuTexRefSetAddress, &offset, ref->handle, 0, 0);
}

/* If this release was deferred, a newer Texref may already use the same driver handle, which must then stay bound. */
static void leave_module(lua_State *L, Texref *ref) {
  bool has_successor = false;
  Object **link = &ref->object.parent->also_uses;
  for (; *link != &ref->object; link = &(*link)->also_uses) has_successor |= ((Texref *)*link)->handle == ref->handle;
  *link = ref->object.also_uses;
  if (has_successor) return;
  if (ref->rank > 0) unbind(ref);
  if (luacuda_recall(L, ref->name) && lua_istable(L, -1)) {
    lua_pushnil(L);
    lua_rawsetp(L, -2, ref->handle);
  }
  lua_pop(L, 1);
}

static void release(lua_State *L, Object *object) {
  Texref *ref = (Texref *)object;
  if (is_in_module(ref))
    leave_module(L, ref);
  else
    (void)LUACUDA_TRY(object->context->handle, cuTexRefDestroy, ref->handle);
}

/* Pushes the bound buffer and returns it, or raises if it is closed. */
static Buffer *push_bound_buffer(lua_State *L, const Texref *ref) {
  Object *buffer = luacuda_recall(L, ref) ? luacuda_to_object(L, -1) : NULL;
  if (!buffer || buffer->liveness != OBJECT_OPEN)
    luacuda_raise(L, CUDA_ERROR_INVALID_HANDLE, NULL,
                  "the buffer bound to texture reference '%s' is closed; bind another, or call unbind", ref->name);
  return (Buffer *)buffer;
}

static void mark_buffer(lua_State *L, int index, Object *object, Timeline *timeline) {
  (void)index;
  const Texref *ref = (Texref *)object;
  if (!is_bound(ref)) return;
  Buffer *buffer = push_bound_buffer(L, ref);
  luacuda_mark_in_use(L, lua_gettop(L), &buffer->object, ACCESS_READ, timeline);
  lua_pop(L, 1);
}

void luacuda_pass_texrefs(lua_State *L, const Module *module, CUfunction function) {
  for (const Object *object = module->object.also_uses; object; object = object->also_uses) {
    const Texref *ref = (const Texref *)object;
    if (is_bound(ref))
      LUACUDA_CALL(L, object->context->handle, cuParamSetTexRef, function, CU_PARAM_TR_DEFAULT, ref->handle);
  }
}

static void describe(lua_State *L, Object *object) {
  const Texref *ref = (Texref *)object;
  lua_pushfstring(L, "%s, %s", ref->name, is_bound(ref) ? "bound" : "unbound");
}

static const Field fields[] = {{"context", luacuda_context_field}, {NULL, NULL}};

static const Kind texref_kind = {.name = "texref",
                                 .size = sizeof(Texref),
                                 .fields = fields,
                                 .release = release,
                                 .describe = describe,
                                 .mark_dependencies = mark_buffer};

static Texref *check_texref(lua_State *L) { return luacuda_check_object(L, 1, &texref_kind); }

static Texref *new_texref(lua_State *L, int parent, const char *name) {
  Texref *ref = luacuda_new_object(L, &texref_kind, parent);
  snprintf(ref->name, sizeof ref->name, "%s", name);
  return ref;
}

static int create_texref(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  luacuda_no_more_arguments(L, 2);
  Texref *ref = new_texref(L, 1, "unnamed");
  luacuda_check_open(L, &ctx->object);
  LUACUDA_CALL(L, ctx->handle, cuTexRefCreate, &ref->handle);
  return luacuda_opened(&ref->object);
}

/* Pushes the table of references of the module at `owner`, and returns its index. */
static int push_references(lua_State *L, int owner) {
  luacuda_push_registry_table(L, &by_module_key, "k");
  lua_newtable(L);
  lua_pushvalue(L, owner);
  /* Stack after the look-up: table of all modules, new table, the module's table or nil. */
  if (lua_rawget(L, -3) == LUA_TNIL) {
    lua_pushvalue(L, owner);
    lua_pushvalue(L, -3);
    lua_rawset(L, -5);
    lua_pop(L, 1);
  }
  return lua_gettop(L);
}

static bool push_known(lua_State *L, int references, CUtexref handle) {
  lua_rawgetp(L, references, handle);
  const Object *known = luacuda_to_object(L, -1);
  return known && known->liveness == OBJECT_OPEN;
}

static int find_texref(lua_State *L) {
  Module *asked = luacuda_arg_module(L, 1);
  const char *name = luacuda_text(L, luacuda_argument(2, "the name"));
  luacuda_no_more_arguments(L, 3);
  int owner = luacuda_catalog_push_current(L, 1), references = push_references(L, owner);
  Texref *ref = new_texref(L, owner, name);
  lua_pushvalue(L, references);
  luacuda_remember(L, ref->name);
  Module *module = luacuda_arg_module(L, owner);
  Status status = LUACUDA_TRY(module->object.context->handle, cuModuleGetTexRef, &ref->handle, module->handle, name);
  if (status.result == CUDA_ERROR_NOT_FOUND)
    luacuda_raise(L, status.result, status.call, "the module has no texture reference named '%s'", name);
  luacuda_check(L, status);
  if (push_known(L, references, ref->handle)) return 1;
  /* Stack: ..., new reference, nil or a closed reference. A copy of the new one replaces the top, and is stored. */
  lua_copy(L, -2, -1);
  lua_rawsetp(L, references, ref->handle);
  asked->in_use = true;
  ref->object.also_uses = module->object.also_uses;
  module->object.also_uses = &ref->object;
  luacuda_clear_shortcut(&module->object.shortcut);
  return luacuda_opened(&ref->object);
}

/* legacy.texref(module, name) | legacy.texref(context) -> texref */
static int legacy_texref(lua_State *L) {
  const Object *given = luacuda_to_object(L, 1);
  return given && given->kind == &luacuda_context_kind ? create_texref(L) : find_texref(L);
}

/* Binds the memory, and returns the offset in bytes from the start of the reference to the start of the buffer. */
static size_t set_memory(lua_State *L, const Texref *ref, const CUDA_RESOURCE_DESC *resource) {
  CUcontext context = ref->object.context->handle;
  size_t offset = 0;
  if (resource->resType == CU_RESOURCE_TYPE_ARRAY) {
    LUACUDA_CALL(L, context, cuTexRefSetArray, ref->handle, resource->res.array.hArray, CU_TRSA_OVERRIDE_FORMAT);
  } else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D) {
    CUDA_ARRAY_DESCRIPTOR plane = {resource->res.pitch2D.width, resource->res.pitch2D.height,
                                   resource->res.pitch2D.format, resource->res.pitch2D.numChannels};
    LUACUDA_CALL(L, context, cuTexRefSetAddress2D, ref->handle, &plane, resource->res.pitch2D.devPtr,
                 resource->res.pitch2D.pitchInBytes);
  } else {
    LUACUDA_CALL(L, context, cuTexRefSetFormat, ref->handle, resource->res.linear.format,
                 (int)resource->res.linear.numChannels);
    LUACUDA_CALL(L, context, cuTexRefSetAddress, &offset, ref->handle, resource->res.linear.devPtr,
                 resource->res.linear.sizeInBytes);
  }
  return offset;
}

static void set_sampling(lua_State *L, const Texref *ref, const CUDA_TEXTURE_DESC *sampling) {
  CUcontext context = ref->object.context->handle;
  LUACUDA_CALL(L, context, cuTexRefSetFilterMode, ref->handle, sampling->filterMode);
  LUACUDA_CALL(L, context, cuTexRefSetFlags, ref->handle, sampling->flags);
  for (int axis = 0; axis < AXES; axis++)
    LUACUDA_CALL(L, context, cuTexRefSetAddressMode, ref->handle, axis, sampling->addressMode[axis]);
}

/* Pops the buffer, or nil. */
static void keep_buffer(lua_State *L, const Texref *ref) {
  lua_pushvalue(L, -1);
  luacuda_remember(L, ref);
  lua_setiuservalue(L, 1, LUACUDA_PAYLOAD);
}

/* ref:bind(buffer [, {filter =, address =, normalized =, read =}]) -> offset in elements */
static int texref_bind(lua_State *L) {
  Texref *ref = check_texref(L);
  const Buffer *buffer = luacuda_check_texels(L, 2, ref->object.context);
  luacuda_no_more_arguments(L, 4);
  CUDA_RESOURCE_DESC resource = luacuda_describe_resource(L, 2, buffer, true);
  CUDA_TEXTURE_DESC sampling = luacuda_read_sampling(L, 3, buffer, false);
  luacuda_check(L, unbind(ref)); /* so that a failure below leaves no mixture of two bindings */
  lua_pushvalue(L, 2);
  keep_buffer(L, ref);
  luacuda_check_open(L, &ref->object);
  luacuda_check_open(L, &buffer->object);
  set_sampling(L, ref, &sampling);
  size_t offset = set_memory(L, ref, &resource);
  ref->rank = luacuda_texture_rank(buffer);
  lua_pushinteger(L, (lua_Integer)(offset / buffer->shape.element->size));
  return 1;
}

/* ref:unbind() */
static int texref_unbind(lua_State *L) {
  Texref *ref = check_texref(L);
  luacuda_check(L, unbind(ref));
  lua_pushnil(L);
  keep_buffer(L, ref);
  return 0;
}

static const Element *element_of(lua_State *L, const Texref *ref) {
  CUarray_format format = 0, candidate;
  int channels = 0;
  LUACUDA_CALL(L, ref->object.context->handle, cuTexRefGetFormat, &format, &channels, ref->handle);
  for (int scalar = 0; scalar < SCALAR_COUNT && channels >= 1 && channels <= LUACUDA_MAX_CHANNELS; scalar++) {
    const Element *element = luacuda_element((Scalar)scalar, (unsigned)channels);
    if (luacuda_array_format(element, &candidate) && candidate == format) return element;
  }
  luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, "cuTexRefGetFormat", "format %d is not an element type", (int)format);
}

/* ref:state() -> {type, filter, address, normalized, read} | nil */
static int texref_state(lua_State *L) {
  const Texref *ref = check_texref(L);
  lua_pushnil(L);
  if (!is_bound(ref)) return 1;
  CUcontext context = ref->object.context->handle;
  const Element *element = element_of(L, ref);
  CUDA_TEXTURE_DESC sampling = {0};
  int rank = ref->rank;
  LUACUDA_CALL(L, context, cuTexRefGetFilterMode, &sampling.filterMode, ref->handle);
  LUACUDA_CALL(L, context, cuTexRefGetFlags, &sampling.flags, ref->handle);
  for (int axis = 0; axis < rank; axis++)
    LUACUDA_CALL(L, context, cuTexRefGetAddressMode, &sampling.addressMode[axis], ref->handle, axis);

  lua_createtable(L, 0, 5);
  luacuda_set_string(L, "type", element->name);
  luacuda_set_string(L, "filter", luacuda_choice_name(luacuda_filters, (int)sampling.filterMode));
  luacuda_push_address_modes(L, sampling.addressMode, rank);
  lua_setfield(L, -2, "address");
  luacuda_set_boolean(L, "normalized", (sampling.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0);
  luacuda_push_read_mode(L, element, sampling.flags);
  lua_setfield(L, -2, "read");
  return 1;
}

/* ref:address() -> integer | nil */
static int texref_address(lua_State *L) {
  const Texref *ref = check_texref(L);
  luacuda_forbid_if_restricted(L, "reading an address");
  CUdeviceptr address = 0;
  if (is_bound(ref) && !push_bound_buffer(L, ref)->location.array)
    LUACUDA_CALL(L, ref->object.context->handle, cuTexRefGetAddress, &address, ref->handle);
  if (address)
    lua_pushinteger(L, (lua_Integer)address);
  else
    lua_pushnil(L);
  return 1;
}

/* ref:array() -> buffer | nil */
static int texref_array(lua_State *L) {
  const Texref *ref = check_texref(L);
  CUarray ours = is_bound(ref) ? push_bound_buffer(L, ref)->location.array : NULL, drivers = NULL;
  if (ours) LUACUDA_CALL(L, ref->object.context->handle, cuTexRefGetArray, &drivers, ref->handle);
  if (!ours || drivers != ours) lua_pushnil(L);
  return 1;
}

void luacuda_register_texrefs(lua_State *L) {
  static const luaL_Reg methods[] = {{"bind", texref_bind},       {"unbind", texref_unbind}, {"state", texref_state},
                                     {"address", texref_address}, {"array", texref_array},   {NULL, NULL}};
  luacuda_add_methods(L, &texref_kind, methods);
  luacuda_set_function(L, "texref", legacy_texref);
}
