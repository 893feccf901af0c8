/* Checks images, and loads or links them into modules. */
#include "binding/module/module.h"

#include "binding/base/options.h"
#include "binding/base/table.h"
#include "binding/file/files.h"
#include "binding/image/cubin.h"
#include "binding/image/variables.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/module/symbols.h"

#include <stdio.h>

enum { LOG_SIZE = 16384 };

/* A checked image, whose bytes a string on the stack keeps. */
typedef struct Image {
  ImageKind kind;
  Span bytes;
  Span ptx;         /* to read signatures from; may be empty */
  const char *path; /* of a file that holds these very bytes, or NULL */
  bool has_lines;   /* whether to ask the driver to keep its line information */
} Image;

/* The options that make the driver's compiler write its errors to `text`. The last of them is optional, and asks
 * for line information. */
typedef struct JitLog {
  CUjit_option options[3];
  void *values[3];
  char text[LOG_SIZE];
} JitLog;

static void start_log(JitLog *log) {
  *log = (JitLog){.options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO}};
  log->values[0] = log->text;
  log->values[1] = (void *)(uintptr_t)(LOG_SIZE - 1);
  log->values[2] = (void *)1;
}

static void push_failure(lua_State *L, Status status, const JitLog *log) {
  luacuda_push_status(L, status);
  if (*log->text == '\0') return;
  luacuda_set_string(L, "log", log->text);
}

static bool push_clean_ptx(lua_State *L, Image *image, Problem *problem) {
  luaL_Buffer clean;
  size_t length = 0;
  char *text = luaL_buffinitsize(L, &clean, image->bytes.length);
  bool is_ptx = luacuda_ptx_clean(image->bytes, text, &length, problem);
  luaL_pushresultsize(&clean, length);
  image->bytes = image->ptx = (Span){lua_tostring(L, -1), length};
  return is_ptx;
}

/* Checks the string at `index`, and pushes the one to give the driver. `label` starts any error message. */
static Image push_image(lua_State *L, int index, const char *label) {
  Image image = {.ptx = {"", 0}};
  Problem problem;
  image.bytes.text = lua_tolstring(L, index, &image.bytes.length);
  image.kind = luacuda_image_kind(image.bytes);
  if (image.kind != IMAGE_PTX) lua_pushvalue(L, index);
  bool sound = image.kind == IMAGE_PTX     ? push_clean_ptx(L, &image, &problem)
               : image.kind == IMAGE_CUBIN ? luacuda_cubin_check(image.bytes, &problem)
                                           : luacuda_fatbin_check(image.bytes, &image.ptx, &problem);
  if (!sound) luacuda_raise(L, CUDA_ERROR_INVALID_IMAGE, NULL, "%s%s%s", label, *label ? ": " : "", problem.text);
  return image;
}

static Module *new_module(lua_State *L, int parent) {
  Module *module = luacuda_new_object(L, &luacuda_module_kind, parent);
  luacuda_catalog_create(L, lua_gettop(L));
  return module;
}

/* 0 if the driver does not say. */
static size_t free_device_memory(const Module *module) {
  size_t free_bytes = 0, total_bytes = 0;
  (void)LUACUDA_TRY(module->object.context->handle, cuMemGetInfo, &free_bytes, &total_bytes);
  return free_bytes;
}

/* The module's device memory is measured as the drop in free memory, since a compressed fatbin does not show its
 * variables. Other threads can disturb the figure, but it only decides when the garbage collector runs. */
static int open_module(Module *module, size_t image_size, size_t free_before) {
  Object *object = &module->object;
  size_t free_now = free_device_memory(module), taken = free_before > free_now ? free_before - free_now : 0;
  luacuda_opened(object);
  luacuda_set_overhead(object, object->tally, object->overhead + image_size + taken);
  return 1;
}

static Status load_with_options(Module *module, const Image *image, JitLog *log) {
  return LUACUDA_TRY(module->object.context->handle, cuModuleLoadDataEx, &module->handle, image->bytes.text,
                     image->has_lines ? 3 : 2, log->options, log->values);
}

static Status load_once(Module *module, const Image *image, JitLog *log, size_t *free_before) {
  CUcontext context = module->object.context->handle;
  *free_before = free_device_memory(module);
  if (image->has_lines) return load_with_options(module, image, log);
  if (image->path) return LUACUDA_TRY(context, cuModuleLoad, &module->handle, image->path);
  if (image->kind == IMAGE_FATBIN)
    return LUACUDA_TRY(context, cuModuleLoadFatBinary, &module->handle, image->bytes.text);
  return LUACUDA_TRY(context, cuModuleLoadData, &module->handle, image->bytes.text);
}

