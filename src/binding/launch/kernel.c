/* Finds a kernel and its signature, and launches it.
 *
 * The signature lists the parameters' types, and each launch is checked against it. The types come from the script,
 * from a mangled name or from the PTX. The layout, which is the parameters' sizes and offsets, comes from the PTX or
 * from the driver, and the types must agree with it. */
#include "binding/launch/kernel.h"

#include "binding/base/table.h"
#include "binding/compile/compile.h"
#include "binding/context/kernel_fault.h"
#include "binding/image/demangle.h"
#include "binding/lifetime/metatable.h"
#include "binding/module/symbols.h"

#include <string.h>

/* The arguments of mod:kernel. */
enum { NAME = 2, SIGNATURE };

/* Parameters aligned beyond this lie where the device's architecture puts them, which only the driver knows. */
enum { MAX_PORTABLE_ALIGNMENT = 16 };

/* Sizes and offsets, from a driver of CUDA 12.4 or later. */
static bool drivers_layout(const Function *function, Signature *layout) {
  CUcontext context = function->module->object.context->handle;
  layout->count = 0;
  for (layout->size = 0;;) {
    size_t offset = 0, size = 0;
    CUresult result = LUACUDA_TRY(context, cuFuncGetParamInfo, function->handle, layout->count, &offset, &size).result;
    if (result) return result == CUDA_ERROR_INVALID_VALUE;
    if (offset < layout->size || size == 0 || offset + size > MAX_PARAMETER_BYTES) return false;
    Parameter parameter = {PARAMETER_UNKNOWN, TYPE_ANY, 1, false, (uint16_t)size, 1, (uint16_t)offset};
    if (!luacuda_signature_add(layout, parameter)) return false;
    layout->size = offset + size;
  }
}

/* `layout` is scratch. */
static bool lay_out(const Function *function, bool from_ptx, Signature *signature, Signature *layout,
                    Problem *problem) {
  bool portable = from_ptx;
  for (int i = 0; i < signature->count; i++)
    portable = portable && signature->parameters[i].align <= MAX_PORTABLE_ALIGNMENT;
  if (portable || !drivers_layout(function, layout)) return luacuda_signature_lay_out(signature, problem);
  if (!luacuda_signature_merge(signature, layout, problem) || !luacuda_signature_lay_out(signature, problem))
    return false;
  for (int i = 0; i < layout->count; i++) signature->parameters[i].offset = layout->parameters[i].offset;
  signature->size = layout->size;
  return true;
}

/* What is known about an entry's parameters. Each string may be NULL. */
typedef struct SignatureSources {
  const char *given;      /* the script's signature */
  const char *mangled;    /* a name that may spell the types */
  const char *parameters; /* the list in the PTX */
} SignatureSources;

static void settle_signature(lua_State *L, const Function *function, SignatureSources sources, Signature *signature) {
  Signature layout;
  Problem problem;
  const char *name = function->name, *ptx = sources.parameters;
  if (ptx && !luacuda_ptx_signature((Span){ptx, strlen(ptx)}, &layout, &problem))
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, NULL, "kernel '%s': %s", name, problem.text);
  if (sources.given) {
    if (!luacuda_signature_parse(sources.given, strlen(sources.given), signature, &problem) ||
        (ptx && !luacuda_signature_merge(signature, &layout, &problem)) ||
        !lay_out(function, ptx, signature, &layout, &problem))
      luacuda_argument_error(L, SIGNATURE, "bad signature for kernel '%s': %s", name, problem.text);
    return;
  }
  bool typed = luacuda_mangled_signature(sources.mangled, strlen(sources.mangled), signature);
  if (ptx && !(typed && luacuda_signature_merge(signature, &layout, &problem))) *signature = layout;
  if (!ptx && !typed) luacuda_problem(&problem, "its image does not say what it takes");
  if (!(ptx || typed) || !lay_out(function, ptx, signature, &layout, &problem))
    luacuda_argument_error(L, SIGNATURE, "kernel '%s' needs a signature, such as \"i32, f32, f32*\": %s", name,
                           problem.text);
}

