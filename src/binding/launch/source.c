/* cuda.source: CUDA C that belongs to no context, and its kernels.
 *
 * A source compiles itself for each context in which one of its kernels is used. Each such source kernel finds the
 * ordinary kernel of that module, and passes the call on to it. Both hold contexts weakly. */
#include "binding/base/table.h"
#include "binding/buffer/buffer.h"
#include "binding/compile/compile.h"
#include "binding/launch/kernel.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"

/* The LUACUDA_PAYLOAD slot of each holds a table with these indices. BY_CONTEXT gives the modules or the kernels. */
enum { BY_CONTEXT = 1, TEXT, OPTIONS, NAME = TEXT, SIGNATURE = OPTIONS, LATEST };

static const Kind source_kind = {.name = "source", .size = sizeof(Object), .frees_nothing = true, .is_cheap = true};

static int push_slot(lua_State *L, int object, int slot) {
  if (lua_getiuservalue(L, object, LUACUDA_PAYLOAD) != LUA_TTABLE) return LUA_TNIL;
  int type = lua_rawgeti(L, -1, slot);
  lua_remove(L, -2);
  return type;
}

static void push_name(lua_State *L, Object *object) {
  (void)object;
  push_slot(L, 1, NAME);
}

static void describe_kernel(lua_State *L, Object *object) {
  push_name(L, object);
  lua_pushfstring(L, "%s, in CUDA C", lua_tostring(L, -1));
}

static const Kind kernel_kind = {.name = "kernel",
                                 .size = sizeof(Object),
                                 .fields = (const Field[]){{"name", push_name}, {NULL, NULL}},
                                 .describe = describe_kernel,
                                 .frees_nothing = true,
                                 .is_cheap = true};

/* Pushes an open source or source kernel, whose slots 2 and 3 are the values at `first` and after it. */
static int new_object(lua_State *L, const Kind *kind, int parent, int first) {
  Object *object = luacuda_new_object(L, kind, parent);
  object->has_owner = true; /* so that closing lets go of the table */
  lua_createtable(L, LATEST, 0);
  luacuda_push_table(L, "k");
  lua_pushvalue(L, first);
  lua_pushvalue(L, first + 1);
  luacuda_push_table(L, "v");
  for (int slot = LATEST; slot >= BY_CONTEXT; slot--) lua_rawseti(L, -1 - slot, slot);
  lua_setiuservalue(L, -2, LUACUDA_PAYLOAD);
  if (parent) luacuda_check_open(L, object->parent);
  return luacuda_opened(object);
}

/* Pushes the module or kernel that the source or source kernel at `owner` has for the context at `context`, and makes
 * it if there is none that is open. */
static void push_for_context(lua_State *L, int owner, int context) {
  luaL_checkstack(L, LUA_MINSTACK, "compiling");
  const Object *self = luacuda_to_object(L, owner);
  luacuda_check_open(L, self);
  lua_getiuservalue(L, owner, LUACUDA_PAYLOAD);
  int slots = lua_gettop(L), table = slots + 1;
  lua_rawgeti(L, slots, BY_CONTEXT);
  lua_pushvalue(L, context);
  if (lua_rawget(L, table) == LUA_TNIL || luacuda_to_object(L, -1)->liveness != OBJECT_OPEN) {
    bool is_source = self->kind == &source_kind;
    lua_getiuservalue(L, owner, LUACUDA_PARENT);
    lua_pushcfunction(L, is_source ? luacuda_context_compile : luacuda_module_kernel);
    if (is_source)
      lua_pushvalue(L, context);
    else
      push_for_context(L, lua_gettop(L) - 1, context);
    lua_rawgeti(L, slots, TEXT);
    lua_rawgeti(L, slots, OPTIONS);
    lua_call(L, 3, 1);
    lua_pushvalue(L, context);
    lua_pushvalue(L, -2);
    lua_rawset(L, table);
  }
  lua_rawgeti(L, slots, LATEST);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, 1);
  lua_copy(L, -2, slots);
  lua_settop(L, slots);
}

/* The index of the first buffer or texture from `first` to `last`, or 0. */
static int first_in_context(lua_State *L, int first, int last) {
  for (int index = first; index <= last; index++) {
    const Object *object = luacuda_to_object(L, index);
    if (!object || (object->kind != &luacuda_buffer_kind && !object->kind->kernel_argument)) continue;
    luacuda_check_open(L, object);
    return index;
  }
  return 0;
}

/* Pushes the ordinary kernel for the context of the object at `member`. */
static void push_kernel(lua_State *L, int self, int member) {
  luacuda_push_owning_context(L, member);
  push_for_context(L, self, lua_gettop(L));
}

static int launch(lua_State *L, int self, const LaunchOptions *options, int stream, int first, int last) {
  int member = options->stream ? stream : first_in_context(L, first, last);
  if (!member)
    luaL_error(L, "a kernel of cuda.source runs in the context of its first buffer or of its stream, and this launch "
                  "has neither; pass a buffer, or give the `stream` option");
  luacuda_check_open(L, luacuda_to_object(L, member));
  push_kernel(L, self, member);
  return luacuda_launch_kernel(L, lua_gettop(L), options, first, last);
}

