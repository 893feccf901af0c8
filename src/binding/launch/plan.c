/* Reads launch options and fits them to a kernel and its device. */
#include "binding/launch/plan.h"

#include "binding/image/signature.h"
#include "driver/invariant.h"

/* Larger blocks rarely run faster, and they leave more threads idle at the edges of the data. */
enum { MAX_CHOSEN_BLOCK = 256, WARP = 32 };

enum { GRID, BLOCK, THREADS, SHARED, STREAM, COOPERATIVE, UNKNOWN };
static const char *const OPTION_NAMES[] = {"grid", "block", "threads", "shared", "stream", "cooperative", NULL};

static inline lua_Integer read_count(lua_State *L, Value value, lua_Integer min) {
  lua_Integer count = lua_isinteger(L, value.index) ? lua_tointeger(L, value.index) : 0;
  return count > 0 ? count : luacuda_integer(L, value, min, LUA_MAXINTEGER);
}

static inline void read_axes(lua_State *L, Value value, lua_Integer min, lua_Integer dimension[3]) {
  lua_Integer count = 0, last = 0;
  for (lua_pushnil(L); lua_next(L, value.index); lua_pop(L, 1), count++) {
    lua_Integer axis = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (axis < 1 || axis > 3)
      axis = LUA_MAXINTEGER;
    else
      dimension[axis - 1] = read_count(L, (Value){value.index + 2, value.arg, value.name}, min);
    if (axis > last) last = axis;
  }
  if (count == 0 || count != last)
    luacuda_argument_error(L, value.arg, "%s must be a number or a sequence of one to three numbers", value.name);
}

/* The value is on top of the stack. */
static inline void read_dimension(lua_State *L, Value value, lua_Integer min, lua_Integer dimension[3]) {
  dimension[1] = dimension[2] = 1;
  int type = lua_type(L, value.index);
  if (type == LUA_TNUMBER)
    dimension[0] = read_count(L, value, min);
  else if (type == LUA_TTABLE)
    read_axes(L, value, min, dimension);
  else
    luacuda_bad_value(L, value, "a number or {x, y, z}");
}

static inline void read_threads(lua_State *L, Value value, LaunchOptions *options) {
  lua_Integer *threads = options->threads;
  read_dimension(L, value, 0, threads);
  options->is_empty = !threads[0] || !threads[1] || !threads[2];
  if (options->is_empty) threads[0] = threads[1] = threads[2] = 1;
}

/* Lua has one copy of each short string, so a key is known by its address. */
static inline int option_number(lua_State *L, const State *state, int key) {
  const void *name = lua_topointer(L, key);
  int number = 0;
  while (number < UNKNOWN && state->launch_options[number] != name) number++;
  return number;
}

void luacuda_intern_launch_options(lua_State *L) {
  State *state = luacuda_state(L);
  _Static_assert(sizeof state->launch_options / sizeof *state->launch_options == UNKNOWN, "one for each option");
  luacuda_push_registry_table(L, OPTION_NAMES, NULL);
  for (int number = 0; number < UNKNOWN; number++) {
    lua_pushstring(L, OPTION_NAMES[number]);
    state->launch_options[number] = lua_topointer(L, -1);
    lua_rawseti(L, -2, number + 1);
  }
  lua_pop(L, 1);
}

static inline Stream *read_stream(lua_State *L, State *state, Value value) {
  Object *object = luacuda_to_argument(L, state, value.index);
  if (!object || object->kind != &luacuda_stream_kind) return luacuda_optional_stream(L, value, NULL);
  luacuda_check_open(L, object);
  return (Stream *)object;
}

/* Reads the table in one pass, since this is most of the cost of kernel:launch. luacuda_read_options is called only to
 * raise the error for an unknown key. */
static void read_table(lua_State *L, State *state, int arg, LaunchOptions *options) {
  int key = options->stream_index + 1;
  for (lua_pushnil(L); lua_next(L, arg); lua_settop(L, key)) {
    int number = option_number(L, state, key);
    Value value = {key + 1, arg, OPTION_NAMES[number]};
    switch (number) {
    case GRID: read_dimension(L, value, 1, options->grid); break;
    case BLOCK: read_dimension(L, value, 1, options->block); break;
    case THREADS: read_threads(L, value, options); break;
    case SHARED: options->shared = luacuda_integer(L, value, 0, LUA_MAXINTEGER); break;
    case STREAM:
      options->stream = read_stream(L, state, value);
      lua_copy(L, value.index, options->stream_index);
      break;
    case COOPERATIVE: options->cooperative = luacuda_flag(L, value, false); break;
    default: luacuda_read_options(L, arg, OPTION_NAMES);
    }
  }
}

void luacuda_check_bind_arguments(lua_State *L) {
  luaL_argcheck(L, lua_gettop(L) <= 2, 3,
                "bind takes only options; give the arguments to the function that it returns");
}

