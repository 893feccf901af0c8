/* Libraries: code that belongs to no context. A library keeps its PTX, and loads it as a module into each context that
 * uses it, so each context has variables of its own. A library's kernel stands for the function of that name in the
 * current context's module. Questions that need no context are answered from the prototype, which is one more load of
 * the PTX that never runs. */
#include "cpu/module/jit_options.h"
#include "cpu/module/module.h"

#include <stdlib.h>

typedef struct Kernel Kernel;

/* The memory in which the prototype's load initialises a variable. It is freed when the load is over. */
typedef struct Scratch {
  struct Scratch *next;
  _Alignas(16) uint8_t bytes[];
} Scratch;

typedef struct {
  Object object;
  Image image;
  PtxProgram *prototype;
  Kernel **kernels; /* by kernel index; closed with the library */
  Handles modules;  /* some may have been destroyed with their contexts */
} Library;

struct Kernel {
  Object object;
  Library *library; /* open for as long as the kernel is */
  const PtxKernel *prototype;
  FunctionSettings settings[DEVICE_MAX_COUNT];
};

static void close_library(Object *object) {
  Library *library = (Library *)object;
  for (size_t i = 0; library->kernels && i < luacuda_ptx_kernel_count(library->prototype); i++)
    if (library->kernels[i]) luacuda_object_close(&library->kernels[i]->object);
}

static void clear_library(Object *object) {
  Library *library = (Library *)object;
  luacuda_image_clear(&library->image);
  luacuda_ptx_free(library->prototype);
  free((void *)library->kernels);
  free(library->modules.items);
}

static const ObjectKind library_kind = {"library", close_library, clear_library};
static const ObjectKind kernel_kind = {.name = "kernel"};

static CUresult place_in_scratch(void *owner, PtxGlobal *global) {
  Scratch **list = owner;
  Scratch *scratch = calloc(1, sizeof *scratch + global->memory.size);
  if (!scratch) return FAIL_HOST_MEMORY();
  scratch->next = *list;
  *list = scratch;
  global->memory.address = DEVICE_ADDRESS_FIRST;
  global->memory.host = scratch->bytes;
  return CUDA_SUCCESS;
}

/* May block. */
static PtxProgram *load_prototype(const Image *image, PtxReport *report) {
  Scratch *scratch = NULL;
  PtxLoad load = {
      .sources = image->sources, .source_count = image->count, .place = place_in_scratch, .owner = (void *)&scratch};
  luacuda_unlock();
  PtxProgram *program = luacuda_ptx_load(&load, report);
  luacuda_lock();
  for (Scratch *next; scratch; scratch = next) {
    next = scratch->next;
    free(scratch);
  }
  return program;
}

static CUresult fill_library(Library *library, const void *bytes, size_t size, const Jit *jit) {
  PtxReport report;
  if (luacuda_image_add(&library->image, bytes, size, NULL, &report))
    library->prototype = load_prototype(&library->image, &report);
  if (!library->prototype) return luacuda_jit_end(jit, &report);
  library->kernels = (Kernel **)calloc(luacuda_ptx_kernel_count(library->prototype) + 1, sizeof(Kernel *));
  return library->kernels ? luacuda_jit_end(jit, NULL) : FAIL_HOST_MEMORY();
}

static CUresult load(CUlibrary *library, const void *bytes, size_t size, const Jit *jit) {
  REQUIRE(library);
  Library *made = luacuda_object_new(&library_kind, sizeof *made, NULL);
  if (!made) return FAIL_HOST_MEMORY();
  CUresult result = fill_library(made, bytes, size, jit);
  if (result == CUDA_SUCCESS)
    *library = object_handle(&made->object);
  else
    luacuda_object_close(&made->object);
  return result;
}

/* The one option that we take is a promise that saves a GPU's driver a copy. */
static CUresult check_options(const CUlibraryOption *options, void **values, unsigned count) {
  if (count && (!options || !values)) return FAIL(CUDA_ERROR_INVALID_VALUE, "the options or their values are NULL");
  for (unsigned i = 0; i < count; i++)
    if (options[i] != CU_LIBRARY_BINARY_IS_PRESERVED)
      return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no library option %d", (int)options[i]);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *options, void **values,
                                   unsigned option_count, CUlibraryOption *library_options, void **library_values,
                                   unsigned library_option_count) {
  ENTER();
  REQUIRE(image);
  Jit jit;
  TRY(luacuda_jit_begin(&jit, option_count, options, values));
  TRY(check_options(library_options, library_values, library_option_count));
  return load(library, image, IMAGE_UNSIZED, &jit);
}

CUresult CUDAAPI cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *options, void **values,
                                       unsigned option_count, CUlibraryOption *library_options, void **library_values,
                                       unsigned library_option_count) {
  ENTER();
  Jit jit;
  TRY(luacuda_jit_begin(&jit, option_count, options, values));
  TRY(check_options(library_options, library_values, library_option_count));
  char *bytes = NULL;
  size_t size = 0;
  CUresult result = luacuda_read_image(path, &bytes, &size);
  if (result == CUDA_SUCCESS) result = load(library, bytes, size, &jit);
  free(bytes);
  return result;
}

CUresult CUDAAPI cuLibraryUnload(CUlibrary library) {
  ENTER();
  CHECK_HANDLE(Library, found, &library_kind, library, NULL);
  luacuda_object_retain(&found->object);
  luacuda_object_close(&found->object);
  for (size_t i = 0; i < found->modules.count; i++) {
    Module *module = luacuda_module_find(found->modules.items[i]);
    if (module) (void)luacuda_module_unload(module); /* a context that has faulted keeps it until it is destroyed */
  }
  luacuda_object_release(&found->object);
  return CUDA_SUCCESS;
}

