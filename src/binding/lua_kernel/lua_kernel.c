/* Kernels written in Lua: finds or compiles the variant that suits a launch, and launches it.
 *
 * A variant (variant.h) is the kernel compiled for one list of argument types and one set of upvalue values. A kernel
 * caches up to MAX_VARIANTS of them and evicts the least recently used. The subject is the user's Lua function. A
 * launch classifies its arguments (classify.h), looks for a variant with the same types whose guard (upvalues.h) finds
 * the upvalues unchanged, and otherwise calls the compiler in lua/cuda/gpu. It then loads the variant into the context
 * if necessary, and takes the steps of launch/plan.h. */
#include "binding/lua_kernel/lua_kernel.h"

#include "binding/compile/compile.h"
#include "binding/context/kernel_fault.h"
#include "binding/launch/kernel.h"
#include "binding/lifetime/metatable.h"
#include "binding/lua_kernel/variant.h"
#include "binding/register.h"
#include "driver/invariant.h"

#include <string.h>

enum { MAX_VARIANTS = 32, MAX_BLOCK_THREADS = 1024 };

/* A kernel's LUACUDA_PAYLOAD slot holds its store: a table that keeps its function, its compiler, and each variant with
 * that variant's anchors (upvalues.h). These are the indices in that table. */
enum { SUBJECT = 1, COMPILER, FIRST_ANCHORS, FIRST_VARIANT = FIRST_ANCHORS + MAX_VARIANTS };

typedef struct LuaKernel {
  Object object;
  Variant *variants[MAX_VARIANTS];
  int count, last;
  uint64_t clock;
  TypeHint hint; /* the types of the last variant */
} LuaKernel;

/* A launch's options, with a cached plan. `planned_for` is the serial of the loaded variant that the plan is for. */
typedef struct Launcher {
  LuaKernel *kernel;
  LaunchOptions options;
  bool wide;
  uint64_t planned_for;
  LaunchPlan plan;
} Launcher;

/* The stack indices of the kernel's store, its Lua function and the launch's stream. */
typedef struct Frame {
  int store, subject, stream;
} Frame;

static void describe_kernel(lua_State *L, Object *object) {
  int count = ((LuaKernel *)object)->count;
  lua_pushfstring(L, "in Lua, %d variant%s compiled", count, count == 1 ? "" : "s");
}

static const Kind lua_kernel_kind = {.name = "kernel",
                                     .size = sizeof(LuaKernel),
                                     .describe = describe_kernel,
                                     .frees_nothing = true,
                                     .is_cheap = true,
                                     .has_own_metatable = true};

/* Whether the variant at `slot` suits the launch. This may leave values on the stack. It may also run Lua code, which
 * could launch this kernel and evict the variant. */
static inline bool try_variant(lua_State *L, const LuaKernel *kernel, int slot, Frame frame,
                               const ArgumentTypes *types) {
  const Variant *variant = kernel->variants[slot];
  if (!luacuda_same_types(&variant->types, types)) return false;
  lua_rawgeti(L, frame.store, FIRST_ANCHORS + slot);
  return luacuda_upvalues_unchanged(L, variant->guard, frame.subject) && kernel->variants[slot] == variant;
}

static int free_slot(const LuaKernel *kernel) {
  if (kernel->count < MAX_VARIANTS) return kernel->count;
  int oldest = 0;
  for (int slot = 1; slot < MAX_VARIANTS; slot++)
    if (kernel->variants[slot]->used < kernel->variants[oldest]->used) oldest = slot;
  return oldest;
}

static int add_variant(lua_State *L, LuaKernel *kernel, Frame frame, const Arguments *arguments) {
  luaL_checkstack(L, 2 * LUA_MINSTACK, "compiling a kernel");
  lua_rawgeti(L, frame.store, COMPILER);
  Variant *variant = luacuda_new_variant(L, lua_gettop(L), frame.subject, arguments);
  int slot = free_slot(kernel); /* only now: compiling may have launched this kernel, from a finalizer */
  LUACUDA_ASSERT(slot <= kernel->count && slot < MAX_VARIANTS);
  luacuda_push_variant_anchors(L, -1);
  lua_rawseti(L, frame.store, FIRST_ANCHORS + slot);
  lua_rawseti(L, frame.store, FIRST_VARIANT + slot);
  kernel->variants[slot] = variant;
  if (slot == kernel->count) kernel->count++;
  return slot;
}

