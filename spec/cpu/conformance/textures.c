/* Textures, surfaces, texture references and legacy launches, in the ways that the binding never calls them. */
#include "harness.h"

static const char source[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                             ".global .texref ref;\n"
                             ".entry by_object(.param .u64 out, .param .u64 texture) {\n"
                             "  .reg .b64 to, h; .reg .b32 a, b, c, d, x;\n"
                             "  ld.param.u64 to, [out]; ld.param.u64 h, [texture]; mov.b32 x, 1;\n"
                             "  tex.1d.v4.u32.s32 {a, b, c, d}, [h, {x}]; st.u32 [to], a; ret; }\n"
                             ".entry by_reference(.param .u64 out, .param .u32 index) {\n"
                             "  .reg .b64 to; .reg .b32 a, b, c, d, x;\n"
                             "  ld.param.u64 to, [out]; ld.param.u32 x, [index];\n"
                             "  tex.1d.v4.u32.s32 {a, b, c, d}, [ref, {x}]; st.u32 [to], a; ret; }\n";

typedef struct {
  CUmodule module;
  CUfunction by_object, by_reference;
  CUtexref ref;
} Loaded;

static Loaded load(void) {
  Loaded loaded;
  OK(cuModuleLoadData(&loaded.module, source));
  OK(cuModuleGetFunction(&loaded.by_object, loaded.module, "by_object"));
  OK(cuModuleGetFunction(&loaded.by_reference, loaded.module, "by_reference"));
  OK(cuModuleGetTexRef(&loaded.ref, loaded.module, "ref"));
  return loaded;
}

static CUDA_RESOURCE_DESC row(CUdeviceptr address, size_t size) {
  return (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_LINEAR,
                              .res.linear = {address, CU_AD_FORMAT_UNSIGNED_INT8, 1, size}};
}

static CUDA_RESOURCE_DESC plane(CUdeviceptr address, size_t width, size_t height, size_t pitch) {
  return (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_PITCH2D,
                              .res.pitch2D = {address, CU_AD_FORMAT_UNSIGNED_INT8, 1, width, height, pitch}};
}

static CUDA_RESOURCE_DESC whole(CUarray array) {
  return (CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_ARRAY, .res.array = {array}};
}

static CUresult try_texture(CUDA_RESOURCE_DESC resource, CUDA_TEXTURE_DESC sampling) {
  CUtexObject texture;
  return cuTexObjectCreate(&texture, &resource, &sampling, NULL);
}

static CUresult try_resource(CUDA_RESOURCE_DESC resource) { return try_texture(resource, (CUDA_TEXTURE_DESC){0}); }

static CUtexObject new_texture(CUDA_RESOURCE_DESC resource) {
  CUtexObject texture;
  OK(cuTexObjectCreate(&texture, &resource, &(CUDA_TEXTURE_DESC){.flags = CU_TRSF_READ_AS_INTEGER}, NULL));
  return texture;
}

/* Queues a fetch of texel 1, and gives the word that takes it. */
static CUdeviceptr queue_fetch(CUtexObject texture) {
  CUdeviceptr out = new_word(0);
  OK(cuLaunchKernel(load().by_object, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, &texture}, NULL));
  return out;
}

CASE(a_texture_must_be_aligned_and_inside_its_allocation) {
  CUdeviceptr memory = new_memory(1024);
  OK(try_resource(row(memory + 512, 512)));
  OK(try_resource(plane(memory, 32, 32, 32)));
  FAILS(INVALID_VALUE, "multiple of 512", try_resource(row(memory + 256, 4)));
  FAILS(INVALID_VALUE, "elements, not 0", try_resource(row(memory, 0)));
  FAILS(INVALID_VALUE, "1024", try_resource(row(memory, 1025)));
  FAILS(INVALID_VALUE, "1024", try_resource(plane(memory, 1, 33, 32)));
  FAILS(INVALID_VALUE, "not 4 x 0", try_resource(plane(memory, 4, 0, 32)));
  FAILS(INVALID_VALUE, "not 48", try_resource(plane(memory, 4, 2, 48)));
  FAILS(INVALID_VALUE, "not 32", try_resource(plane(memory, 33, 2, 32)));
}

