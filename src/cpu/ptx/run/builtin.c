/* The functions that the driver provides to kernels: assert, malloc, free and printf. */
#include "cpu/ptx/run/memory_check.h"
#include "cpu/ptx/run/observer.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

/* The functions behind assert, malloc and free in a kernel. */

bool luacuda_ptx_assert_fail(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint64_t *arguments,
                             uint64_t *result) {
  static const int strings[] = {0, 1, 3}; /* the condition, the file and the function; the line comes between */
  const char *text[3];
  int length[3];
  *result = 0;
  for (int i = 0; i < 3; i++) {
    text[i] = luacuda_ptx_check_string(warp, in, lane, arguments[strings[i]], 280, &length[i]);
    if (!text[i]) return false;
  }
  /* As on a GPU, the kernel prints this itself. */
  const uint32_t *block = &warp->worker->scalars[PTX_CTAID];
  uint32_t(*thread)[PTX_WARP_SIZE] = warp->worker->thread_ids[warp->index];
  fprintf(stderr, "%.*s:%u: %.*s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%.*s` failed.\n", length[1], text[1],
          (unsigned)arguments[2], length[2], text[2], block[0], block[1], block[2], thread[0][lane], thread[1][lane],
          thread[2][lane], length[0], text[0]);
  luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_ASSERT, "%.*s:%u: %.*s: Assertion `%.*s` failed", length[1], text[1],
                    (unsigned)arguments[2], length[2], text[2], length[0], text[0]);
  return false;
}

bool luacuda_ptx_malloc(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint64_t *arguments,
                        uint64_t *result) {
  (void)in, (void)lane;
  const PtxLaunch *launch = warp->worker->launch;
  *result = launch->device->allocate(launch->owner, arguments[0]);
  if (*result && warp->worker->observer) warp->worker->observer->allocate(warp, *result);
  return true;
}

bool luacuda_ptx_free_block(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint64_t *arguments,
                            uint64_t *result) {
  const PtxLaunch *launch = warp->worker->launch;
  *result = 0;
  luacuda_ptx_clear_region_cache(warp->worker); /* so that a use after the free is caught */
  if (!arguments[0] || launch->device->release(launch->owner, arguments[0])) return true;
  luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
                    "free of 0x%" PRIx64 ", which malloc did not return or which was freed already", arguments[0]);
  return false;
}

/* printf in a kernel. The format is the kernel's to choose, so the host's printf only ever sees one checked
 * conversion of it at a time. */

enum { MAX_WIDTH = 4096 };

typedef struct {
  PtxWarp *warp;
  const PtxInstruction *in;
  unsigned lane;
  const char *next, *end; /* of the format */
  uint64_t argument;      /* the address after the last one taken */
  int taken;
} Printer;

typedef struct {
  char text[16]; /* for the host, with "*.*" for width and precision */
  int width, precision;
  unsigned bits; /* of an integer */
} Conversion;

static bool take(Printer *printer, uint32_t size, uint64_t *value) {
  PtxAccess access = {ptx_align(printer->argument, size), size, PTX_GENERIC, PTX_READS};
  const uint8_t *host = luacuda_ptx_check_access(printer->warp, printer->in, printer->lane, &access);
  if (!host) return false;
  const PtxObserver *observer = printer->warp->worker->observer;
  if (observer) observer->print(printer->warp, printer->in, printer->lane, host, size);
  *value = luacuda_ptx_load_bytes(host, size);
  printer->argument = access.address + size;
  printer->taken++;
  return true;
}

/* The next character of the format if it is one of these, else 0. */
static char accept(Printer *printer, const char *characters) {
  if (printer->next == printer->end) return '\0';
  const char *found = strchr(characters, *printer->next);
  if (!found || !*found) return '\0';
  printer->next++;
  return *found;
}

static int clamp_width(int64_t width) {
  return width > MAX_WIDTH ? MAX_WIDTH : width < -MAX_WIDTH ? -MAX_WIDTH : (int)width;
}

static bool read_width(Printer *printer, int *width) {
  uint64_t value = 0;
  if (accept(printer, "*") && !take(printer, 4, &value)) return false;
  *width = clamp_width((int64_t)ptx_extend(value, PTX_S32));
  for (char digit; (digit = accept(printer, "0123456789"));) *width = clamp_width(*width * 10 + (digit - '0'));
  return true;
}

