/* Takes PTX through parsing, linking and decoding, and answers questions about the program that results. */
#include <stdio.h>
#include <stdlib.h>

#include "cpu/os/os.h"
#include "cpu/ptx/check/check.h"
#include "cpu/ptx/load/decoder.h"

static void build(PtxProgram *program, const PtxLoad *load, PtxArena *scratch) {
  PTX_VECTOR(PtxUnit *) units = {0};
  for (size_t i = 0; i < load->source_count; i++) {
    PtxUnit *unit = luacuda_ptx_parse(&load->sources[i], scratch);
    PTX_APPEND(scratch, units, unit);
  }
  if (!program) return;
  luacuda_ptx_link(program, load, units.items, scratch);
  luacuda_ptx_decode(program, load, units.items, scratch);
}

static bool attempt(PtxProgram *program, const PtxLoad *load, PtxArena *scratch) {
  if (setjmp(scratch->failure->jump)) return false;
  build(program, load, scratch);
  return true;
}

/* If there is no program to fill in, this only checks the syntax. */
static bool load_into(PtxProgram *program, const PtxLoad *load, PtxReport *report) {
  PtxFailure failure = {.report = report};
  PtxArena scratch = {.failure = &failure};
  if (program) program->arena.failure = &failure;
  Arithmetic hosts =
      luacuda_os_default_arithmetic(); /* literals round to nearest, whatever the host program has chosen */
  bool loaded = attempt(program, load, &scratch);
  luacuda_os_restore_arithmetic(&hosts);
  if (program) program->arena.failure = NULL;
  luacuda_ptx_free_arena(&scratch);
  return loaded;
}

PtxProgram *luacuda_ptx_load(const PtxLoad *load, PtxReport *report) {
  PtxProgram *program = calloc(1, sizeof *program);
  if (!program) {
    report->result = CUDA_ERROR_OUT_OF_MEMORY;
    snprintf(report->text, sizeof report->text, "the host is out of memory");
    return NULL;
  }
  program->checks = load->checks;
  program->observer = load->checks ? &luacuda_check_observer : NULL;
  if (load_into(program, load, report)) return program;
  luacuda_ptx_free(program);
  return NULL; /* NOLINT(clang-analyzer-unix.Malloc): nothing has retained the program, so that freed it */
}

bool luacuda_ptx_check_syntax(const PtxSource *source, PtxReport *report) {
  return load_into(NULL, &(PtxLoad){.sources = source, .source_count = 1}, report);
}

PtxProgram *luacuda_ptx_retain(const PtxProgram *program) {
  ((PtxProgram *)program)->retained++;
  return (PtxProgram *)program;
}

void luacuda_ptx_free(PtxProgram *program) {
  if (!program || program->retained-- > 0) return;
  for (size_t i = 0; i < program->kernels.count; i++) free(program->kernels.items[i]->shared);
  luacuda_ptx_free_arena(&program->arena);
  free(program);
}

static void *find(const PtxTable *table, const char *name) {
  size_t length = strlen(name);
  return length <= PTX_MAX_NAME ? luacuda_ptx_table_get(table, 0, (PtxText){name, (uint32_t)length}) : NULL;
}

size_t luacuda_ptx_kernel_count(const PtxProgram *program) { return program->kernels.count; }
PtxKernel *luacuda_ptx_find_kernel(const PtxProgram *program, const char *name) {
  return find(&program->kernels_by_name, name);
}
const PtxGlobal *luacuda_ptx_find_global(const PtxProgram *program, const char *name) {
  return find(&program->globals_by_name, name);
}