CASE(a_texture_refuses_by_name_what_is_wrong_or_missing) {
  CUDA_RESOURCE_DESC array = whole(new_array(4, 0, 0, 1));
  CUtexObject texture;
  FAILS(INVALID_VALUE, "not a valid address mode", try_texture(array, (CUDA_TEXTURE_DESC){.addressMode = {0, 0, 4}}));
  FAILS(INVALID_VALUE, "not a valid filter mode", try_texture(array, (CUDA_TEXTURE_DESC){.filterMode = 2}));
  FAILS(INVALID_VALUE, "0x40", try_texture(array, (CUDA_TEXTURE_DESC){.flags = CU_TRSF_SEAMLESS_CUBEMAP}));
  FAILS(NOT_SUPPORTED, "sRGB", try_texture(array, (CUDA_TEXTURE_DESC){.flags = CU_TRSF_SRGB}));
  FAILS(NOT_SUPPORTED, "resource views",
        cuTexObjectCreate(&texture, &array, &(CUDA_TEXTURE_DESC){0}, &(CUDA_RESOURCE_VIEW_DESC){0}));
  FAILS(NOT_SUPPORTED, "mipmapped", try_resource((CUDA_RESOURCE_DESC){.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY}));
  FAILS(INVALID_VALUE, "not a valid resource type", try_resource((CUDA_RESOURCE_DESC){.resType = 4}));
  FAILS(INVALID_VALUE, "flags must be 0", try_resource((CUDA_RESOURCE_DESC){.flags = 1}));
  FAILS(INVALID_VALUE, "SURFACE_LDST", cuSurfObjectCreate(&texture, &array));
  new_context(0);
  FAILS(INVALID_HANDLE, "context", try_resource(array));
}

CASE(destroying_a_texture_lets_a_queued_launch_read_it_first) {
  CUtexObject texture = new_texture(row(new_word(0x04030201), 4));
  CUdeviceptr out = queue_fetch(texture);
  FAILS(INVALID_HANDLE, "surface", cuSurfObjectDestroy(texture));
  OK(cuTexObjectDestroy(texture));
  CHECK(read_word(out) == 2);
  FAILS(INVALID_HANDLE, "texture", cuTexObjectDestroy(texture));
}

CASE(a_fetch_from_freed_memory_faults) {
  CUdeviceptr memory = new_word(0);
  queue_fetch(new_texture(row(memory, 4)));
  CUtexObject stale = new_texture(row(memory, 4));
  OK(cuCtxSynchronize());
  OK(cuMemFree_v2(memory));
  queue_fetch(stale);
  FAILS(ILLEGAL_ADDRESS, "memory that was freed", cuCtxSynchronize());
}

CASE(a_fetch_from_a_destroyed_array_faults) {
  CUarray array = new_array(4, 0, 0, 1);
  CUtexObject stale = new_texture(whole(array));
  OK(cuArrayDestroy(array));
  queue_fetch(stale);
  FAILS(ILLEGAL_ADDRESS, "array that was destroyed", cuCtxSynchronize());
}

CASE(a_texture_reference_takes_its_format_before_or_after_its_address) {
  Loaded loaded = load();
  CUdeviceptr out = new_word(0);
  OK(cuTexRefSetAddress_v2(NULL, loaded.ref, new_word(0x04030201), 4));
  OK(cuTexRefSetFormat(loaded.ref, CU_AD_FORMAT_UNSIGNED_INT16, 1));
  OK(cuTexRefSetFlags(loaded.ref, CU_TRSF_READ_AS_INTEGER));
  OK(cuLaunchKernel(loaded.by_reference, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, &(unsigned){1}}, NULL));
  CHECK(read_word(out) == 0x0403);
}

