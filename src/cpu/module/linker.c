/* cuLink*: gathers PTX, checks that it links, and hands it back packed as one image for cuModuleLoadData. */
#include "cpu/module/jit_options.h"
#include "cpu/module/module.h"

#include <stdlib.h>

typedef struct {
  Object object;
  Jit jit;
  Image inputs;
  void *output;
  size_t output_size;
  bool completing; /* the inputs are being read without the lock */
} LinkState;

static void clear_state(Object *object) {
  LinkState *state = (LinkState *)object;
  luacuda_image_clear(&state->inputs);
  free(state->output);
}

static const ObjectKind link_kind = {.name = "link state", .clear = clear_state};

CUresult CUDAAPI cuLinkCreate_v2(unsigned option_count, CUjit_option *options, void **values, CUlinkState *state) {
  ENTER_CONTEXT(context);
  REQUIRE(state);
  Jit jit;
  TRY(luacuda_jit_begin(&jit, option_count, options, values));
  LinkState *link = luacuda_object_new(&link_kind, sizeof *link, context);
  if (!link) return FAIL_HOST_MEMORY();
  link->jit = jit;
  *state = object_handle(&link->object);
  return CUDA_SUCCESS;
}

static bool add_input(Image *inputs, const void *data, size_t size, const char *name, PtxReport *report) {
  size_t before = inputs->count;
  bool added = luacuda_image_add(inputs, data, size, name, report);
  for (size_t i = before; added && i < inputs->count; i++)
    added = luacuda_ptx_check_syntax(&inputs->sources[i], report);
  if (!added) luacuda_image_truncate(inputs, before);
  return added;
}

CUresult CUDAAPI cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                                  unsigned option_count, CUjit_option *options, void **values) {
  ENTER_CONTEXT(context);
  CHECK_HANDLE(LinkState, link, &link_kind, state, context);
  REQUIRE(data);
  Jit ignored;
  TRY(luacuda_jit_begin(&ignored, option_count, options, values));
  if (link->output || link->completing) return FAIL(CUDA_ERROR_INVALID_VALUE, "the link is already complete");
  if (!size || size == IMAGE_UNSIZED) return FAIL(CUDA_ERROR_INVALID_VALUE, "the input's size is not valid");
  if ((unsigned)type > CU_JIT_INPUT_NVVM)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid kind of input", (int)type);
  if (type > CU_JIT_INPUT_FATBINARY)
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver links PTX and fatbins, but no objects, libraries or NVVM");
  PtxReport report;
  return luacuda_jit_end(&link->jit, add_input(&link->inputs, data, size, name, &report) ? NULL : &report);
}

CUresult CUDAAPI cuLinkAddFile_v2(CUlinkState state, CUjitInputType type, const char *path, unsigned option_count,
                                  CUjit_option *options, void **values) {
  char *bytes = NULL;
  size_t size = 0;
  CUresult result = luacuda_read_image(path, &bytes, &size);
  if (result == CUDA_SUCCESS) result = cuLinkAddData_v2(state, type, bytes, size, path, option_count, options, values);
  free(bytes);
  return result;
}

/* Only a whole load finds every name that is missing or defined twice. */
static CUresult complete(Context *context, LinkState *link) {
  PtxReport report;
  link->completing = true;
  Module *trial = luacuda_module_load(context, &link->inputs, &report);
  link->completing = false;
  if (trial) luacuda_object_close(&trial->object);
  if (!link->object.handle) return FAIL(CUDA_ERROR_INVALID_HANDLE, "the link state was destroyed");
  TRY(luacuda_jit_end(&link->jit, trial ? NULL : &report));
  link->output = luacuda_image_pack(&link->inputs, &link->output_size);
  return link->output ? CUDA_SUCCESS : FAIL_HOST_MEMORY();
}

CUresult CUDAAPI cuLinkComplete(CUlinkState state, void **image, size_t *size) {
  ENTER_CONTEXT(context);
  CHECK_HANDLE(LinkState, link, &link_kind, state, context);
  REQUIRE(image);
  if (!link->inputs.count) return FAIL(CUDA_ERROR_INVALID_VALUE, "there is nothing to link");
  if (link->completing) return FAIL(CUDA_ERROR_INVALID_VALUE, "another thread is completing this link");
  luacuda_object_retain(&link->object);
  CUresult result = link->output ? CUDA_SUCCESS : complete(context, link);
  if (result == CUDA_SUCCESS) *image = link->output;
  if (result == CUDA_SUCCESS && size) *size = link->output_size;
  luacuda_object_release(&link->object);
  return result;
}

CUresult CUDAAPI cuLinkDestroy(CUlinkState state) {
  ENTER();
  CHECK_HANDLE(LinkState, link, &link_kind, state, NULL);
  luacuda_object_close(&link->object);
  return CUDA_SUCCESS;
}