__attribute__((noinline)) static void change_variant(lua_State *L, LuaKernel *kernel, Frame frame,
                                                     const Arguments *arguments, int last) {
  const ArgumentTypes *types = &arguments->types;
  int slot = 0;
  luaL_checkstack(L, LUA_MINSTACK, "choosing a kernel's variant");
  for (int top = lua_gettop(L); slot < kernel->count; slot++, lua_settop(L, top))
    if (slot != last && try_variant(L, kernel, slot, frame, types)) break;
  kernel->last = slot < kernel->count ? slot : add_variant(L, kernel, frame, arguments);
  kernel->variants[kernel->last]->used = ++kernel->clock;
  memcpy(kernel->hint.types.of, types->of, (size_t)types->count * sizeof *types->of);
}

/* Finds or compiles the variant for these arguments, and sets `kernel->last` to its slot. */
__attribute__((always_inline)) static inline void choose_variant(lua_State *L, LuaKernel *kernel, Frame frame,
                                                                 const Arguments *arguments) {
  int last = kernel->last;
  if (kernel->count && try_variant(L, kernel, last, frame, &arguments->types))
    kernel->last = last;
  else
    change_variant(L, kernel, frame, arguments, last);
}

/* Pushes the last variant as loaded into the context of the object at `owner`. */
static Loaded *push_loaded(lua_State *L, LuaKernel *kernel, Frame frame, int owner) {
  luaL_checkstack(L, 2 * LUA_MINSTACK, "loading a kernel");
  lua_rawgeti(L, frame.store, FIRST_VARIANT + kernel->last);
  luacuda_push_owning_context(L, owner);
  int top = lua_gettop(L);
  Loaded *loaded = luacuda_load_variant(L, top - 1, top);
  if (!loaded->serial) loaded->serial = ++kernel->clock;
  return loaded;
}

static inline int launch(lua_State *L, Launcher *launcher, Frame frame, int first, int last) {
  LuaKernel *kernel = launcher->kernel;
  const Stream *stream = launcher->options.stream;
  Arguments arguments;
  luacuda_check_open(L, stream ? &stream->object : &kernel->object);
  luacuda_classify(L, first, last, &kernel->hint, &arguments);
  if (!stream && !arguments.some_buffer)
    luaL_error(L, "a Lua kernel runs in the context of its first buffer or of its stream, and this launch has neither; "
                  "pass a buffer, or give the `stream` option");
  const Context *ctx =
      stream ? stream->object.context : arguments.values[arguments.some_buffer - first].buffer->object.context;
  arguments.types.wide_launch = launcher->wide;
  arguments.types.rules = luacuda_kernel_rules(ctx);
  choose_variant(L, kernel, frame, &arguments);
  const Variant *variant = kernel->variants[kernel->last];
  LUACUDA_ASSERT(luacuda_same_types(&variant->types, &arguments.types));
  for (int i = 0; i < variant->layout->hidden; i++)
    arguments.values[LUACUDA_MAX_ARGUMENTS + i].integer = luacuda_hidden_bits(variant->guard, i);
  Loaded *loaded = variant->loaded;
  if (variant->loaded_in != ctx->id || ctx->object.state->recordings) /* a graph must be able to keep it */
    loaded = push_loaded(L, kernel, frame, stream ? frame.stream : arguments.some_buffer);
  if (launcher->planned_for != loaded->serial) {
    launcher->planned_for = 0;
    luacuda_plan_launch(L, &loaded->function, &launcher->options, &launcher->plan);
    launcher->planned_for = loaded->serial;
  }
  _Alignas(16) unsigned char bytes[8 * LUACUDA_MAX_PACKED_PARAMETERS];
  LUACUDA_ASSERT(loaded->layout == variant->layout && loaded->layout->size <= sizeof bytes);
  Timeline *timeline = luacuda_begin_launch(L, &loaded->function, &launcher->plan);
  luacuda_pack_parameters(L, loaded->layout, &arguments, ctx, timeline, loaded->faults, bytes);
  luacuda_issue_launch(L, -1, &loaded->function, &launcher->plan, timeline, bytes, loaded->layout->size);
  return 0;
}

/* Whether a thread's x could pass LUACUDA_NARROW, whichever block is chosen. */
static bool is_wide(const LaunchOptions *options) {
  if (options->threads[0]) return options->threads[0] > LUACUDA_NARROW - MAX_BLOCK_THREADS;
  return options->grid[0] > LUACUDA_NARROW / (options->block[0] ? options->block[0] : 1);
}

/* Pushes the store and the subject of the kernel at 1. */
static Frame push_frame(lua_State *L) {
  lua_getiuservalue(L, 1, LUACUDA_PAYLOAD);
  lua_rawgeti(L, -1, SUBJECT);
  int top = lua_gettop(L);
  return (Frame){.store = top - 1, .subject = top};
}