static bool read_conversion(Printer *printer, Conversion *conversion) {
  *conversion = (Conversion){.text = "%", .precision = -1, .bits = 32};
  for (char flag; (flag = accept(printer, "-+ #0"));)
    if (!strchr(conversion->text, flag)) conversion->text[strlen(conversion->text)] = flag;
  if (!read_width(printer, &conversion->width)) return false;
  if (accept(printer, ".") && !read_width(printer, &conversion->precision)) return false;
  if (accept(printer, "h")) conversion->bits = accept(printer, "h") ? 8 : 16;
  while (accept(printer, "lzjt")) conversion->bits = 64;
  return true;
}

static void print_text(const Conversion *conversion, const char *text, int length) {
  int width = conversion->width > 0 && strchr(conversion->text, '-') ? -conversion->width : conversion->width;
  printf("%*.*s", width, length, text);
}

static bool print_string(Printer *printer, const Conversion *conversion, uint64_t address) {
  int length = (int)strlen("(null)");
  int limit = conversion->precision < 0 ? INT_MAX : conversion->precision;
  const char *text =
      address ? luacuda_ptx_check_string(printer->warp, printer->in, printer->lane, address, limit, &length) : "(null)";
  if (text) print_text(conversion, text, length);
  return text != NULL;
}

/* The host's printf writes the locale's decimal separator, which may take several bytes. A GPU writes a point. */
static void print_real(const char *format, const Conversion *conversion, double value) {
  static const char SAME_EVERYWHERE[] = " +-0123456789abcdefABCDEFpPxX";
  char text[MAX_WIDTH + DBL_MAX_10_EXP + 32];
  snprintf(text, sizeof text, format, conversion->width, conversion->precision, value);
  const char *separator = text + strspn(text, SAME_EVERYWHERE);
  if (*separator && isfinite(value))
    printf("%.*s.%s", (int)(separator - text), text, separator + strcspn(separator, SAME_EVERYWHERE));
  else
    fputs(text, stdout);
}

static bool print_value(Printer *printer, Conversion *conversion, char letter) {
  bool is_integer = strchr("diouxX", letter) != NULL;
  uint64_t value = 0;
  if (!take(printer, letter == 'c' || (is_integer && conversion->bits < 64) ? 4 : 8, &value)) return false;
  if (letter == 's') return print_string(printer, conversion, value);
  char text[32];
  if (letter == 'c' || letter == 'p') {
    int length = letter == 'c' ? snprintf(text, sizeof text, "%c", (int)(value & 0xFF))
                               : snprintf(text, sizeof text, "0x%" PRIx64, value);
    print_text(conversion, text, length);
    return true;
  }
  snprintf(text, sizeof text, "%s*.*%s%c", conversion->text, is_integer ? "ll" : "", letter);
  long long integer = (long long)ptx_extend_bits(value, conversion->bits, letter == 'd' || letter == 'i');
  if (is_integer)
    printf(text, conversion->width, conversion->precision, integer);
  else
    print_real(text, conversion, ptx_f64(value));
  return true;
}

/* A conversion that CUDA does not know is printed literally. This matters most for %n, which would write to memory. */
static bool print_piece(Printer *printer) {
  const char *start = printer->next;
  if (!accept(printer, "%")) {
    const char *percent = memchr(start, '%', (size_t)(printer->end - start));
    printer->next = percent && percent > start ? percent : printer->end;
  } else if (accept(printer, "%")) {
    start++;
  } else {
    Conversion conversion;
    if (!read_conversion(printer, &conversion)) return false;
    char letter = accept(printer, "diouxXcspfFeEgGaA");
    if (letter) return print_value(printer, &conversion, letter);
  }
  fwrite(start, 1, (size_t)(printer->next - start), stdout);
  return true;
}

bool luacuda_ptx_vprintf(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint64_t *arguments,
                         uint64_t *result) {
  static pthread_mutex_t whole_lines = PTHREAD_MUTEX_INITIALIZER;
  *result = UINT64_MAX;
  if (!arguments[0]) return true;
  int length = 0;
  const char *format = luacuda_ptx_check_string(warp, in, lane, arguments[0], INT_MAX, &length);
  if (!format) return false;
  Printer printer = {warp, in, lane, format, format + length, arguments[1], 0};
  bool fine = true;
  pthread_mutex_lock(&whole_lines);
  while (fine && printer.next < printer.end) fine = print_piece(&printer);
  pthread_mutex_unlock(&whole_lines);
  warp->worker->printed = true;
  *result = (uint64_t)printer.taken;
  return fine;
}
