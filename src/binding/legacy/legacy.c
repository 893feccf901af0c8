/* Launches through a parameter block, and attachments to a context. */
#include "binding/launch/kernel.h"
#include "binding/legacy/texref.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"

#include <string.h>

/* The arguments of legacy.launch. */
enum { KERNEL = 1, OPTIONS, FIRST_ARGUMENT };

static void set_parameter(lua_State *L, const Kernel *kernel, const Parameter *parameter, PackedArguments *packed) {
  CUcontext context = kernel->object.context->handle;
  CUfunction function = kernel->function.handle;
  unsigned char *bytes = packed->bytes + parameter->offset;
  union {
    unsigned integer;
    float number;
  } word;
  memcpy(&word, bytes, sizeof word);
  if (parameter->kind == PARAMETER_INTEGER && parameter->size == sizeof word)
    LUACUDA_CALL(L, context, cuParamSeti, function, parameter->offset, word.integer);
  else if (parameter->kind == PARAMETER_FLOAT && parameter->size == sizeof word)
    LUACUDA_CALL(L, context, cuParamSetf, function, parameter->offset, word.number);
  else
    LUACUDA_CALL(L, context, cuParamSetv, function, parameter->offset, bytes, parameter->size);
}

/* The driver stores this state in the CUfunction, and any other launch of the function invalidates it. It is therefore
 * set again for every launch. */
static void set_state(lua_State *L, const Kernel *kernel, const LaunchPlan *plan, PackedArguments *packed) {
  CUcontext context = kernel->object.context->handle;
  CUfunction function = kernel->function.handle;
  const Slots *slots = kernel->slots;
  LUACUDA_CALL(L, context, cuFuncSetBlockShape, function, (int)plan->block[0], (int)plan->block[1],
               (int)plan->block[2]);
  LUACUDA_CALL(L, context, cuFuncSetSharedSize, function, plan->shared);
  for (int i = 0; i < slots->count; i++) set_parameter(L, kernel, &slots->slots[i].parameter, packed);
  LUACUDA_CALL(L, context, cuParamSetSize, function, (unsigned)slots->size);
  luacuda_pass_texrefs(L, kernel->function.module, function);
}

static void issue(lua_State *L, CUfunction function, const LaunchPlan *plan, const Timeline *timeline) {
  int width = (int)plan->grid[0], height = (int)plan->grid[1];
  if (timeline != timeline->default_stream)
    LUACUDA_CALL(L, timeline->context, cuLaunchGridAsync, function, width, height, timeline->stream);
  else if (width > 1 || height > 1)
    LUACUDA_CALL(L, timeline->context, cuLaunchGrid, function, width, height);
  else
    LUACUDA_CALL(L, timeline->context, cuLaunch, function);
}

/* legacy.launch(kernel, options, ...) */
static int legacy_launch(lua_State *L) {
  Kernel *kernel = luacuda_arg_kernel(L, KERNEL);
  int last = lua_gettop(L);
  LaunchOptions options;
  LaunchPlan plan;
  PackedArguments packed;
  luacuda_check_kernel_allowed(L, kernel);
  luacuda_read_launch_options(L, kernel->object.state, OPTIONS, &options);
  if (options.cooperative)
    luacuda_argument_error(L, OPTIONS, "a legacy launch cannot be cooperative; use kernel:launch");
  luacuda_plan_launch(L, &kernel->function, &options, &plan);
  if (plan.grid[2] > 1)
    luacuda_argument_error(L, OPTIONS, "a legacy grid has two dimensions, and this one is %d deep; use kernel:launch",
                           (int)plan.grid[2]);
  Timeline *timeline = luacuda_begin_launch(L, &kernel->function, &plan);
  luacuda_refuse_in_capture(L, timeline, "a legacy launch");
  luacuda_pack_arguments(L, kernel->slots, FIRST_ARGUMENT, last, kernel->object.context, timeline, &packed);
  luacuda_mark_module_in_use(L, KERNEL, kernel->function.module, timeline);
  set_state(L, kernel, &plan, &packed);
  issue(L, kernel->function.handle, &plan, timeline);
  return 0;
}

/* Dropping the last reference destroys the context, which also pops it. Ours is the last only if the context's owner
 * has already detached. */
static void detach(lua_State *L, Object *object) {
  (void)L;
  CUcontext handle = object->context->handle, top = handle;
  if (LUACUDA_TRY_BARE(cuCtxPushCurrent, handle).result) return;
  (void)LUACUDA_TRY_BARE(cuCtxDetach, handle);
  (void)LUACUDA_TRY_BARE(cuCtxGetCurrent, &top);
  if (top == handle) luacuda_leave(CUDA_SUCCESS);
}

static void describe_attachment(lua_State *L, Object *object) {
  lua_pushfstring(L, "to a context of device %d", object->context->device);
}

static const Field attachment_fields[] = {{"context", luacuda_context_field}, {NULL, NULL}};

/* One reference to a context, from cuCtxAttach. As an object, it lets a script drop only the references that it took,
 * and each only once. */
static const Kind attachment_kind = {.name = "attachment",
                                     .size = sizeof(Object),
                                     .fields = attachment_fields,
                                     .release = detach,
                                     .release_may_block = true,
                                     .describe = describe_attachment};

/* legacy.attach(context) -> attachment */
static int legacy_attach(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  luacuda_no_more_arguments(L, 2);
  Object *attachment = luacuda_new_object(L, &attachment_kind, 1);
  luacuda_check_open(L, &ctx->object);
  CUcontext attached = NULL;
  LUACUDA_CALL(L, ctx->handle, cuCtxAttach, &attached, 0);
  return luacuda_opened(attachment);
}

/* legacy.detach(attachment) */
static int legacy_detach(lua_State *L) {
  luacuda_close_object(L, luacuda_check_object(L, 1, &attachment_kind), OBJECT_CLOSED);
  return 0;
}

void luacuda_register_legacy(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"launch", legacy_launch}, {"attach", legacy_attach}, {"detach", legacy_detach}, {NULL, NULL}};
  luacuda_add_methods(L, &attachment_kind, NULL);
  luaL_newlib(L, functions);
  luacuda_register_texrefs(L);
  lua_setfield(L, -2, "legacy");
}
