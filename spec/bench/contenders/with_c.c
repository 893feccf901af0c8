/* Plain C as a contender; support/contest.lua describes the requests. It shares only our loader, which finds the
 * driver's functions. Only the latest case stays set up, and what it allocated lasts until the program ends. */
#define _POSIX_C_SOURCE 200809L
#include "driver/loader.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_ARGUMENTS = 16, LONGEST_REQUEST = 1 << 16 };

#define CALL(name, ...) require(luacuda_driver.name(__VA_ARGS__) == CUDA_SUCCESS, #name)

typedef union Argument {
  int32_t integer;
  float real;
  CUdeviceptr address;
} Argument;

static CUstream stream;

static struct {
  void (*step)(void);
  CUfunction function;
  unsigned grid[2], block[2];
  Argument values[MAX_ARGUMENTS];
  void *pointers[MAX_ARGUMENTS];
  CUgraphExec graph;
  CUDA_MEMCPY2D copy;
} job;

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "with_c: %s failed\n", what);
  exit(1);
}

static const char *next_field(void) {
  const char *field = strtok(NULL, "\t\n");
  require(field, "reading the request");
  return field;
}

static unsigned next_number(void) { return (unsigned)strtoul(next_field(), NULL, 10); }

static void launch(void) {
  CALL(cuLaunchKernel, job.function, job.grid[0], job.grid[1], 1, job.block[0], job.block[1], 1, 0, stream,
       job.pointers, NULL);
}

static void replay(void) { CALL(cuGraphLaunch, job.graph, stream); }
static void copy_pitched(void) { CALL(cuMemcpy2D, &job.copy); }
static void copy_to_device(void) { CALL(cuMemcpyHtoD, job.copy.dstDevice, job.copy.srcHost, job.copy.WidthInBytes); }
static void copy_to_host(void) { CALL(cuMemcpyDtoH, job.copy.dstHost, job.copy.srcDevice, job.copy.WidthInBytes); }

static void load(const char *path, const char *name) {
  CUmodule module;
  CALL(cuModuleLoad, &module, path);
  CALL(cuModuleGetFunction, &job.function, module, name);
  for (int i = 0; i < MAX_ARGUMENTS; i++) job.pointers[i] = &job.values[i];
  job.step = launch;
}

static void set_up_launch(const char *saxpy) {
  load(saxpy, "saxpy");
  job.grid[0] = job.grid[1] = job.block[1] = 1;
  job.block[0] = 256;
  job.values[0].integer = 256;
  job.values[1].real = 2;
  for (int i = 2; i < 4; i++) {
    CALL(cuMemAlloc, &job.values[i].address, 256 * sizeof(float));
    CALL(cuMemsetD32, job.values[i].address, 0, 256);
  }
}

static void set_up_replay(const char *saxpy) {
  CUgraph graph;
  set_up_launch(saxpy);
  CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  for (unsigned nodes = next_number(); nodes > 0; nodes--) launch();
  CALL(cuStreamEndCapture, stream, &graph);
  CALL(cuGraphInstantiate, &job.graph, graph, NULL, NULL, 0);
  job.step = replay;
}

static size_t upload_file(const char *path, CUdeviceptr *address) {
  FILE *file = fopen(path, "rb");
  require(file && fseek(file, 0, SEEK_END) == 0, path);
  size_t size = (size_t)ftell(file);
  void *bytes = malloc(size);
  require(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size && fclose(file) == 0, path);
  CALL(cuMemAlloc, address, size);
  CALL(cuMemcpyHtoD, *address, bytes, size);
  free(bytes);
  return size;
}

static void download_file(const char *path, CUdeviceptr address, size_t size) {
  FILE *file = fopen(path, "wb");
  void *bytes = malloc(size);
  require(file && bytes, path);
  CALL(cuMemcpyDtoH, bytes, address, size);
  require(fwrite(bytes, 1, size, file) == size && fclose(file) == 0, path);
  free(bytes);
}

/* support/kernel_job.lua describes the fields. */
static void set_up_kernel(void) {
  const char *path = next_field(), *field, *out_path = NULL;
  load(path, next_field());
  for (int axis = 0; axis < 2; axis++) job.grid[axis] = next_number();
  for (int axis = 0; axis < 2; axis++) job.block[axis] = next_number();
  CUdeviceptr out = 0;
  size_t out_size = 0;
  for (Argument *value = job.values; (field = strtok(NULL, "\t\n")); value++) {
    require(value < job.values + MAX_ARGUMENTS, "fitting the arguments");
    if (field[0] == 'i') value->integer = (int32_t)strtol(field + 1, NULL, 10);
    if (field[0] == 'f') value->real = (float)strtod(field + 1, NULL);
    if (field[0] == 'b') upload_file(field + 1, &value->address);
    if (field[0] != 'o') continue;
    out_path = field + 1;
    out_size = upload_file(out_path, &value->address);
    out = value->address;
  }
  require(out_size > 0, "finding the output");
  launch();
  download_file(out_path, out, out_size);
}

static void set_up_transfer(const char *direction) {
  bool linear = strcmp(next_field(), "linear") == 0, down = strcmp(direction, "download") == 0;
  size_t width = next_number(), height = next_number(), size = width * height, pitch = size;
  CUdeviceptr device;
  void *host = NULL;
  if (linear)
    CALL(cuMemAlloc, &device, size);
  else
    CALL(cuMemAllocPitch, &device, &pitch, width, height, 4);
  CALL(cuMemsetD8, device, 1, linear ? size : pitch * height);
  if (strcmp(direction, "write") == 0)
    host = malloc(size);
  else
    CALL(cuMemAllocHost, &host, size);
  require(host, "allocating");
  memset(host, 1, size);
  job.copy = (CUDA_MEMCPY2D){.dstMemoryType = down ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                             .srcMemoryType = down ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                             .dstHost = host,
                             .srcHost = host,
                             .dstDevice = device,
                             .srcDevice = device,
                             .dstPitch = down ? width : pitch,
                             .srcPitch = down ? pitch : width,
                             .WidthInBytes = linear ? size : width,
                             .Height = height};
  job.step = !linear ? copy_pitched : down ? copy_to_host : copy_to_device;
}

static void set_up(char *request, const char *saxpy) {
  const char *name = strtok(request, "\t\n");
  require(name, "reading the request");
  if (strcmp(name, "launch") == 0)
    set_up_launch(saxpy);
  else if (strcmp(name, "replay") == 0)
    set_up_replay(saxpy);
  else if (strcmp(name, "kernel") == 0)
    set_up_kernel();
  else
    set_up_transfer(name);
}

static double time_when_idle(void) {
  struct timespec time;
  require(luacuda_driver.cuCtxSynchronize() == CUDA_SUCCESS, "cuCtxSynchronize");
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
  static LoadFailure failure;
  static char line[LONGEST_REQUEST], ready[LONGEST_REQUEST];
  CUcontext context;
  require(argc == 2, "reading the arguments");
  require(luacuda_load_driver(NULL, &failure), failure.message);
  CALL(cuCtxCreate, &context, 0, 0);
  CALL(cuStreamCreate, &stream, 0);
  while (fgets(line, sizeof line, stdin)) {
    char *request;
    long count = strtol(line, &request, 10);
    if (strcmp(request, ready) != 0) {
      memcpy(ready, request, strlen(request) + 1);
      set_up(request, argv[1]);
    }
    double start = time_when_idle();
    for (long i = 0; i < count; i++) job.step();
    printf("%.9f\n", time_when_idle() - start);
    fflush(stdout);
  }
  return 0;
}
