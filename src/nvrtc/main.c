/* luacuda_nvrtc, the program in which NVRTC runs. The binding starts it for one ctx:compile, and
 * driver/nvrtc_messages.h describes what they exchange.
 *
 * NVRTC replaces signal handlers, exits on SIGTERM, and overflows its stack on deeply nested source. In a process of
 * its own, none of that reaches the host. Each request is answered on a second thread while the main one goes on
 * reading, so the program ends at once when the host gives up or dies. It frees nothing, since it is short-lived. */
#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE /* NOLINT: sbrk and madvise */
#endif
#include "driver/nvrtc.h"
#include "driver/nvrtc_messages.h"

#include <stdlib.h>
#include <string.h>

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

/* Enough for over 10,000 levels of parentheses. docs/topics/compiling.md states it. */
enum { STACK_SIZE = 64 << 20 };

enum { HEAP_STEP = 32 << 20 };

/* From this version on, NVRTC starts the driver for the sake of a cache of its own, which takes far longer than a
 * small compile. */
enum { OWN_CACHE_SINCE = 12090 };

typedef struct Request {
  const char **lists[NVRTC_LISTS]; /* each has room for one more */
  int counts[NVRTC_LISTS];
} Request;

static Channel channel;
static const Nvrtc *const nvrtc = &luacuda_nvrtc;

/* The host takes an early end of the channel as a crash. */
static void require(bool condition) {
  if (!condition) _Exit(0);
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  require(memory != NULL);
  return memory;
}

static size_t receive_number(void) {
  uint64_t number = 0;
  require(luacuda_receive_number(channel, &number));
  return number;
}

static Request *receive_request(void) {
  Request *request = allocate(0, sizeof *request);
  for (int list = 0; list < NVRTC_LISTS; list++) {
    size_t count = receive_number();
    request->counts[list] = (int)count;
    request->lists[list] = allocate(count, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
      size_t size = receive_number();
      char *text = allocate(size, 1);
      require(luacuda_channel_read(channel, text, size));
      request->lists[list][i] = text;
    }
  }
  return request;
}

static void send_text(const char *text) { require(luacuda_send_string(channel, text, strlen(text))); }

_Noreturn static void give_up(const char *reason) {
  require(luacuda_send_number(channel, NVRTC_UNAVAILABLE));
  send_text(reason);
  _Exit(0);
}

typedef nvrtcResult (*SizeGetter)(nvrtcProgram program, size_t *size);
typedef nvrtcResult (*BytesGetter)(nvrtcProgram program, char *bytes);

/* Sends one of the program's outputs, or "". Text goes without its NUL. */
static void send_output(nvrtcProgram program, SizeGetter get_size, BytesGetter get) {
  size_t size = 0;
  if (!program || !get_size || !get || get_size(program, &size)) size = 0;
  char *bytes = allocate(size, 1);
  if (size > 0 && get(program, bytes)) size = 0;
  require(luacuda_send_string(channel, bytes, get == nvrtc->nvrtcGetCUBIN ? size : strlen(bytes)));
  free(bytes);
}

static nvrtcResult compile(Request *request, nvrtcProgram *program) {
  const char **unit = request->lists[LIST_UNIT], **options = request->lists[LIST_OPTIONS];
  int option_count = request->counts[LIST_OPTIONS];
  if (nvrtc->version >= OWN_CACHE_SINCE) options[option_count++] = "--no-cache";
  nvrtcResult result =
      nvrtc->nvrtcCreateProgram(program, unit[UNIT_SOURCE], unit[UNIT_NAME], request->counts[LIST_HEADER_NAMES],
                                request->lists[LIST_HEADER_TEXTS], request->lists[LIST_HEADER_NAMES]);
  for (int i = 0; i < request->counts[LIST_EXPRESSIONS] && !result; i++)
    result = nvrtc->nvrtcAddNameExpression(*program, request->lists[LIST_EXPRESSIONS][i]);
  return result ? result : nvrtc->nvrtcCompileProgram(*program, option_count, options);
}

static void *answer(void *data) {
  Request *request = data;
  LibraryError error;
  if (!luacuda_library_load_file(&luacuda_nvrtc.library, request->lists[LIST_UNIT][UNIT_LIBRARY], &error))
    give_up("it cannot load NVRTC");
  nvrtcProgram program = NULL;
  nvrtcResult result = compile(request, &program);
  require(luacuda_send_number(channel, result));
  send_text(nvrtc->nvrtcGetErrorString(result));
  send_output(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog);
  send_output(result ? NULL : program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX);
  send_output(result ? NULL : program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN);
  int count = result ? 0 : request->counts[LIST_EXPRESSIONS];
  require(luacuda_send_number(channel, (uint64_t)count));
  for (int i = 0; i < count; i++) {
    const char *name = NULL;
    send_text(nvrtc->nvrtcGetLoweredName(program, request->lists[LIST_EXPRESSIONS][i], &name) || !name ? "" : name);
  }
  return NULL;
}

/* Most of the cost of a new process is in the page faults of NVRTC's heap. So all threads get one heap, which is grown
 * at once and backed by huge pages. */
static void prepare_heap(void) {
#ifdef __GLIBC__
  char *start = sbrk(0);
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_TOP_PAD, HEAP_STEP);
  mallopt(M_TRIM_THRESHOLD, 2 * HEAP_STEP);
  mallopt(M_MMAP_THRESHOLD, HEAP_STEP);
  void *volatile grown = malloc(HEAP_STEP / 2);
  free(grown);
  start -= (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
  (void)madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
#endif
}

int main(void) {
  channel = luacuda_process_begin_child();
  prepare_heap();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_t thread;
  for (bool is_first = true;; is_first = false) {
    if (receive_number() != NVRTC_PROTOCOL) give_up("it is from another version of luacuda");
    Request *request = receive_request();
    if (!is_first) pthread_join(thread, NULL);
    if (pthread_create(&thread, &attributes, answer, request) != 0) give_up("it cannot start a thread");
  }
}