void luacuda_read_launch_options(lua_State *L, State *state, int arg, LaunchOptions *options) {
  bool is_table = lua_istable(L, arg);
  if (!is_table) luacuda_read_options(L, arg, OPTION_NAMES);
  lua_pushnil(L);
  *options = (LaunchOptions){.stream_index = lua_gettop(L), .arg = (short)arg};
  if (is_table) read_table(L, state, arg, options);
  if (options->grid[0] && options->threads[0])
    luacuda_argument_error(L, arg, "give either grid, which counts blocks, or threads, which counts all the threads");
  if (!options->grid[0] && !options->block[0] && !options->threads[0])
    luacuda_argument_error(L, arg, "a launch needs a size: give threads, or grid and block");
}

int luacuda_function_attribute(lua_State *L, const Function *function, CUfunction_attribute attribute) {
  int value = 0;
  LUACUDA_CALL(L, function->module->object.context->handle, cuFuncGetAttribute, &value, attribute, function->handle);
  return value;
}

static int device_attribute(lua_State *L, const Function *function, int attribute) {
  int value = 0;
  LUACUDA_CALL_BARE(L, cuDeviceGetAttribute, &value, attribute, function->module->object.context->device);
  return value;
}

void luacuda_find_function(lua_State *L, Module *module, const char *entry, const char *name, Function *function) {
  CUfunction handle = NULL;
  LUACUDA_CALL(L, module->object.context->handle, cuModuleGetFunction, &handle, module->handle, entry);
  luacuda_describe_function(L, module, handle, name, function);
}