static Module *find_module(Library *library, const Context *context) {
  Handles *modules = &library->modules;
  for (size_t i = modules->count; i-- > 0;) {
    Module *module = luacuda_module_find(modules->items[i]);
    if (!module)
      modules->items[i] = modules->items[--modules->count];
    else if (module->object.context == context)
      return module;
  }
  return NULL;
}

/* The caller retains the library. During the load, another thread may unload it or load it into the same context. */
static CUresult add_module(Library *library, Context *context, Module **module) {
  PtxReport report;
  Module *loaded = luacuda_module_load(context, &library->image, &report);
  if (!loaded) return FAIL(report.result, "%s", report.text);
  loaded->of_library = true;
  CUresult result = library->object.handle ? CUDA_SUCCESS : FAIL(CUDA_ERROR_INVALID_HANDLE, "the library was unloaded");
  Module *earlier = result == CUDA_SUCCESS ? find_module(library, context) : NULL;
  if (result == CUDA_SUCCESS && !earlier) result = luacuda_handles_push(&library->modules, loaded->object.handle);
  *module = earlier ? earlier : loaded;
  if (result != CUDA_SUCCESS || earlier) luacuda_object_close(&loaded->object);
  return result;
}

/* The library's module in `context`. After a success, the library is still open. May block. */
static CUresult module_in(Library *library, Context *context, Module **module) {
  *module = find_module(library, context);
  if (*module) return CUDA_SUCCESS;
  luacuda_object_retain(&library->object);
  CUresult result = add_module(library, context, module);
  luacuda_object_release(&library->object);
  return result;
}

CUresult CUDAAPI cuLibraryGetModule(CUmodule *module, CUlibrary library) {
  ENTER_CONTEXT(context);
  REQUIRE(module);
  CHECK_HANDLE(Library, found, &library_kind, library, NULL);
  Module *loaded = NULL;
  TRY(module_in(found, context, &loaded));
  *module = object_handle(&loaded->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name) {
  CUmodule module = NULL;
  TRY(cuLibraryGetModule(&module, library));
  return cuModuleGetGlobal_v2(address, size, module, name);
}

static Kernel *new_kernel(Library *library, const PtxKernel *prototype) {
  Kernel *kernel = luacuda_object_new(&kernel_kind, sizeof *kernel, NULL);
  if (!kernel) return NULL;
  kernel->library = library;
  kernel->prototype = prototype;
  for (int i = 0; i < DEVICE_MAX_COUNT; i++) kernel->settings[i] = luacuda_default_settings(prototype);
  return kernel;
}

CUresult CUDAAPI cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  ENTER();
  REQUIRE(kernel);
  CHECK_HANDLE(Library, found, &library_kind, library, NULL);
  PtxKernel *prototype = NULL;
  TRY(luacuda_program_kernel(found->prototype, name, &prototype));
  Kernel **slot = &found->kernels[prototype->index];
  if (!*slot) *slot = new_kernel(found, prototype);
  if (!*slot) return FAIL_HOST_MEMORY();
  *kernel = object_handle(&(*slot)->object);
  return CUDA_SUCCESS;
}

static void inherit_settings(Function *function, const FunctionSettings *settings) {
  if (!function->shared_was_set) function->settings.max_dynamic_shared = settings->max_dynamic_shared;
  if (!function->carveout_was_set) function->settings.carveout = settings->carveout;
}

/* May block. */
static CUresult function_in(const Kernel *kernel, Context *context, Function **function) {
  Module *module = NULL;
  TRY(module_in(kernel->library, context, &module));
  TRY(luacuda_module_function(module, kernel->prototype->name, function));
  inherit_settings(*function, &kernel->settings[context->device->ordinal]);
  return CUDA_SUCCESS;
}

CUresult luacuda_function_check(Context *context, CUfunction handle, Function **function) {
  const Kernel *kernel = luacuda_object_find(&kernel_kind, (uintptr_t)handle);
  if (kernel) return function_in(kernel, context, function);
  CHECK_HANDLE(Function, found, &luacuda_function_kind, handle, context);
  *function = found;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  ENTER_CONTEXT(context);
  REQUIRE(function);
  CHECK_HANDLE(Kernel, found, &kernel_kind, kernel, NULL);
  Function *loaded = NULL;
  TRY(function_in(found, context, &loaded));
  *function = object_handle(&loaded->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  ENTER_DEVICE(checked, device);
  CHECK_HANDLE(Kernel, found, &kernel_kind, kernel, NULL);
  return luacuda_get_attribute(found->prototype, &found->settings[checked->ordinal], attribute, value);
}

CUresult CUDAAPI cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
  ENTER_DEVICE(checked, device);
  CHECK_HANDLE(Kernel, found, &kernel_kind, kernel, NULL);
  TRY(luacuda_set_attribute(found->prototype, &found->settings[device], attribute, value));
  const Handles *modules = &found->library->modules;
  for (size_t i = 0; i < modules->count; i++) {
    const Module *module = luacuda_module_find(modules->items[i]);
    Function *function =
        module && module->object.context->device == checked ? module->functions[found->prototype->index] : NULL;
    if (function) inherit_settings(function, &found->settings[device]);
  }
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size) {
  ENTER();
  CHECK_HANDLE(Kernel, found, &kernel_kind, kernel, NULL);
  return luacuda_parameter_info(found->prototype, index, offset, size);
}
