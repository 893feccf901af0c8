/* Loads and unloads modules, and finds their functions and variables. */
#include "cpu/module/module.h"

#include "cpu/core/grow.h"
#include "cpu/module/jit_options.h"
#include "cpu/ptx/ir/limits.h"
#include "cpu/stream/queue.h"
#include "driver/text/setting.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A fatbin may hold much besides its PTX. */
enum { MAX_FILE = 8 * PTX_MAX_TEXT };

static size_t function_count(const Module *module) {
  return module->functions ? luacuda_ptx_kernel_count(module->program) : 0;
}

static void close_module(Object *object) {
  Module *module = (Module *)object;
  for (size_t i = 0; i < function_count(module); i++)
    if (module->functions[i]) luacuda_object_close(&module->functions[i]->object);
  luacuda_texrefs_close(&module->texrefs);
}

static void clear_module(Object *object) {
  Module *module = (Module *)object;
  for (size_t i = 0; i < function_count(module); i++)
    if (module->functions[i]) luacuda_object_release(&module->functions[i]->object);
  for (size_t i = 0; i < module->allocation_count; i++) luacuda_memory_drop(module->allocations[i]);
  free(module->functions);
  free(module->allocations);
  luacuda_texrefs_clear(&module->texrefs);
  luacuda_ptx_free(module->program);
}

static const ObjectKind module_kind = {.name = "module", .close = close_module, .clear = clear_module};

/* Each variable is an allocation of its own, so that running off its end is caught. */
static CUresult place_variable(Module *module, PtxGlobal *global) {
  size_t slack = global->alignment > DEVICE_ALIGNMENT ? global->alignment : 0;
  Allocation **allocations =
      vector_grow(module->allocations, module->allocation_count, &module->allocation_capacity, sizeof(Allocation *));
  if (!allocations) return FAIL_HOST_MEMORY();
  module->allocations = allocations;
  Span span;
  TRY(luacuda_memory_reserve(module->object.context, global->memory.size + slack,
                             &allocations[module->allocation_count], &span));
  module->allocation_count++;
  size_t skipped = (0 - span.address) % global->alignment;
  global->memory.address = span.address + skipped;
  global->memory.host = span.host + skipped;
  global->memory.shadow = span.shadow;
  return CUDA_SUCCESS;
}

static CUresult place(void *owner, PtxGlobal *global) {
  Module *module = owner;
  luacuda_lock();
  CUresult result = !module->object.handle ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                    : global->is_texref
                        ? luacuda_texrefs_add(&module->texrefs, module->object.context, &global->memory.address)
                        : place_variable(module, global);
  luacuda_unlock();
  return result;
}

static void fail_load(PtxReport *report, CUresult result, const char *why) {
  report->result = result;
  snprintf(report->text, sizeof report->text, "%s", why);
}

static bool read_simd(PtxSimd *simd, PtxReport *report) {
  static const char *const names[] = {"auto", "portable", "scalar"};
  const char *text = getenv("LUACUDA_CPU_SIMD");
  for (*simd = PTX_SIMD_AUTO; *simd <= PTX_SIMD_SCALAR; ++*simd)
    if (setting_is_blank(text) || setting_is(text, names[*simd])) return true;
  report->result = CUDA_ERROR_INVALID_VALUE;
  snprintf(report->text, sizeof report->text, "LUACUDA_CPU_SIMD is '%.80s', but must be auto, portable or scalar",
           text);
  return false;
}