void luacuda_describe_function(lua_State *L, Module *module, CUfunction handle, const char *name, Function *function) {
  *function = (Function){.handle = handle, .module = module, .name = name};
  for (int axis = 0; axis < 3; axis++) {
    function->max_block[axis] = device_attribute(L, function, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
    function->max_grid[axis] = device_attribute(L, function, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
  }
  function->max_threads = luacuda_function_attribute(L, function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  int fixed = luacuda_function_attribute(L, function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  int usual = device_attribute(L, function, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  int on_request = device_attribute(L, function, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  function->allowed_shared = usual - fixed;
  function->max_shared = (on_request > usual ? on_request : usual) - fixed;
}

/* The limit belongs to the driver's function, which other kernel objects share, so it is only ever raised. */
void luacuda_allow_shared(lua_State *L, Function *function, lua_Integer shared, int arg) {
  if (shared > function->max_shared)
    luacuda_argument_error(L, arg, "shared is %I bytes; kernel '%s' can have at most %d on this device", shared,
                           function->name, function->max_shared);
  if (shared <= function->allowed_shared) return;
  const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  if (shared > luacuda_function_attribute(L, function, limit))
    LUACUDA_CALL(L, function->module->object.context->handle, cuFuncSetAttribute, function->handle, limit, (int)shared);
  function->allowed_shared = (int)shared;
}

/* The driver may answer 160, 192 or 224, which breaks a kernel that halves its block, so this is a power of two. */
static lua_Integer block_size(lua_State *L, Function *function, lua_Integer shared) {
  if (function->chosen_block == 0 || function->chosen_for_shared != shared) {
    int grid = 0, block = 0;
    LUACUDA_CALL(L, function->module->object.context->handle, cuOccupancyMaxPotentialBlockSize, &grid, &block,
                 function->handle, NULL, (size_t)shared, MAX_CHOSEN_BLOCK);
    function->chosen_block = 1;
    while (function->chosen_block <= block / 2) function->chosen_block *= 2;
    function->chosen_for_shared = shared;
  }
  return function->chosen_block;
}

static lua_Integer min(lua_Integer a, lua_Integer b) { return a < b ? a : b; }

static lua_Integer volume(const lua_Integer sizes[3]) { return sizes[0] * sizes[1] * sizes[2]; }

/* Doubles one side of the block while the side stays within `max_side` and the block within `max_threads`. */
static void grow(lua_Integer block[3], int axis, lua_Integer max_side, lua_Integer max_threads) {
  for (lua_Integer threads = volume(block); block[axis] <= max_side / 2 && threads <= max_threads / 2; threads *= 2)
    block[axis] *= 2;
}

/* Each side is a power of two, unless all the threads fit one warp or, in a cooperative launch, one block. */
static void choose_block(const Function *function, lua_Integer size, const lua_Integer threads[3], bool cooperative,
                         lua_Integer block[3]) {
  block[0] = block[1] = block[2] = 1;
  if (threads[0] <= size && threads[1] <= size && threads[2] <= size && volume(threads) <= size) {
    /* A small launch runs no spare threads: it is one block, or each side is a power of two that divides its count. */
    bool one_block = volume(threads) <= WARP || cooperative;
    for (int axis = 0; axis < 3; axis++)
      block[axis] = min(one_block ? threads[axis] : threads[axis] & -threads[axis], function->max_block[axis]);
    return;
  }
  if (threads[1] == 1 && threads[2] == 1 && threads[0] <= size * function->max_grid[0]) {
    block[0] = size;
    return;
  }
  /* First give each side the size that it needs for the grid to fit, even if the block then exceeds `size` threads. */
  for (int axis = 0; axis < 3; axis++)
    while (block[axis] * function->max_grid[axis] < threads[axis] && block[axis] <= function->max_block[axis] / 2 &&
           volume(block) <= function->max_threads / 2)
      block[axis] *= 2;
  /* Then grow x to a warp, so that a warp reads along one row. Then grow y and z, and give what is left to x. */
  grow(block, 0, min(threads[0], WARP), size);
  grow(block, 1, threads[1], size);
  grow(block, 2, min(threads[2], function->max_block[2]), size);
  grow(block, 0, threads[0], size);
}

static void fit(lua_State *L, int arg, const char *what, const lua_Integer sizes[3], const int max[3],
                unsigned out[3]) {
  for (int axis = 0; axis < 3; axis++) {
    if (sizes[axis] > max[axis])
      luacuda_argument_error(L, arg, "%s is %I in %c; this device takes at most %d", what, sizes[axis], 'x' + axis,
                             max[axis]);
    out[axis] = sizes[axis] > 0 ? (unsigned)sizes[axis] : 1;
  }
}

static void plan_block(lua_State *L, Function *function, const LaunchOptions *options, LaunchPlan *plan) {
  lua_Integer chosen[3];
  const lua_Integer *block = options->block;
  if (options->threads[0] && !block[0]) {
    choose_block(function, block_size(L, function, options->shared), options->threads, plan->cooperative, chosen);
    LUACUDA_ASSERT(volume(chosen) >= 1 && volume(chosen) <= function->max_threads);
    block = chosen;
  }
  fit(L, options->arg, "block", block, function->max_block, plan->block);
  lua_Integer threads = (lua_Integer)plan->block[0] * plan->block[1] * plan->block[2];
  if (threads > function->max_threads)
    luacuda_argument_error(L, options->arg, "block has %I threads; kernel '%s' takes at most %d", threads,
                           function->name, function->max_threads);
}

static void plan_grid(lua_State *L, const Function *function, const LaunchOptions *options, LaunchPlan *plan) {
  if (!options->threads[0]) {
    fit(L, options->arg, "grid", options->grid, function->max_grid, plan->grid);
    return;
  }
  lua_Integer grid[3];
  for (int axis = 0; axis < 3; axis++)
    grid[axis] = options->threads[axis] == 1 ? 1 : (options->threads[axis] - 1) / plan->block[axis] + 1;
  fit(L, options->arg, "the grid for these threads", grid, function->max_grid, plan->grid);
}

/* All blocks of a cooperative launch must be on the device at once. */
__attribute__((noinline)) static void check_resident(lua_State *L, const Function *function, const LaunchPlan *plan) {
  if (!device_attribute(L, function, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH))
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, NULL,
                  "kernel '%s' needs a cooperative launch, which this device does not support; "
                  "split the kernel in two where it synchronizes its grid",
                  function->name);
  int threads = (int)(plan->block[0] * plan->block[1] * plan->block[2]), each = 0;
  LUACUDA_CALL(L, function->module->object.context->handle, cuOccupancyMaxActiveBlocksPerMultiprocessor, &each,
               function->handle, threads, plan->shared);
  int max = each * device_attribute(L, function, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  lua_Integer blocks = (lua_Integer)plan->grid[0] * plan->grid[1] * plan->grid[2];
  if (blocks > max)
    luacuda_raise(L, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, NULL,
                  "the grid has %I blocks, but a cooperative launch of kernel '%s' fits at most %d blocks of %d on "
                  "this device, which is %d threads; launch no more, and let each thread loop over the data",
                  blocks, function->name, max, threads, max * threads);
}

void luacuda_plan_launch(lua_State *L, Function *function, const LaunchOptions *options, LaunchPlan *plan) {
  const Object *module = &function->module->object;
  luacuda_check_open(L, module);
  plan->stream = options->stream;
  plan->is_empty = options->is_empty;
  if (plan->stream && plan->stream->object.context->handle != module->context->handle)
    luacuda_argument_error(L, options->arg, "the stream belongs to another context than kernel '%s'", function->name);
  if (options->shared > function->allowed_shared) luacuda_allow_shared(L, function, options->shared, options->arg);
  plan->shared = (unsigned)options->shared;
  plan->cooperative = options->cooperative | function->always_cooperative;
  plan_block(L, function, options, plan);
  plan_grid(L, function, options, plan);
  if (plan->cooperative) check_resident(L, function, plan);
}

/* This call of the driver takes only a pointer to each parameter. */
void luacuda_issue_cooperative_launch(lua_State *L, const Function *function, const LaunchPlan *plan,
                                      const Timeline *timeline, void *bytes) {
  void *pointers[MAX_PARAMETERS];
  const ParameterOffsets *offsets = &function->offsets;
  const unsigned *grid = plan->grid, *block = plan->block;
  LUACUDA_ASSERT(offsets->stride > 0 && offsets->count <= MAX_PARAMETERS);
  for (ptrdiff_t i = 0; i < offsets->count; i++)
    pointers[i] = (char *)bytes + *(const uint16_t *)((const char *)offsets->first + i * offsets->stride);
  LUACUDA_CALL(L, timeline->context, cuLaunchCooperativeKernel, function->handle, grid[0], grid[1], grid[2], block[0],
               block[1], block[2], plan->shared, timeline->stream, offsets->count > 0 ? pointers : NULL);
}
