/* Cases that use the CPU driver as any C client would. `conformance NAME` runs one, alone in its process. */
#ifndef CONFORMANCE_HARNESS_H
#define CONFORMANCE_HARNESS_H

#define LUACUDA_CPU_CLIENT
#include "cpu/core/exports.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* A CASE starts with two devices and a context current on the first. A BARE_CASE starts before cuInit.
 * A STRICT_CASE is a CASE with LUACUDA_CPU_CHECK=strict. */
#define CASE(name) DEFINE_CASE(name, start_driver)
#define STRICT_CASE(name) DEFINE_CASE(name, start_strict_driver)
#define BARE_CASE(name) DEFINE_CASE(name, NULL)
#define DEFINE_CASE(name, start)                                                                                       \
  static void name(void);                                                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, name, start); }                          \
  static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define OK(call) expect(__FILE__, __LINE__, #call, (call), CUDA_SUCCESS, NULL)
#define PENDING(call) expect(__FILE__, __LINE__, #call, (call), CUDA_ERROR_NOT_READY, NULL)
/* The call must give this error, with `words` in its detail. */
#define FAILS(error, words, call) expect(__FILE__, __LINE__, #call, (call), CUDA_ERROR_##error, words)

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIB ((size_t)1 << 20)
#define DIRTY 0xCDCDCDCDU

void add_case(const char *name, void (*run)(void), CUcontext (*start)(void));
_Noreturn void give_up(const char *file, int line, const char *text);
void expect(const char *file, int line, const char *call, CUresult result, CUresult expected, const char *words);

/* Each of these must succeed. */
CUcontext start_driver(void);
CUcontext start_strict_driver(void);
CUcontext new_context(CUdevice device); /* which becomes current */
CUcontext current(void);
CUstream new_stream(unsigned flags);
CUevent new_event(unsigned flags);
CUarray new_array(size_t width, size_t height, size_t depth, unsigned channels); /* of bytes */
CUdeviceptr new_memory(size_t size);
unsigned *new_pinned(size_t count);
CUdeviceptr new_word(unsigned value);    /* landed already */
unsigned read_word(CUdeviceptr address); /* in the legacy stream */
unsigned peek_word(CUdeviceptr address); /* in a stream of its own, so that no queued work runs */
size_t free_memory(void);

/* The kernel `k(.u64 first, .u64 second)` with this body, in which %first and %second hold its arguments. */
CUfunction new_kernel(const char *body);
CUresult launch_one(CUfunction kernel, CUstream stream, CUdeviceptr first, CUdeviceptr second);

/* Queues work in `stream` that ruins the current context with illegal_address when it runs. */
void queue_fault(CUstream stream);

/* A pipe, for threads and processes to wait on without calling the driver. */
typedef struct {
  int ends[2];
} Pipe;

Pipe new_pipe(void);
void send_bytes(const Pipe *pipe, const void *bytes, size_t size);
void receive_bytes(const Pipe *pipe, void *bytes, size_t size);
void send_signal(const Pipe *pipe);
void await_signal(const Pipe *pipe);

/* Holds up a stream until the pipe is signalled. */
void hold_stream(CUstream stream, Pipe *gate);

void on_other_thread(void *(*run)(void *), void *argument);
int wait_for_child(pid_t child); /* its exit status, or 128 + its signal */
size_t resident_size(void);
size_t peak_resident_size(void);
unsigned next_random(void);

#endif