/* kernel:launch(options, ...) */
static int kernel_launch(lua_State *L) {
  const Object *kernel = luacuda_check_object(L, 1, &kernel_kind);
  int last = lua_gettop(L);
  LaunchOptions options;
  luacuda_read_launch_options(L, kernel->state, 2, &options);
  return launch(L, 1, &options, options.stream_index, 3, last);
}

static int bound_launch(lua_State *L) {
  return launch(L, lua_upvalueindex(2), lua_touserdata(L, lua_upvalueindex(1)), lua_upvalueindex(3), 1, lua_gettop(L));
}

/* kernel:bind(options) -> function(...) */
static int kernel_bind(lua_State *L) {
  const Object *kernel = luacuda_check_object(L, 1, &kernel_kind);
  luacuda_check_bind_arguments(L);
  LaunchOptions options;
  luacuda_read_launch_options(L, kernel->state, 2, &options);
  *(LaunchOptions *)lua_newuserdatauv(L, sizeof options, 0) = options;
  lua_pushvalue(L, 1);
  lua_pushvalue(L, options.stream_index);
  lua_pushcclosure(L, bound_launch, 3);
  return 1;
}

/* Replaces the source kernel at 1 by the ordinary kernel for the launch arguments from `first` on or, with no buffer
 * among them, by the one that was used last. Drops those arguments. Returns false if there is no such kernel. */
static bool become_ordinary(lua_State *L, int first) {
  luacuda_check_object(L, 1, &kernel_kind);
  if (lua_gettop(L) < first - 1) lua_settop(L, first - 1);
  int member = first_in_context(L, first, lua_gettop(L));
  if (member) {
    push_kernel(L, 1, member);
  } else {
    push_slot(L, 1, LATEST);
    lua_rawgeti(L, -1, 1);
  }
  bool found = !lua_isnil(L, -1) && luacuda_to_object(L, -1)->liveness == OBJECT_OPEN;
  if (found) lua_replace(L, 1);
  lua_settop(L, first - 1);
  return found;
}

static Function *function_to_query(lua_State *L) {
  if (!become_ordinary(L, 3))
    luacuda_argument_error(L, 3, "this kernel belongs to no context yet; give a buffer here, or launch it first");
  return &luacuda_arg_kernel(L, 1)->function;
}

/* kernel:attribute(name, ...) -> integer */
static int kernel_attribute(lua_State *L) { return luacuda_answer_attribute(L, function_to_query(L)); }

/* kernel:occupancy([shared, ...]) -> block size, min grid size */
static int kernel_occupancy(lua_State *L) { return luacuda_answer_occupancy(L, function_to_query(L)); }

/* Pushes the cuda.compile.Subject for the source kernel at 1. */
static void push_subject(lua_State *L) {
  lua_getiuservalue(L, 1, LUACUDA_PARENT);
  int source = lua_gettop(L);
  lua_newtable(L);
  push_slot(L, source, TEXT);
  lua_setfield(L, -2, "source");
  push_slot(L, source, OPTIONS);
  lua_setfield(L, -2, "options");
  push_slot(L, 1, NAME);
  lua_setfield(L, -2, "name");
}

/* kernel:ptx(...) -> string */
static int kernel_ptx(lua_State *L) {
  if (become_ordinary(L, 2)) return luacuda_kernel_ptx(L);
  push_subject(L);
  return luacuda_call_compiler(L, "ptx", 1, 0);
}

/* kernel:resources(options, ...) -> table */
static int kernel_resources(lua_State *L) {
  if (become_ordinary(L, 3)) return luacuda_kernel_resources(L);
  push_subject(L);
  return luacuda_answer_resources(L, NULL);
}

/* source:kernel(name [, signature]) -> kernel */
static int source_kernel(lua_State *L) {
  luacuda_check_object(L, 1, &source_kind);
  luacuda_text(L, luacuda_argument(2, "the name"));
  lua_settop(L, 3);
  if (!lua_isnil(L, 3)) luacuda_text(L, luacuda_argument(3, "the signature"));
  push_slot(L, 1, OPTIONS);
  lua_pushvalue(L, 2);
  luacuda_call_compiler(L, "note_kernel", 2, 0);
  return new_object(L, &kernel_kind, 1, 2);
}

/* source:module(ctx) -> module */
static int source_module(lua_State *L) {
  luacuda_check_object(L, 1, &source_kind);
  luacuda_arg_context(L, 2);
  push_for_context(L, 1, 2);
  return 1;
}

/* cuda.source(text [, options]) -> source */
static int new_source(lua_State *L) {
  luacuda_check_compile_arguments(L, 1);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, 2);
  luacuda_call_compiler(L, "copy_options", 2, -1);
  lua_replace(L, 2);
  return new_object(L, &source_kind, 0, 1);
}

void luacuda_register_sources(lua_State *L) {
  static const luaL_Reg of_sources[] = {{"kernel", source_kernel}, {"module", source_module}, {NULL, NULL}};
  static const luaL_Reg of_kernels[] = {{"launch", kernel_launch},
                                        {"bind", kernel_bind},
                                        {"ptx", kernel_ptx},
                                        {"resources", kernel_resources},
                                        {"attribute", kernel_attribute},
                                        {"occupancy", kernel_occupancy},
                                        {NULL, NULL}};
  luacuda_add_methods(L, &source_kind, of_sources);
  luacuda_add_methods(L, &kernel_kind, of_kernels);
  luacuda_set_function(L, "source", new_source);
}
