/* Runs the case named on the command line, and holds what the cases share. */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
  const char *name;
  void (*run)(void);
  CUcontext (*start)(void);
} cases[256];
static size_t case_count;

void add_case(const char *name, void (*run)(void), CUcontext (*start)(void)) {
  CHECK(case_count < COUNT(cases));
  cases[case_count].name = name;
  cases[case_count].run = run;
  cases[case_count++].start = start;
}

void give_up(const char *file, int line, const char *text) {
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  _exit(1);
}

void expect(const char *file, int line, const char *call, CUresult result, CUresult expected, const char *words) {
  const char *detail = luacuda_error_detail();
  if (result == expected && (!words || (detail && strstr(detail, words)))) return;
  fprintf(stderr, "expected %d (%s), got %d (%s)\n", expected, words ? words : "", result, detail ? detail : "");
  give_up(file, line, call);
}

CUcontext start_driver(void) {
  CHECK(setenv("LUACUDA_CPU_DEVICES", "2", 1) == 0);
  OK(cuInit(0));
  return new_context(0);
}

CUcontext start_strict_driver(void) {
  CHECK(setenv("LUACUDA_CPU_CHECK", "strict", 1) == 0);
  return start_driver();
}

CUcontext new_context(CUdevice device) {
  CUcontext context = NULL;
  OK(cuCtxCreate_v2(&context, 0, device));
  return context;
}

CUcontext current(void) {
  CUcontext context = NULL;
  OK(cuCtxGetCurrent(&context));
  return context;
}

CUstream new_stream(unsigned flags) {
  CUstream stream = NULL;
  OK(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent new_event(unsigned flags) {
  CUevent event = NULL;
  OK(cuEventCreate(&event, flags));
  return event;
}

CUarray new_array(size_t width, size_t height, size_t depth, unsigned channels) {
  CUarray array = NULL;
  OK(cuArray3DCreate_v2(&array,
                        &(CUDA_ARRAY3D_DESCRIPTOR){width, height, depth, CU_AD_FORMAT_UNSIGNED_INT8, channels, 0}));
  return array;
}

CUdeviceptr new_memory(size_t size) {
  CUdeviceptr address = 0;
  OK(cuMemAlloc_v2(&address, size));
  return address;
}

unsigned *new_pinned(size_t count) {
  void *host = NULL;
  OK(cuMemAllocHost_v2(&host, count * sizeof(unsigned)));
  return host;
}

CUdeviceptr new_word(unsigned value) {
  CUdeviceptr address = new_memory(sizeof value);
  OK(cuMemsetD32_v2(address, value, 1));
  OK(cuStreamSynchronize(NULL));
  return address;
}

unsigned read_word(CUdeviceptr address) {
  unsigned value = 0;
  OK(cuMemcpyDtoH_v2(&value, address, sizeof value));
  return value;
}

unsigned peek_word(CUdeviceptr address) {
  unsigned value = 0;
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  OK(cuMemcpyDtoHAsync_v2(&value, address, sizeof value, stream));
  OK(cuStreamDestroy_v2(stream));
  return value;
}

size_t free_memory(void) {
  size_t size = 0;
  OK(cuMemGetInfo_v2(&size, NULL));
  return size;
}

CUfunction new_kernel(const char *body) {
  char text[1024];
  snprintf(text, sizeof text,
           ".version 7.0\n.target sm_75\n.address_size 64\n"
           ".visible .entry k(.param .u64 first, .param .u64 second) {\n"
           ".reg .u64 %%first, %%second; .reg .u32 %%value; .reg .pred %%again;\n"
           "ld.param.u64 %%first, [first]; ld.param.u64 %%second, [second];\n%s\nret; }\n",
           body);
  CUmodule module = NULL;
  CUfunction kernel = NULL;
  OK(cuModuleLoadData(&module, text));
  OK(cuModuleGetFunction(&kernel, module, "k"));
  return kernel;
}

CUresult launch_one(CUfunction kernel, CUstream stream, CUdeviceptr first, CUdeviceptr second) {
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&first, &second}, NULL);
}

void queue_fault(CUstream stream) {
  CUdeviceptr address = 0;
  OK(cuMemAllocAsync(&address, 4, stream)); /* freeing pooled memory never waits */
  OK(cuMemsetD32Async(address, 0, 1, stream));
  OK(cuMemFree_v2(address));
}

Pipe new_pipe(void) {
  Pipe made;
  CHECK(pipe(made.ends) == 0);
  return made;
}

void send_bytes(const Pipe *pipe, const void *bytes, size_t size) {
  CHECK(write(pipe->ends[1], bytes, size) == (ssize_t)size);
}

void receive_bytes(const Pipe *pipe, void *bytes, size_t size) {
  CHECK(read(pipe->ends[0], bytes, size) == (ssize_t)size);
}

void send_signal(const Pipe *pipe) { send_bytes(pipe, "", 1); }

void await_signal(const Pipe *pipe) { receive_bytes(pipe, &(char){0}, 1); }

static void CUDA_CB wait_at_gate(void *gate) { await_signal(gate); }

void hold_stream(CUstream stream, Pipe *gate) { OK(cuLaunchHostFunc(stream, wait_at_gate, gate)); }

void on_other_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, argument) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

int wait_for_child(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static size_t status_size(const char *label) {
  FILE *status = fopen("/proc/self/status", "r");
  CHECK(status);
  char line[256];
  size_t size = 0;
  while (fgets(line, sizeof line, status))
    if (strncmp(line, label, strlen(label)) == 0) size = strtoull(line + strlen(label), NULL, 10) * 1024;
  fclose(status);
  CHECK(size > 0);
  return size;
}

size_t resident_size(void) { return status_size("VmRSS:"); }

size_t peak_resident_size(void) { return status_size("VmHWM:"); }

unsigned next_random(void) {
  static _Thread_local uint64_t state = 1;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (unsigned)(state >> 33);
}

int main(int count, char **arguments) {
  for (size_t i = 0; i < case_count && count == 2; i++) {
    if (strcmp(cases[i].name, arguments[1]) != 0) continue;
    if (cases[i].start) cases[i].start();
    cases[i].run();
    return 0;
  }
  fprintf(stderr, "usage: conformance CASE\n");
  return 2;
}