static bool fill_module(Module *module, const Image *image, PtxReport *report) {
  PtxLoad load = {.sources = image->sources, .source_count = image->count, .place = place, .owner = module};
  load.checks = luacuda_device_checks();
  if (!read_simd(&load.simd, report)) return false;
  luacuda_unlock();
  PtxProgram *program = luacuda_ptx_load(&load, report);
  luacuda_lock();
  module->program = program;
  if (!program) return false;
  module->functions = calloc(luacuda_ptx_kernel_count(program) + 1, sizeof(Function *));
  if (!module->functions)
    fail_load(report, CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left");
  else if (!module->object.handle)
    fail_load(report, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was destroyed");
  return module->functions && module->object.handle;
}

Module *luacuda_module_load(Context *context, const Image *image, PtxReport *report) {
  Module *module = luacuda_object_new(&module_kind, sizeof *module, context);
  if (!module) {
    fail_load(report, CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left");
    return NULL;
  }
  luacuda_object_retain(&module->object);
  bool loaded = fill_module(module, image, report);
  if (!loaded) luacuda_object_close(&module->object);
  luacuda_object_release(&module->object);
  return loaded ? module : NULL;
}

static CUresult load(CUmodule *handle, Context *context, const void *bytes, size_t size, const Jit *jit) {
  Image image = {.wants_lines = jit->wants_lines};
  PtxReport report;
  Module *module =
      luacuda_image_add(&image, bytes, size, NULL, &report) ? luacuda_module_load(context, &image, &report) : NULL;
  luacuda_image_clear(&image);
  if (module) *handle = object_handle(&module->object);
  return luacuda_jit_end(jit, module ? NULL : &report);
}

CUresult CUDAAPI cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count, CUjit_option *options,
                                    void **values) {
  ENTER_CONTEXT(context);
  REQUIRE(module);
  REQUIRE(image);
  Jit jit;
  TRY(luacuda_jit_begin(&jit, option_count, options, values));
  return load(module, context, image, IMAGE_UNSIZED, &jit);
}

CUresult CUDAAPI cuModuleLoadData(CUmodule *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

CUresult CUDAAPI cuModuleLoadFatBinary(CUmodule *module, const void *image) { return cuModuleLoadData(module, image); }

static CUresult read_all(FILE *file, const char *path, char **bytes, size_t *size) {
  for (size_t capacity = 0; !feof(file); *size += fread(*bytes + *size, 1, capacity - *size, file)) {
    if (ferror(file)) return FAIL(CUDA_ERROR_FILE_NOT_FOUND, "cannot read '%.900s': %s", path, strerror(errno));
    if (*size >= MAX_FILE)
      return FAIL(CUDA_ERROR_INVALID_IMAGE, "'%.900s' is over the limit of %d MiB", path, MAX_FILE >> 20);
    char *larger = vector_grow(*bytes, *size, &capacity, 1);
    if (!larger) return FAIL_HOST_MEMORY();
    *bytes = larger;
  }
  return CUDA_SUCCESS;
}

CUresult luacuda_read_image(const char *path, char **bytes, size_t *size) {
  REQUIRE(path);
  FILE *file = fopen(path, "rb");
  if (!file) return FAIL(CUDA_ERROR_FILE_NOT_FOUND, "cannot open '%.900s': %s", path, strerror(errno));
  CUresult result = read_all(file, path, bytes, size);
  fclose(file);
  return result;
}

CUresult CUDAAPI cuModuleLoad(CUmodule *module, const char *path) {
  ENTER_CONTEXT(context);
  REQUIRE(module);
  char *bytes = NULL;
  size_t size = 0;
  CUresult result = luacuda_read_image(path, &bytes, &size);
  if (result == CUDA_SUCCESS) result = load(module, context, bytes, size, &(Jit){0});
  free(bytes);
  return result;
}

Module *luacuda_module_find(uint64_t handle) { return luacuda_object_find(&module_kind, handle); }

/* Queued launches retain the module, but queued copies to its variables do not. */
CUresult luacuda_module_unload(Module *module) {
  Context *owner = module->object.context;
  luacuda_object_retain(&module->object);
  CUresult result = module->allocation_count ? luacuda_context_finish(owner) : luacuda_context_status(owner);
  if (result == CUDA_SUCCESS) luacuda_object_close(&module->object);
  luacuda_object_release(&module->object);
  return result;
}

/* A GPU's driver finds the context from the module, but CUDA asks for it to be current. */
CUresult CUDAAPI cuModuleUnload(CUmodule module) {
  ENTER();
  Context *context = NULL;
  if (luacuda_device_is_strict()) TRY(luacuda_context_current(&context));
  CHECK_HANDLE(Module, found, &module_kind, module, context);
  if (found->of_library) return FAIL(CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library; use cuLibraryUnload");
  return luacuda_module_unload(found);
}

static Function *new_function(Module *module, const PtxKernel *kernel) {
  Function *function = luacuda_object_new(&luacuda_function_kind, sizeof *function, module->object.context);
  if (!function) return NULL;
  luacuda_object_retain(&function->object);
  function->module = module;
  function->kernel = kernel;
  function->settings = luacuda_default_settings(kernel);
  return function;
}

CUresult luacuda_program_kernel(PtxProgram *program, const char *name, PtxKernel **kernel) {
  REQUIRE(name);
  *kernel = luacuda_ptx_find_kernel(program, name);
  if (!*kernel) return FAIL(CUDA_ERROR_NOT_FOUND, "the module has no kernel named '%.900s'", name);
  if (!(*kernel)->prepared && !luacuda_ptx_prepare(program, *kernel)) return FAIL_HOST_MEMORY();
  if ((*kernel)->shared_bytes <= DEVICE_SHARED_PER_BLOCK) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_PTX,
              "'%.900s' and what it calls use more than the limit of %d bytes of static shared memory", name,
              DEVICE_SHARED_PER_BLOCK);
}

CUresult luacuda_module_function(Module *module, const char *name, Function **function) {
  PtxKernel *kernel = NULL;
  TRY(luacuda_program_kernel(module->program, name, &kernel));
  Function **slot = &module->functions[kernel->index];
  if (!*slot) *slot = new_function(module, kernel);
  *function = *slot;
  return *slot ? CUDA_SUCCESS : FAIL_HOST_MEMORY();
}

CUresult CUDAAPI cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ENTER_CONTEXT(context);
  REQUIRE(function);
  CHECK_HANDLE(Module, loaded, &module_kind, module, context);
  Function *found = NULL;
  TRY(luacuda_module_function(loaded, name, &found));
  *function = object_handle(&found->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  ENTER_CONTEXT(context);
  REQUIRE(name);
  if (!address && !size) return FAIL(CUDA_ERROR_INVALID_VALUE, "both the address and the size are NULL");
  CHECK_HANDLE(Module, loaded, &module_kind, module, context);
  const PtxGlobal *global = luacuda_ptx_find_global(loaded->program, name);
  if (!global || global->is_texref)
    return FAIL(CUDA_ERROR_NOT_FOUND, "the module has no variable named '%.900s'", name);
  if (address) *address = global->memory.address;
  if (size) *size = global->memory.size;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuModuleGetTexRef(CUtexref *texref, CUmodule module, const char *name) {
  ENTER_CONTEXT(context);
  REQUIRE(texref);
  REQUIRE(name);
  CHECK_HANDLE(Module, loaded, &module_kind, module, context);
  const PtxGlobal *global = luacuda_ptx_find_global(loaded->program, name);
  if (!global || !global->is_texref)
    return FAIL(CUDA_ERROR_NOT_FOUND, "the module has no texture reference named '%.900s'", name);
  *texref = (CUtexref)(uintptr_t)global->memory.address;
  return CUDA_SUCCESS;
}