/* Gives the entry for `name`, and the index of the module that has it, which may have to be compiled first. */
static const char *find_entry(lua_State *L, const char *name, int *owner) {
  *owner = luacuda_catalog_push_current(L, 1);
  const char *entry = luacuda_catalog_entry(L, *owner, name);
  if (!entry && strpbrk(name, "<(:&") && luacuda_instantiate(L, 1, NAME)) {
    *owner = lua_gettop(L);
    entry = luacuda_catalog_entry(L, *owner, name);
  }
  if (!entry && !luacuda_arg_module(L, *owner)->has_unlisted) luacuda_catalog_refuse(L, *owner, name);
  return entry ? entry : name;
}

/* The fault records of the context of the module at 1, if any parameter is a checked pitched<T>. */
static FaultTable *fault_table_for(lua_State *L, const Signature *signature) {
  for (const Parameter *at = signature->parameters; at < signature->parameters + signature->count; at++) {
    if (at->kind != PARAMETER_PITCHED || at->size != CHECKED_PITCHED_SIZE) continue;
    luacuda_push_owning_context(L, 1);
    luacuda_push_fault_reporter(L, lua_gettop(L));
    FaultTable *table = luacuda_fault_table(L, lua_gettop(L));
    lua_pop(L, 2);
    return table;
  }
  return NULL;
}

int luacuda_module_kernel(lua_State *L) {
  Module *asked = luacuda_arg_module(L, 1);
  const char *name = luacuda_text(L, luacuda_argument(NAME, "the name"));
  Value given = luacuda_argument(SIGNATURE, "the signature");
  SignatureSources sources = {.given = luacuda_given(L, given) ? luacuda_text(L, given) : NULL};
  int owner;
  const char *entry = find_entry(L, name, &owner), *probe = luacuda_catalog_find(L, owner, CATALOG_PROBES, entry);
  sources.mangled = probe ? probe : entry;
  sources.parameters = luacuda_catalog_find(L, owner, CATALOG_PARAMETERS, entry);

  int current = luacuda_catalog_push_current(L, 1);
  Kernel *kernel = luacuda_new_object(L, &luacuda_kernel_kind, owner);
  Signature signature;
  luacuda_find_function(L, luacuda_arg_module(L, owner), entry, name, &kernel->function);
  settle_signature(L, &kernel->function, sources, &signature);
  Slots *slots = luacuda_new_slots(L, &signature, name);
  lua_setiuservalue(L, -2, LUACUDA_PAYLOAD);
  slots->faults = fault_table_for(L, &signature);
  kernel->slots = slots;
  kernel->function.name = kernel->slots->kernel;
  kernel->function.offsets =
      (ParameterOffsets){&kernel->slots->slots[0].parameter.offset, signature.count, sizeof(Slot)};
  kernel->object.resource = kernel->object.parent;
  luacuda_check_open(L, kernel->object.parent);
  if (lua_rawequal(L, owner, current)) asked->in_use = true;
  return luacuda_opened(&kernel->object);
}

Kernel *luacuda_borrow_kernel(lua_State *L, const char *call, int module, CUfunction handle, const char *name,
                              const char *signature) {
  Kernel *kernel = luacuda_new_object(L, &luacuda_kernel_kind, module);
  Signature types, layout;
  Problem problem;
  luacuda_check_open(L, kernel->object.parent);
  luacuda_describe_function(L, (Module *)kernel->object.parent, handle, name, &kernel->function);
  if (!luacuda_signature_parse(signature, strlen(signature), &types, &problem) ||
      !lay_out(&kernel->function, false, &types, &layout, &problem))
    luacuda_raise(L, CUDA_ERROR_INVALID_VALUE, call, "bad signature for kernel '%s': %s", name, problem.text);
  kernel->slots = luacuda_new_slots(L, &types, name);
  lua_setiuservalue(L, -2, LUACUDA_PAYLOAD);
  kernel->function.name = kernel->slots->kernel;
  kernel->object.resource = kernel->object.parent;
  kernel->is_lent = true;
  luacuda_check_open(L, kernel->object.parent);
  luacuda_opened(&kernel->object);
  return kernel;
}