bool luacuda_is_refusal(CUresult result) {
  return result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
         result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
         result == CUDA_ERROR_INVALID_SOURCE || result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
         result == CUDA_ERROR_JIT_COMPILATION_DISABLED;
}

static void push_until_nul(lua_State *L, Span text) {
  const char *nul = memchr(text.text, '\0', text.length);
  lua_pushlstring(L, text.text, nul ? (size_t)(nul - text.text) : text.length);
}

/* Takes the image whose string is on top of the stack, and pushes the module or the error. Only one of the driver's
 * loading calls writes a log, so a load that fails is repeated with that call. */
static CUresult load(lua_State *L, int parent, const Image *image) {
  Module *module = new_module(L, parent);
  luacuda_catalog_scan(L, lua_gettop(L), image->ptx, image->bytes);
  if (image->ptx.length > 0) {
    if (image->kind == IMAGE_PTX)
      lua_pushvalue(L, -2);
    else
      push_until_nul(L, image->ptx);
    luacuda_catalog_set(L, lua_gettop(L) - 1, CATALOG_PTX);
  }
  module->has_unlisted = image->kind != IMAGE_PTX;
  module->has_variables = luacuda_has_variables(image->ptx, image->bytes);
  luacuda_check_open(L, module->object.parent);
  JitLog log;
  start_log(&log);
  size_t free_before;
  Status status = load_once(module, image, &log, &free_before);
  if (status.result == CUDA_ERROR_OUT_OF_MEMORY && luacuda_reclaim_memory(L, module->object.state)) {
    luacuda_check_open(L, module->object.parent);
    status = load_once(module, image, &log, &free_before);
  }
  if (luacuda_is_refusal(status.result) && !image->has_lines) status = load_with_options(module, image, &log);
  if (status.result)
    push_failure(L, status, &log);
  else
    open_module(module, image->bytes.length, free_before);
  return status.result;
}

CUresult luacuda_try_load_module(lua_State *L, int parent, int image_index, bool has_lines) {
  luaL_checkstack(L, LUA_MINSTACK, "loading a module");
  int top = lua_gettop(L);
  parent = lua_absindex(L, parent);
  Image image = push_image(L, lua_absindex(L, image_index), "");
  image.has_lines = has_lines;
  CUresult result = load(L, parent, &image);
  lua_replace(L, top + 1);
  lua_settop(L, top + 1);
  return result;
}

Module *luacuda_load_module(lua_State *L, int parent, int image) {
  if (luacuda_try_load_module(L, parent, image, false)) lua_error(L);
  return (Module *)luacuda_to_object(L, -1);
}

/* ctx:load_module(bytes) -> module */
static int context_load_module(lua_State *L) {
  luacuda_arg_context(L, 1);
  luaL_checktype(L, 2, LUA_TSTRING);
  luacuda_load_module(L, 1, 2);
  return 1;
}

/* ctx:load_module_file(path) -> module */
static int context_load_module_file(lua_State *L) {
  luacuda_arg_context(L, 1);
  const char *path = luacuda_text(L, luacuda_argument(2, "the path"));
  luacuda_forbid_if_restricted(L, "loading a module from a file");
  const char *failure = luacuda_push_file(L, path);
  if (failure) luacuda_raise(L, CUDA_ERROR_FILE_NOT_FOUND, NULL, "cannot read '%s': %s", path, failure);
  Image image = push_image(L, lua_gettop(L), path);
  if (lua_rawequal(L, -1, -2)) image.path = path;
  return load(L, 1, &image) ? lua_error(L) : 1;
}

static Status add_to_link(CUcontext context, CUlinkState link, Span image, lua_Integer number) {
  static const CUjitInputType types[] = {
      [IMAGE_PTX] = CU_JIT_INPUT_PTX, [IMAGE_CUBIN] = CU_JIT_INPUT_CUBIN, [IMAGE_FATBIN] = CU_JIT_INPUT_FATBINARY};
  ImageKind kind = luacuda_image_kind(image);
  char name[32];
  (void)snprintf(name, sizeof name, "image %d", (int)number);
  size_t size = image.length + (kind == IMAGE_PTX); /* with its NUL */
  return LUACUDA_TRY(context, cuLinkAddData, link, types[kind], (void *)image.text, size, name, 0, NULL, NULL);
}