/* Reads the kernel at 1 and the options at `arg`, and pushes the store and the subject among other things. */
static Frame start_launcher(lua_State *L, int arg, Launcher *launcher) {
  launcher->kernel = luacuda_check_object(L, 1, &lua_kernel_kind);
  luacuda_read_launch_options(L, launcher->kernel->object.state, arg, &launcher->options);
  launcher->wide = is_wide(&launcher->options);
  launcher->planned_for = 0;
  Frame frame = push_frame(L);
  frame.stream = launcher->options.stream_index;
  return frame;
}

/* kernel:launch(options, ...) */
static int kernel_launch(lua_State *L) {
  int last = lua_gettop(L);
  Launcher launcher;
  Frame frame = start_launcher(L, 2, &launcher);
  return launch(L, &launcher, frame, 3, last);
}

/* core.launch_lua_kernel(kernel, fn, options, ...) launches with `fn` as the kernel's function, for gpu.map and
 * gpu.reduce. `fn` must have the same bytecode in every call for that kernel. */
static int launch_with_function(lua_State *L) {
  int last = lua_gettop(L);
  Launcher launcher;
  luaL_checktype(L, 2, LUA_TFUNCTION);
  Frame frame = start_launcher(L, 3, &launcher);
  frame.subject = 2;
  return launch(L, &launcher, frame, 4, last);
}

void luacuda_launch_over(lua_State *L, const Shape *shape, int first) {
  int last = lua_gettop(L);
  Launcher launcher = {
      .kernel = luacuda_check_object(L, 1, &lua_kernel_kind),
      .options.threads = {(lua_Integer)shape->width, (lua_Integer)shape->height, (lua_Integer)shape->depth}};
  launcher.wide = is_wide(&launcher.options);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_getiuservalue(L, 1, LUACUDA_PAYLOAD);
  launch(L, &launcher, (Frame){.store = last + 1, .subject = 2}, first, last);
}

static int bound_launch(lua_State *L) {
  Launcher *launcher = lua_touserdata(L, lua_upvalueindex(1));
  const Frame frame = {.store = lua_upvalueindex(2), .subject = lua_upvalueindex(3), .stream = lua_upvalueindex(4)};
  luacuda_check_open(L, &launcher->kernel->object);
  return launch(L, launcher, frame, 1, lua_gettop(L));
}

/* kernel:bind(options) -> function(...) */
static int kernel_bind(lua_State *L) {
  luacuda_check_bind_arguments(L);
  lua_settop(L, 2);
  Launcher *launcher = lua_newuserdatauv(L, sizeof *launcher, 0);
  Frame frame = start_launcher(L, 2, launcher);
  lua_pushvalue(L, 3);
  lua_pushvalue(L, frame.store);
  lua_pushvalue(L, frame.subject);
  lua_pushvalue(L, frame.stream);
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, bound_launch, 5);
  return 1;
}

/* Classifies arguments that are given without a launch. */
static void classify_example(lua_State *L, LuaKernel *kernel, int first, Arguments *arguments) {
  luacuda_classify(L, first, lua_gettop(L), &kernel->hint, arguments);
  const Object *buffer = arguments->some_buffer ? luacuda_to_object(L, arguments->some_buffer) : NULL;
  arguments->types.rules = buffer ? luacuda_kernel_rules(buffer->context) : 0;
}

/* kernel:ptx(...) -> string */
static int kernel_ptx(lua_State *L) {
  LuaKernel *kernel = luacuda_check_object(L, 1, &lua_kernel_kind);
  Arguments arguments;
  classify_example(L, kernel, 2, &arguments);
  Frame frame = push_frame(L);
  choose_variant(L, kernel, frame, &arguments);
  lua_rawgeti(L, frame.store, FIRST_VARIANT + kernel->last);
  const Object *buffer = arguments.some_buffer ? luacuda_to_object(L, arguments.some_buffer) : NULL;
  luacuda_push_variant_ptx(L, lua_gettop(L), buffer ? buffer->context : NULL);
  return 1;
}

/* kernel:resources(options, ...) -> table. With no launch arguments, it describes the latest variant. */
static int kernel_resources(lua_State *L) {
  LuaKernel *kernel = luacuda_check_object(L, 1, &lua_kernel_kind);
  if (lua_gettop(L) < 2) lua_settop(L, 2);
  bool wants_latest = lua_gettop(L) == 2 && kernel->count;
  Arguments arguments;
  classify_example(L, kernel, 3, &arguments);
  Frame frame = push_frame(L);
  if (!wants_latest) choose_variant(L, kernel, frame, &arguments);
  luaL_checkstack(L, LUA_MINSTACK, "describing a kernel");
  lua_rawgeti(L, frame.store, FIRST_VARIANT + kernel->last);
  int variant = lua_gettop(L);
  const Loaded *loaded = wants_latest ? luacuda_push_latest_loaded(L, variant) : NULL;
  const Object *member = arguments.some_buffer ? luacuda_to_object(L, arguments.some_buffer)
                         : loaded              ? &loaded->function.module->object
                                               : NULL;
  lua_newtable(L);
  luacuda_push_variant_ptx(L, variant, NULL);
  lua_setfield(L, -2, "ptx");
  luacuda_push_variant_name(L, variant);
  lua_setfield(L, -2, "entry");
  return luacuda_answer_resources(L, member ? member->context : NULL);
}

