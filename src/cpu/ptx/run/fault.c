/* Writes the report of a fault: what happened, in which thread, and at which line. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/ptx/run/machine.h"

/* Appends a name that is given by its length, as in "4tile". Returns the end of it, or NULL if there is none. */
static const char *append_part(const char *mangled, char buffer[PTX_SHOWN_NAME]) {
  char *start = NULL;
  unsigned long length = *mangled >= '1' && *mangled <= '9' ? strtoul(mangled, &start, 10) : 0;
  if (!length || length > strlen(start)) return NULL;
  size_t used = strlen(buffer);
  if (strncmp(start, "_GLOBAL__N", strlen("_GLOBAL__N")) != 0 &&
      strncmp(start, "_INTERNAL_", strlen("_INTERNAL_")) != 0)
    snprintf(buffer + used, PTX_SHOWN_NAME - used, "%s%.*s", used ? "::" : "", (int)length, start);
  return start + length;
}

/* This reads only the name from a mangled one, without template arguments or parameters. That of a function's static
 * variable comes last, after the function's own. */
const char *luacuda_ptx_written_name(const char *name, char buffer[PTX_SHOWN_NAME]) {
  buffer[0] = '\0';
  if (strncmp(name, "_ZZ", 3) == 0) {
    for (const char *at = strchr(name, 'E'); at; at = strchr(at + 1, 'E')) {
      const char *end = append_part(at + 1, buffer);
      if (end && (!*end || *end == '_')) break;
      buffer[0] = '\0';
    }
  } else if (strncmp(name, "_Z", 2) == 0) {
    const char *at = append_part(name + 2 + strspn(name + 2, "NKL"), buffer);
    while (at && name[2] == 'N') at = append_part(at + (*at == 'L'), buffer);
  }
  if (!buffer[0]) snprintf(buffer, PTX_SHOWN_NAME, "%s", name);
  return buffer;
}

void luacuda_ptx_describe_line(const PtxFunction *function, const PtxInstruction *in, char *text, size_t size) {
  const char *file = in->source_line ? luacuda_ptx_table_get(function->files, in->file, PTX_NO_NAME) : NULL;
  const char *source = function->source ? function->source : "PTX";
  if (!file) {
    snprintf(text, size, "%.60s line %u", source, in->line);
    return;
  }
  /* A long path is cut at the front, since its end identifies the file. */
  size_t length = strlen(file);
  snprintf(text, size, "%s:%u (%.60s line %u)", file + (length > 200 ? length - 200 : 0), in->source_line, source,
           in->line);
}

PtxFlow luacuda_ptx_fault(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, CUresult result,
                          const char *format, ...) {
  PtxWorker *worker = warp->worker;
  const PtxFunction *kernel = worker->launch->kernel->function;
  const PtxFunction *function = warp->frame ? warp->frame->function : kernel;
  char what[1100];
  char name[PTX_SHOWN_NAME];
  char line[300];
  char within[220] = "";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  luacuda_ptx_describe_line(function, in, line, sizeof line);
  if (function != kernel)
    snprintf(within, sizeof within, " in function '%.200s'", luacuda_ptx_written_name(function->name, name));
  const uint32_t *block = &worker->scalars[PTX_CTAID];
  uint32_t(*thread)[PTX_WARP_SIZE] = worker->thread_ids[warp->index];
  snprintf(worker->report.text, sizeof worker->report.text,
           "%s; kernel '%.200s', block (%u, %u, %u), thread (%u, %u, %u), at %s%s", what,
           luacuda_ptx_written_name(kernel->name, name), block[0], block[1], block[2], thread[0][lane], thread[1][lane],
           thread[2][lane], line, within);
  worker->report.result = result;
  return PTX_FAULT;
}
