/* Modules, links and launches, in the ways that the binding never uses them. */
#include "harness.h"

#define HEADER ".version 7.0\n.target sm_75\n.address_size 64\n"

static const char module_text[] =
    HEADER ".visible .global .u32 total = 5;\n"
           ".visible .entry sum(.param .u8 a, .param .u64 b, .param .u16 c) .maxntid 100, 2 {\n"
           "  .reg .u32 x, y; .shared .b8 tile[20000]; st.shared.u8 [tile], 0;\n"
           "  ld.param.u8 x, [a]; ld.param.u32 y, [b]; add.u32 x, x, y; ld.param.u16 y, [c]; add.u32 x, x, y;\n"
           "  red.global.add.u32 [total], x; }\n"
           ".visible .entry exact() .reqntid 8, 4 {}\n";

typedef struct {
  CUmodule module;
  CUfunction sum;
  CUdeviceptr total;
} Loaded;

static Loaded load(void) {
  Loaded loaded;
  OK(cuModuleLoadData(&loaded.module, module_text));
  OK(cuModuleGetFunction(&loaded.sum, loaded.module, "sum"));
  OK(cuModuleGetGlobal_v2(&loaded.total, NULL, loaded.module, "total"));
  return loaded;
}

static CUresult launch(CUfunction function, unsigned grid_y, unsigned block_x, unsigned shared) {
  void *arguments[] = {&(uint8_t){1}, &(uint64_t){20}, &(uint16_t){300}};
  return cuLaunchKernel(function, 1, grid_y, 1, block_x, 1, 1, shared, NULL, arguments, NULL);
}

CASE(arguments_come_as_pointers_or_as_one_buffer_and_are_copied_at_once) {
  Loaded loaded = load();
  unsigned char buffer[18] = {[0] = 1, [8] = 2, [16] = 3};
  size_t size = sizeof buffer;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  OK(launch(loaded.sum, 1, 1, 0));
  OK(cuLaunchKernel(loaded.sum, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
  memset(buffer, 0, sizeof buffer);
  FAILS(INVALID_VALUE, "not in both", cuLaunchKernel(loaded.sum, 1, 1, 1, 1, 1, 1, 0, NULL, extra, extra));
  FAILS(INVALID_VALUE, "takes 18 bytes", cuLaunchKernel(loaded.sum, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  size--;
  FAILS(INVALID_VALUE, "given 17", cuLaunchKernel(loaded.sum, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
  size += 2;
  FAILS(LAUNCH_OUT_OF_RESOURCES, "given 19", cuLaunchKernel(loaded.sum, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
  CHECK(read_word(loaded.total) == 5 + 321 + 6);
}

CASE(a_cooperative_launch_takes_as_many_blocks_as_occupancy_says) {
  Loaded loaded = load();
  void *arguments[] = {&(uint8_t){1}, &(uint64_t){0}, &(uint16_t){0}};
  int supported = 0;
  int multiprocessors = 0;
  int each = 0;
  OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 0));
  OK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, loaded.sum, 1, 5000));
  unsigned max = (unsigned)(each * multiprocessors);
  CHECK(supported && max > 0);
  FAILS(COOPERATIVE_LAUNCH_TOO_LARGE, "at most",
        cuLaunchCooperativeKernel(loaded.sum, max + 1, 1, 1, 1, 1, 1, 5000, NULL, arguments));
  OK(cuLaunchCooperativeKernel(loaded.sum, 1, max, 1, 1, 1, 1, 5000, NULL, arguments));
  CHECK(read_word(loaded.total) == 5 + max);
}

CASE(a_launch_is_held_to_the_limits_of_the_device_and_the_kernel) {
  Loaded loaded = load();
  CUfunction exact = NULL;
  OK(cuModuleGetFunction(&exact, loaded.module, "exact"));
  FAILS(INVALID_VALUE, "grid's y is 0", launch(loaded.sum, 0, 1, 0));
  FAILS(INVALID_VALUE, "grid's y is 65536", launch(loaded.sum, 65536, 1, 0));
  FAILS(INVALID_VALUE, "block's x is 1025", launch(loaded.sum, 1, 1025, 0));
  FAILS(INVALID_VALUE, "allows 200", launch(loaded.sum, 1, 201, 0));
  FAILS(INVALID_VALUE, "8 x 4 x 1", launch(exact, 1, 32, 0));
  OK(cuLaunchKernel(exact, 1, 1, 1, 8, 4, 1, 0, NULL, NULL, NULL));
  OK(launch(loaded.sum, 1, 200, 49152 - 20000));
  FAILS(INVALID_VALUE, "dynamic shared", launch(loaded.sum, 1, 1, 49152 - 20000 + 1));
  FAILS(INVALID_VALUE, "45536", cuFuncSetAttribute(loaded.sum, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 45537));
  OK(cuFuncSetAttribute(loaded.sum, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 45536));
  OK(launch(loaded.sum, 1, 1, 45536));
  CHECK(read_word(loaded.total) == 5 + 201 * 321);
}

/* Calls the driver, as a callback of the client's may. */
static size_t CUDA_CB shared_for(int threads) { return current() ? (size_t)threads * 200 : 0; }

CASE(occupancy_follows_threads_and_shared_memory) {
  CUfunction sum = load().sum;
  int blocks = 0;
  int block = 0;
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, sum, 64, 0));
  CHECK(blocks == 3);
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, sum, 64, 20000));
  CHECK(blocks == 1);
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, sum, 201, 0));
  CHECK(blocks == 0);
  OK(cuOccupancyMaxPotentialBlockSize(&blocks, &block, sum, NULL, 0, 0));
  CHECK(block == 200 && blocks % 3 == 0);
  OK(cuOccupancyMaxPotentialBlockSize(&blocks, &block, sum, shared_for, 0, 0));
  CHECK(block == 128);
}