/* Returns the variant's function for the launch arguments from index 3 on or, if there are none, that of the latest
 * variant. Its owner stays on the stack. */
static Function *function_to_query(lua_State *L) {
  LuaKernel *kernel = luacuda_check_object(L, 1, &lua_kernel_kind);
  if (lua_gettop(L) < 2) lua_settop(L, 2);
  int last = lua_gettop(L);
  Arguments arguments;
  classify_example(L, kernel, 3, &arguments);
  Frame frame = push_frame(L);
  Loaded *loaded = NULL;
  if (arguments.some_buffer) {
    choose_variant(L, kernel, frame, &arguments);
    loaded = push_loaded(L, kernel, frame, arguments.some_buffer);
  } else if (last == 2 && kernel->count) {
    lua_rawgeti(L, frame.store, FIRST_VARIANT + kernel->last);
    loaded = luacuda_push_latest_loaded(L, lua_gettop(L));
  }
  if (!loaded)
    luacuda_argument_error(L, 3, "a Lua kernel's code depends on its arguments; give them here, or launch it first");
  luacuda_check_open(L, &loaded->function.module->object);
  return &loaded->function;
}

/* kernel:attribute(name, ...) -> integer */
static int kernel_attribute(lua_State *L) { return luacuda_answer_attribute(L, function_to_query(L)); }

/* kernel:occupancy([shared, ...]) -> block size, min grid size */
static int kernel_occupancy(lua_State *L) { return luacuda_answer_occupancy(L, function_to_query(L)); }

/* core.lua_kernel(fn, compile) -> kernel. compile(fn, types, wide, interruptible, must_check) gives a guard, a name,
 * PTX and parameters. */
static int new_kernel(lua_State *L) {
  luaL_checktype(L, COMPILER, LUA_TFUNCTION);
  lua_settop(L, COMPILER);
  LuaKernel *kernel = luacuda_new_object(L, &lua_kernel_kind, 0);
  kernel->object.has_owner = true; /* so that closing lets go of the store */
  kernel->hint.state = kernel->object.state;
  lua_createtable(L, FIRST_VARIANT + MAX_VARIANTS, 0); /* whole, so that adding a variant cannot fail half way */
  for (int slot = SUBJECT; slot <= COMPILER; slot++) {
    lua_pushvalue(L, slot);
    lua_rawseti(L, -2, slot);
  }
  lua_setiuservalue(L, -2, LUACUDA_PAYLOAD);
  return luacuda_opened(&kernel->object);
}

/* core.variant_name(kernel, fn, ...) -> the name that the compiler gave the variant for `fn` and these arguments.
 * Nothing is loaded or launched, so a compiler can use the name to report what it found. */
static int variant_name(lua_State *L) {
  LuaKernel *kernel = luacuda_check_object(L, 1, &lua_kernel_kind);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  Arguments arguments;
  luacuda_classify(L, 3, lua_gettop(L), &kernel->hint, &arguments);
  Frame frame = push_frame(L);
  frame.subject = 2;
  choose_variant(L, kernel, frame, &arguments);
  lua_rawgeti(L, frame.store, FIRST_VARIANT + kernel->last);
  luacuda_push_variant_name(L, -1);
  return 1;
}

void luacuda_register_lua_kernels(lua_State *L) {
  static const luaL_Reg methods[] = {{"launch", kernel_launch},
                                     {"bind", kernel_bind},
                                     {"ptx", kernel_ptx},
                                     {"attribute", kernel_attribute},
                                     {"occupancy", kernel_occupancy},
                                     {"resources", kernel_resources},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"upvalue_guard", luacuda_new_guard}, {"lua_kernel", new_kernel}, {"variant_name", variant_name}, {NULL, NULL}};
  luacuda_add_methods(L, &lua_kernel_kind, methods);
  luacuda_register_fault_reporters(L);
  luaL_setfuncs(L, functions, 0);
  luacuda_push_internal_function(L, launch_with_function);
  lua_setfield(L, -2, "launch_lua_kernel");
}