static inline int launch(lua_State *L, int holder, const Kernel *kernel, const LaunchPlan *plan, int first, int last) {
  PackedArguments packed;
  luacuda_check_kernel_allowed(L, kernel);
  Timeline *timeline = luacuda_begin_launch(L, &kernel->function, plan);
  luacuda_pack_arguments(L, kernel->slots, first, last, kernel->object.context, timeline, &packed);
  luacuda_issue_launch(L, holder, &kernel->function, plan, timeline, packed.bytes, kernel->slots->size);
  return 0;
}

/* kernel:launch(options, ...) */
static int kernel_launch(lua_State *L) {
  Kernel *kernel = luacuda_arg_kernel(L, 1);
  int last = lua_gettop(L);
  LaunchOptions options;
  LaunchPlan plan;
  luacuda_read_launch_options(L, kernel->object.state, 2, &options);
  luacuda_plan_launch(L, &kernel->function, &options, &plan);
  return launch(L, 1, kernel, &plan, 3, last);
}

int luacuda_launch_kernel(lua_State *L, int index, const LaunchOptions *options, int first, int last) {
  Kernel *kernel = luacuda_arg_kernel(L, index);
  LaunchPlan plan;
  luacuda_plan_launch(L, &kernel->function, options, &plan);
  return launch(L, index, kernel, &plan, first, last);
}

/* The first upvalue of a bound launch. The others keep the kernel and the stream. */
typedef struct Binding {
  const Kernel *kernel;
  LaunchPlan plan;
} Binding;

static int bound_launch(lua_State *L) {
  const Binding *binding = lua_touserdata(L, lua_upvalueindex(1));
  luacuda_check_open(L, &binding->kernel->object);
  return launch(L, lua_upvalueindex(2), binding->kernel, &binding->plan, 1, lua_gettop(L));
}

/* kernel:bind(options) -> function(...) */
static int kernel_bind(lua_State *L) {
  Kernel *kernel = luacuda_arg_kernel(L, 1);
  luacuda_check_bind_arguments(L);
  LaunchOptions options;
  luacuda_read_launch_options(L, kernel->object.state, 2, &options);
  Binding *binding = lua_newuserdatauv(L, sizeof *binding, 0);
  binding->kernel = kernel;
  luacuda_plan_launch(L, &kernel->function, &options, &binding->plan);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, options.stream_index);
  lua_pushcclosure(L, bound_launch, 3);
  return 1;
}