/* Links the sequence of checked strings at `images` into the module, and opens it. Raises nothing, since it holds a
 * link state. */
static Status link_images(lua_State *L, int images, Module *module, JitLog *log) {
  CUcontext context = module->object.context->handle;
  CUlinkState link;
  Status status = LUACUDA_TRY(context, cuLinkCreate, 2, log->options, log->values, &link);
  if (status.result) return status;
  for (lua_Integer i = 1; !status.result && i <= (lua_Integer)lua_rawlen(L, images); i++) {
    Span image;
    lua_rawgeti(L, images, i);
    image.text = lua_tolstring(L, -1, &image.length);
    status = add_to_link(context, link, image, i);
    lua_pop(L, 1);
  }
  void *linked;
  size_t size, free_before = free_device_memory(module);
  if (!status.result) status = LUACUDA_TRY(context, cuLinkComplete, link, &linked, &size);
  if (!status.result) status = LUACUDA_TRY(context, cuModuleLoadData, &module->handle, linked);
  if (!status.result) open_module(module, size, free_before);
  (void)LUACUDA_TRY(context, cuLinkDestroy, link);
  return status;
}

/* ctx:link{image, ...} -> module */
static int context_link(lua_State *L) {
  enum { GIVEN = 2, CHECKED, MODULE };
  Context *ctx = luacuda_arg_context(L, 1);
  luaL_checktype(L, GIVEN, LUA_TTABLE);
  lua_settop(L, GIVEN);
  lua_Integer count = (lua_Integer)lua_rawlen(L, GIVEN);
  luaL_argcheck(L, count > 0, GIVEN, "a sequence of at least one image expected");
  lua_newtable(L);
  Module *module = new_module(L, 1);
  for (lua_Integer i = 1; i <= count; i++, lua_settop(L, MODULE)) {
    const char *label = lua_pushfstring(L, "image %I", i);
    if (lua_rawgeti(L, GIVEN, i) != LUA_TSTRING)
      luacuda_bad_value(L, (Value){lua_gettop(L), GIVEN, label}, "a string of PTX, a cubin or a fatbin");
    Image image = push_image(L, lua_gettop(L), label);
    luacuda_catalog_scan(L, MODULE, image.ptx, image.bytes);
    module->has_unlisted = module->has_unlisted || image.kind != IMAGE_PTX;
    module->has_variables = module->has_variables || luacuda_has_variables(image.ptx, image.bytes);
    lua_rawseti(L, CHECKED, i);
  }
  luacuda_check_open(L, &ctx->object);
  JitLog log;
  start_log(&log);
  Status status = link_images(L, CHECKED, module, &log);
  if (status.result == CUDA_ERROR_OUT_OF_MEMORY && luacuda_reclaim_memory(L, ctx->object.state)) {
    luacuda_check_open(L, &ctx->object);
    start_log(&log);
    status = link_images(L, CHECKED, module, &log);
  }
  if (!status.result) return 1;
  push_failure(L, status, &log);
  return lua_error(L);
}

static void release_module(lua_State *L, Object *object) {
  (void)L;
  (void)LUACUDA_TRY(object->context->handle, cuModuleUnload, ((Module *)object)->handle);
}

static void describe_module(lua_State *L, Object *object) {
  (void)object;
  luacuda_catalog_get(L, luacuda_catalog_push_current(L, 1), CATALOG_ENTRIES);
  lua_Integer count = (lua_Integer)lua_rawlen(L, -1);
  lua_pushfstring(L, count == 0 ? "open" : count == 1 ? "%I kernel" : "%I kernels", count);
}

static void push_log(lua_State *L, Object *object) {
  (void)object;
  if (luacuda_catalog_get(L, 1, CATALOG_LOG) == LUA_TNIL) lua_pushliteral(L, "");
}

static const Field module_fields[] = {{"context", luacuda_context_field}, {"log", push_log}, {NULL, NULL}};

const Kind luacuda_module_kind = {.name = "module",
                                  .size = sizeof(Module),
                                  .overhead = LUACUDA_MODULE_OVERHEAD,
                                  .fields = module_fields,
                                  .release = release_module,
                                  .release_may_block = true,
                                  .describe = describe_module};

void luacuda_register_modules(lua_State *L) {
  static const luaL_Reg of_contexts[] = {{"load_module", context_load_module},
                                         {"load_module_file", context_load_module_file},
                                         {"link", context_link},
                                         {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
  luacuda_add_methods(L, &luacuda_module_kind, NULL);
}
