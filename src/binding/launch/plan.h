/* The steps of a launch that do not depend on its arguments. The options are what the user asked for, and the plan is
 * the grid, block and shared memory that result for one function on its device. A launch goes as follows:
 *
 *   luacuda_read_launch_options(L, state, 2, &options);      any time; needs no context
 *   luacuda_plan_launch(L, function, &options, &plan);       once for these options and this function
 *   Timeline *timeline = luacuda_begin_launch(L, function, &plan); after the last Lua allocation
 *   ...pack the parameters, and mark each object among them as in use on `timeline`...
 *   luacuda_issue_launch(L, holder, function, &plan, timeline, bytes, size);
 */
#ifndef LUACUDA_BINDING_LAUNCH_PLAN_H
#define LUACUDA_BINDING_LAUNCH_PLAN_H

#include "binding/module/module.h"
#include "binding/stream/current_stream.h"

/* A dimension that was not given is all 0. */
typedef struct LaunchOptions {
  lua_Integer grid[3], block[3], threads[3], shared;
  bool is_empty;    /* `threads` has a 0, which is stored as 1 */
  Stream *stream;   /* or NULL; keep its handle reachable for as long as these options or their plan */
  int stream_index; /* where that handle, or nil, was left on the stack */
  short arg;        /* the argument that errors name */
  bool cooperative;
} LaunchOptions;

/* Where each parameter starts in the packed bytes, as a view of the `offset` fields in an array of structs. */
typedef struct ParameterOffsets {
  const uint16_t *first;
  int count, stride;
} ParameterOffsets;

/* A kernel's entry point and its limits. Valid while the module's handle is reachable. */
typedef struct Function {
  CUfunction handle;
  Module *module;
  const char *name; /* for messages */
  int max_threads, max_block[3], max_grid[3];
  int allowed_shared, max_shared; /* dynamic shared memory: the current limit, and the max it can be raised to */
  int chosen_block;               /* the cached block size for `threads`, or 0 */
  lua_Integer chosen_for_shared;  /* the dynamic shared memory that it was chosen for */
  ParameterOffsets offsets;       /* set by whoever lays out the parameters, for cooperative launches */
  bool always_cooperative;        /* its code needs every launch to be cooperative */
} Function;

typedef struct LaunchPlan {
  unsigned grid[3], block[3], shared;
  bool cooperative;
  bool is_empty; /* the arguments are checked, but nothing runs */
  Stream *stream;
} LaunchPlan;

/* Pushes the stream or nil. Allocates nothing. */
void luacuda_read_launch_options(lua_State *L, State *state, int arg, LaunchOptions *options);

/* Raises if kernel:bind was given more than its options. */
void luacuda_check_bind_arguments(lua_State *L);

/* Call this once, before any options are read. */
void luacuda_intern_launch_options(lua_State *L);

/* Looks `entry` up in an open module. `name` must outlive `function`. Allocates nothing. */
void luacuda_find_function(lua_State *L, Module *module, const char *entry, const char *name, Function *function);

/* The same for a handle that is already known. */
void luacuda_describe_function(lua_State *L, Module *module, CUfunction handle, const char *name, Function *function);

int luacuda_function_attribute(lua_State *L, const Function *function, CUfunction_attribute attribute);

/* Lets the function have this much dynamic shared memory, or raises an error about argument `arg`. */
void luacuda_allow_shared(lua_State *L, Function *function, lua_Integer shared, int arg);

/* Chooses the block if need be, and checks the options against the function's limits and its context. */
void luacuda_plan_launch(lua_State *L, Function *function, const LaunchOptions *options, LaunchPlan *plan);

/* Checks that the module and the stream are still open, and begins the operation. */
static inline Timeline *luacuda_begin_launch(lua_State *L, const Function *function, const LaunchPlan *plan) {
  luacuda_check_open(L, &function->module->object);
  if (plan->stream) luacuda_check_open(L, &plan->stream->object);
  return luacuda_begin_work(L, plan->stream, function->module->object.context);
}

/* Kernels can pass data to each other through their module's variables. A launch therefore counts as a write to a
 * module that has any, which orders it with the module's other launches. */
static inline void luacuda_mark_module_in_use(lua_State *L, int holder, Module *module, Timeline *timeline) {
  luacuda_mark_in_use(L, holder, &module->object, module->has_variables ? ACCESS_WRITE : ACCESS_READ, timeline);
}

/* The part of luacuda_issue_launch that calls the driver for a cooperative launch. */
void luacuda_issue_cooperative_launch(lua_State *L, const Function *function, const LaunchPlan *plan,
                                      const Timeline *timeline, void *bytes);

/* `holder` is the index of a value that keeps the module's handle alive. `bytes` holds each parameter at its alignment,
 * and `size` is where the last one ends. The driver takes them as one block, so it cannot read past their end. */
static inline void luacuda_issue_launch(lua_State *L, int holder, const Function *function, const LaunchPlan *plan,
                                        Timeline *timeline, void *bytes, size_t size) {
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  const unsigned *grid = plan->grid, *block = plan->block;
  if (plan->is_empty) return;
  luacuda_mark_module_in_use(L, holder, function->module, timeline);
  if (plan->cooperative) {
    luacuda_issue_cooperative_launch(L, function, plan, timeline, bytes);
    return;
  }
  LUACUDA_CALL(L, timeline->context, cuLaunchKernel, function->handle, grid[0], grid[1], grid[2], block[0], block[1],
               block[2], plan->shared, timeline->stream, NULL, size > 0 ? extra : NULL);
}

#endif