int luacuda_answer_attribute(lua_State *L, const Function *function) {
  static const Choice names[] = {
      {"max_threads_per_block", CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {"shared_size_bytes", CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
      {"const_size_bytes", CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES},
      {"local_size_bytes", CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES},
      {"num_regs", CU_FUNC_ATTRIBUTE_NUM_REGS},
      {"ptx_version", CU_FUNC_ATTRIBUTE_PTX_VERSION},
      {"binary_version", CU_FUNC_ATTRIBUTE_BINARY_VERSION},
      {"cache_mode_ca", CU_FUNC_ATTRIBUTE_CACHE_MODE_CA},
      {"max_dynamic_shared_size_bytes", CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
      {"preferred_shared_memory_carveout", CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
      {NULL, 0}};
  int attribute = luacuda_choice(L, luacuda_argument(2, "attribute"), names);
  lua_pushinteger(L, luacuda_function_attribute(L, function, attribute));
  return 1;
}

int luacuda_answer_occupancy(lua_State *L, Function *function) {
  Value given = luacuda_argument(2, "shared");
  lua_Integer shared = luacuda_given(L, given) ? luacuda_integer(L, given, 0, LUA_MAXINTEGER) : 0;
  luacuda_allow_shared(L, function, shared, 2);
  int grid = 0, block = 0;
  LUACUDA_CALL(L, function->module->object.context->handle, cuOccupancyMaxPotentialBlockSize, &grid, &block,
               function->handle, NULL, (size_t)shared, 0);
  lua_pushinteger(L, block);
  lua_pushinteger(L, grid);
  return 2;
}

/* kernel:attribute(name) -> integer */
static int kernel_attribute(lua_State *L) { return luacuda_answer_attribute(L, &luacuda_arg_kernel(L, 1)->function); }

/* kernel:occupancy([shared]) -> block size, min grid size */
static int kernel_occupancy(lua_State *L) { return luacuda_answer_occupancy(L, &luacuda_arg_kernel(L, 1)->function); }

/* Pushes the module of the kernel at 1 and then its PTX, or raises if it has none. Returns the module's index. */
static int push_code(lua_State *L) {
  const Kernel *kernel = luacuda_arg_kernel(L, 1);
  lua_getiuservalue(L, 1, LUACUDA_PARENT);
  int module = lua_gettop(L);
  if (kernel->is_lent || luacuda_catalog_get(L, module, CATALOG_PTX) == LUA_TNIL)
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, NULL,
                  "kernel '%s' has no PTX, because it was lent, linked or loaded from a binary image; "
                  "kernel:attribute describes the code that the driver has",
                  kernel->slots->kernel);
  return module;
}

int luacuda_kernel_ptx(lua_State *L) {
  push_code(L);
  return 1;
}

int luacuda_kernel_resources(lua_State *L) {
  const Kernel *kernel = luacuda_arg_kernel(L, 1);
  luacuda_no_more_arguments(L, 3);
  lua_settop(L, 2);
  int module = push_code(L);
  const char *entry = luacuda_catalog_entry(L, module, kernel->slots->kernel);
  lua_newtable(L);
  luacuda_set_string(L, "entry", entry ? entry : kernel->slots->kernel);
  lua_pushvalue(L, module + 1);
  lua_setfield(L, -2, "ptx");
  bool is_compiled = luacuda_catalog_get(L, module, CATALOG_PROGRAM) != LUA_TNIL;
  lua_setfield(L, -2, "program");
  if (is_compiled) luacuda_set_string(L, "name", kernel->slots->kernel);
  return luacuda_answer_resources(L, kernel->object.context);
}

static void push_name(lua_State *L, Object *object) { lua_pushstring(L, ((Kernel *)object)->slots->kernel); }
static void push_signature(lua_State *L, Object *object) { luacuda_push_signature(L, ((Kernel *)object)->slots); }

static void describe_kernel(lua_State *L, Object *object) {
  const Slots *slots = ((Kernel *)object)->slots;
  lua_pushfstring(L, "%s(%s)", slots->kernel, luacuda_push_signature(L, slots));
}

static const Field kernel_fields[] = {
    {"name", push_name}, {"signature", push_signature}, {"context", luacuda_context_field}, {NULL, NULL}};

const Kind luacuda_kernel_kind = {.name = "kernel",
                                  .size = sizeof(Kernel),
                                  .fields = kernel_fields,
                                  .describe = describe_kernel,
                                  .frees_nothing = true,
                                  .is_cheap = true,
                                  .has_own_metatable = true};

void luacuda_register_kernels(lua_State *L) {
  static const luaL_Reg of_modules[] = {{"kernel", luacuda_module_kernel}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"launch", kernel_launch},
                                     {"bind", kernel_bind},
                                     {"attribute", kernel_attribute},
                                     {"occupancy", kernel_occupancy},
                                     {"ptx", luacuda_kernel_ptx},
                                     {"resources", luacuda_kernel_resources},
                                     {NULL, NULL}};
  luacuda_intern_launch_options(L);
  luacuda_add_methods(L, &luacuda_module_kind, of_modules);
  luacuda_add_methods(L, &luacuda_kernel_kind, methods);
}