CASE(unloading_a_module_ends_its_functions_and_frees_its_variables) {
  size_t before = free_memory();
  Loaded loaded = load();
  CUfunction again = NULL;
  OK(cuModuleGetFunction(&again, loaded.module, "sum"));
  CHECK(again == loaded.sum);
  FAILS(NOT_FOUND, "'total'", cuModuleGetFunction(&again, loaded.module, "total"));
  OK(launch(loaded.sum, 1, 1, 0));
  OK(cuModuleUnload(loaded.module));
  FAILS(INVALID_HANDLE, "function", launch(loaded.sum, 1, 1, 0));
  FAILS(INVALID_HANDLE, "module", cuModuleUnload(loaded.module));
  FAILS(INVALID_PTX, "line 4", cuModuleLoadData(&loaded.module, HEADER ".global .u32 lost; .entry k() { nothing; }"));
  CHECK(free_memory() == before);
}

CASE(non_ascii_bytes_are_refused_even_in_comments) {
  CUmodule module = NULL;
  FAILS(INVALID_PTX, "line 4: non-ASCII byte 0xC3", cuModuleLoadData(&module, HEADER "// caf\xC3\xA9\n"));
  FAILS(INVALID_PTX, "line 1: non-ASCII byte 0xEF", cuModuleLoadData(&module, "\xEF\xBB\xBF" HEADER));
  OK(cuModuleLoadData(&module, ".version 7.0\r\n.target sm_75\r\n.address_size 64\r\n.entry k() {\r\n}\r\n"));
}

CASE(ptx_past_the_limit_of_size_is_refused) {
  CUmodule module = NULL;
  char *text = calloc(64 * MIB + 2, 1);
  CHECK(text);
  FAILS(INVALID_PTX, "64 MiB", cuModuleLoadData(&module, memset(text, ' ', 64 * MIB + 1)));
  free(text);
}

CASE(a_log_is_cut_to_its_buffer_and_gives_its_length) {
  char log[12] = "-----------";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_OPTIMIZATION_LEVEL};
  void *values[] = {log, (void *)9, (void *)3};
  CUmodule module = NULL;
  FAILS(INVALID_PTX, ".version", cuModuleLoadDataEx(&module, "nonsense", 3, options, values));
  CHECK(memcmp(log, "PTX line\0--", sizeof log) == 0 && values[1] == (void *)8);
  OK(cuModuleLoadDataEx(&module, HEADER, 3, options, values));
  CHECK(log[0] == '\0' && values[1] == NULL);
  options[2] = (CUjit_option)63;
  FAILS(INVALID_VALUE, "not a valid JIT option", cuModuleLoadDataEx(&module, HEADER, 3, options, values));
}

CASE(a_module_file_that_cannot_be_read_is_named) {
  CUmodule module = NULL;
  FAILS(FILE_NOT_FOUND, "no such.ptx", cuModuleLoad(&module, "no such.ptx"));
  FAILS(FILE_NOT_FOUND, "cannot read", cuModuleLoad(&module, "."));
  FAILS(INVALID_PTX, "the text ends", cuModuleLoad(&module, "/dev/null"));
}

static CUresult add_ptx(CUlinkState link, const char *text, const char *name) {
  return cuLinkAddData_v2(link, CU_JIT_INPUT_PTX, (void *)text, strlen(text) + 1, name, 0, NULL, NULL);
}

CASE(a_link_survives_a_bad_input_and_keeps_the_names_of_the_good_ones) {
  CUlinkState link = NULL;
  CUmodule module = NULL;
  CUfunction kernel = NULL;
  void *image = NULL;
  OK(cuLinkCreate_v2(0, NULL, NULL, &link));
  FAILS(INVALID_VALUE, "nothing to link", cuLinkComplete(link, &image, NULL));
  FAILS(INVALID_PTX, "bad.ptx line 4", add_ptx(link, HEADER "}", "bad.ptx"));
  OK(add_ptx(link, HEADER ".extern .func f(); .entry k() { call f; }", "main.ptx"));
  FAILS(INVALID_PTX, "main.ptx line 4: unresolved", cuLinkComplete(link, &image, NULL));
  OK(add_ptx(link, HEADER "\n.visible .func f() { trap; }", "library.ptx"));
  OK(cuLinkComplete(link, &image, NULL));
  FAILS(INVALID_VALUE, "already complete", add_ptx(link, HEADER, NULL));
  OK(cuModuleLoadData(&module, image));
  OK(cuLinkDestroy(link));
  OK(cuModuleGetFunction(&kernel, module, "k"));
  OK(launch(kernel, 1, 1, 0));
  FAILS(LAUNCH_FAILED, "library.ptx line 5", cuCtxSynchronize());
}

CASE(the_heap_has_the_size_of_its_limit_which_is_then_fixed) {
  CUmodule module = NULL;
  CUfunction kernel = NULL;
  CUdeviceptr got = new_word(0);
  OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 32 * MIB));
  OK(cuModuleLoadData(&module, HEADER ".extern .func (.param .b64 p) malloc(.param .b64 size);"
                                      ".entry k(.param .u64 got) { .reg .b64 x; .reg .pred p;"
                                      "call (x), malloc, (10 << 20); setp.ne.u64 p, x, 0;"
                                      "ld.param.u64 x, [got]; @p red.add.u32 [x], 1; }"));
  OK(cuModuleGetFunction(&kernel, module, "k"));
  for (int i = 0; i < 5; i++) OK(launch_one(kernel, NULL, got, 0));
  CHECK(read_word(got) == 3);
  FAILS(INVALID_VALUE, NULL, cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 * MIB));
}