CASE(a_texture_reference_checks_each_setting) {
  CUtexref ref = load().ref;
  CUdeviceptr address = new_memory(8);
  CUarray array = new_array(4, 0, 0, 1);
  CUaddress_mode mode;
  size_t offset;
  FAILS(INVALID_VALUE, "not bound to linear memory", cuTexRefGetAddress_v2(&address, ref));
  FAILS(INVALID_VALUE, "not bound to an array", cuTexRefGetArray(&array, ref));
  FAILS(INVALID_VALUE, "offset cannot be NULL", cuTexRefSetAddress_v2(NULL, ref, address + 4, 4));
  FAILS(INVALID_VALUE, "bytes is too large", cuTexRefSetAddress_v2(&offset, ref, address + 4, SIZE_MAX));
  FAILS(INVALID_VALUE, "OVERRIDE_FORMAT", cuTexRefSetArray(ref, array, 0));
  FAILS(INVALID_VALUE, "not 3", cuTexRefSetFormat(ref, CU_AD_FORMAT_FLOAT, 3));
  FAILS(INVALID_VALUE, "not 3", cuTexRefSetAddressMode(ref, 3, CU_TR_ADDRESS_MODE_CLAMP));
  FAILS(INVALID_VALUE, "not -1", cuTexRefGetAddressMode(&mode, ref, -1));
}

CASE(a_texture_reference_ends_with_its_module_or_with_its_own_destruction) {
  Loaded loaded = load();
  CUtexref created;
  OK(cuTexRefCreate(&created));
  FAILS(INVALID_VALUE, "when the module is unloaded", cuTexRefDestroy(loaded.ref));
  OK(cuParamSetTexRef(loaded.by_reference, CU_PARAM_TR_DEFAULT, loaded.ref));
  FAILS(INVALID_VALUE, "CU_PARAM_TR_DEFAULT", cuParamSetTexRef(loaded.by_reference, 0, loaded.ref));
  FAILS(INVALID_VALUE, "kernel's module", cuParamSetTexRef(loaded.by_reference, CU_PARAM_TR_DEFAULT, created));
  OK(cuTexRefDestroy(created));
  OK(cuModuleUnload(loaded.module));
  FAILS(INVALID_HANDLE, "texture reference", cuTexRefSetFlags(created, 0));
  FAILS(INVALID_HANDLE, "texture reference", cuTexRefSetFlags(loaded.ref, 0));
}

CASE(a_legacy_launch_needs_all_of_its_state_since_the_last_modern_one) {
  CUfunction function = load().by_object;
  CUdeviceptr out = new_word(0);
  CUtexObject texture = new_texture(row(new_word(0x04030201), 4));
  FAILS(INVALID_VALUE, "cuFuncSetBlockShape", cuLaunch(function));
  FAILS(INVALID_VALUE, "1 x 0 x 1", cuFuncSetBlockShape(function, 1, 0, 1));
  OK(cuFuncSetBlockShape(function, 1, 1, 1));
  OK(cuParamSetv(function, 0, &out, sizeof out));
  FAILS(INVALID_VALUE, "parameter 2", cuLaunch(function));
  OK(cuParamSetv(function, 8, &texture, sizeof texture));
  FAILS(INVALID_VALUE, "16 bytes", cuLaunch(function));
  FAILS(INVALID_VALUE, "offset -4", cuParamSeti(function, -4, 0));
  FAILS(INVALID_VALUE, "offset 4093", cuParamSetf(function, 4093, 0));
  FAILS(INVALID_VALUE, "4097 bytes", cuParamSetSize(function, 4097));
  OK(cuParamSetSize(function, 16));
  FAILS(INVALID_VALUE, "grid", cuLaunchGrid(function, -1, 1));
  OK(cuLaunch(function));
  CHECK(read_word(out) == 2);
  OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, &texture}, NULL));
  FAILS(INVALID_VALUE, "cuFuncSetBlockShape", cuLaunch(function));
}
