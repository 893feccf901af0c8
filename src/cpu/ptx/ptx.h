/* The PTX engine as the rest of the CPU driver sees it: load a program, inspect it, run a kernel. The engine knows
 * nothing of contexts or streams, and reaches device memory only through callbacks.
 *
 * Its folders are:
 * - ir/: the decoded program, and the types and containers that all stages share. Start with ir/program.h.
 * - parse/: turns PTX text into a syntax tree. It accepts any opcode.
 * - ops/: what each arithmetic or logic instruction computes.
 * - run/: executes the instructions of one warp. Start with run/machine.h.
 * - grid/: shares blocks among threads, and runs a block's warps together. Start with grid/lockstep.h.
 * - check/: the checks of LUACUDA_CPU_CHECK. Start with check/check.h.
 * - load/: links the syntax trees, and decodes each statement into instructions for the interpreter.
 *
 * To add an instruction that computes a lane's result from that lane's operands, as add and popc do, add a function and
 * a table entry to a file in ops/. ops/forms.h explains how. To add any other instruction:
 * 1. Write its step function in run/, and declare it in run/machine.h.
 * 2. Write its decoder in one of load/decode_*.c, and declare it in load/decoder.h.
 * 3. Add its mnemonic to the table in load/decode.c.
 *
 * The specs of instructions are in spec/cpu/ptx/. */
#ifndef LUACUDA_CPU_PTX_PTX_H
#define LUACUDA_CPU_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cpu/ptx/sampler.h"
#include "driver/abi/abi.h"

typedef struct PtxProgram PtxProgram;
typedef struct PtxFunction PtxFunction;
typedef struct PtxTask PtxTask; /* see check/check.h */

/* Why a load or a launch failed. */
typedef struct {
  CUresult result;
  char text[2048];
} PtxReport;

/* A range of addresses, and where the host keeps its bytes. */
typedef struct {
  uint64_t address, size;
  uint8_t *host;
  PtxShadow *shadow; /* that of the whole allocation; NULL without checks */
} PtxMemory;

/* The checks that LUACUDA_CPU_CHECK turns on, a bit for each. */
enum { PTX_CHECK_STRICT = 1 << 0, PTX_CHECK_PADDING = 1 << 1, PTX_CHECK_NAN = 1 << 2 };

/* ---- Loading ---- */

/* A module-level variable that the host can name. For a .texref, `memory.address` is the handle that kernels see. */
typedef struct {
  const char *name;
  bool is_texref;
  uint32_t alignment;
  PtxMemory memory;
} PtxGlobal;

typedef struct {
  const char *name; /* for messages; may be NULL */
  const char *text;
  size_t length;
} PtxSource;

/* How the common instructions run: with the best vector code, with code for any processor, or lane by lane. */
typedef enum { PTX_SIMD_AUTO, PTX_SIMD_PORTABLE, PTX_SIMD_SCALAR } PtxSimd;

typedef struct {
  const PtxSource *sources; /* linked together, if several */
  size_t source_count;
  PtxSimd simd;
  unsigned checks;
  /* Allocates a global variable: sets its address and, unless it is a .texref, provides `memory.size` bytes. The owner
   * frees them, even after a failed load. */
  CUresult (*place)(void *owner, PtxGlobal *global);
  void *owner;
} PtxLoad;

/* Returns NULL, with a report, on failure. */
PtxProgram *luacuda_ptx_load(const PtxLoad *load, PtxReport *report);
/* Checks the syntax of a source that may yet lack the definitions of its .extern names. */
bool luacuda_ptx_check_syntax(const PtxSource *source, PtxReport *report);
/* A program is freed once luacuda_ptx_free has been called for its load and for each of these. */
PtxProgram *luacuda_ptx_retain(const PtxProgram *program);
void luacuda_ptx_free(PtxProgram *program);

/* ---- Looking into a program ---- */

typedef struct {
  uint32_t offset, size;
} PtxParameter;

typedef struct {
  const char *name;
  PtxFunction *function;
  size_t index; /* below luacuda_ptx_kernel_count */
  const PtxParameter *parameters;
  uint32_t parameter_count, parameter_bytes;
  uint32_t max_threads;       /* from .maxntid or .reqntid; 0 if neither */
  uint32_t required_block[3]; /* from .reqntid; 0 if absent */
  uint32_t const_bytes, registers;
  uint32_t target; /* 75 for sm_75 */

  /* What the kernel and the functions it can call need. luacuda_ptx_prepare fills these in. */
  bool prepared, uses_printf, uses_heap, uses_references;
  uint32_t max_instructions; /* that one thread runs, or 0 if a loop or a call leaves that unknown */
  uint64_t shared_bytes, local_bytes;
  struct PtxVariable *shared;
  size_t shared_count;
} PtxKernel;

size_t luacuda_ptx_kernel_count(const PtxProgram *program);
PtxKernel *luacuda_ptx_find_kernel(const PtxProgram *program, const char *name);
const PtxGlobal *luacuda_ptx_find_global(const PtxProgram *program, const char *name);
/* Must be called before a kernel's first launch, by one thread at a time for each program. Returns false if the host is
 * out of memory. */
bool luacuda_ptx_prepare(PtxProgram *program, PtxKernel *kernel);

/* ---- Running ---- */

/* What a running kernel needs of its device. Several threads call these at once. */
typedef struct {
  /* Finds the allocation that holds `address`. Its bytes must stay in place until the launch ends. */
  bool (*resolve)(void *owner, uint64_t address, PtxMemory *memory);
  /* Describes, for a fault report, an access that lies in no allocation. */
  void (*describe)(void *owner, uint64_t address, size_t size, char *text, size_t text_size);
  /* The kernel's malloc and free. `allocate` returns 0 when the heap is full. `release` returns false for an address
   * that `allocate` did not return. */
  uint64_t (*allocate)(void *owner, uint64_t size);
  bool (*release)(void *owner, uint64_t address);
  /* Fills `sampler`, which stays valid for the rest of the launch. Returns NULL on success, or else a phrase that says
   * what is wrong with the handle. */
  const char *(*texture)(void *textures, uint64_t handle, bool is_surface, Sampler *sampler);
} PtxDevice;

typedef struct {
  const PtxProgram *program;
  const PtxKernel *kernel;
  uint32_t grid[3], block[3]; /* none is 0, and a block has 1024 threads at most */
  uint32_t dynamic_shared_bytes;
  const uint8_t *parameters; /* kernel->parameter_bytes of them, aligned to 16 */
  const PtxDevice *device;
  void *owner, *textures;
  PtxTask *task;    /* NULL without checks */
  unsigned threads; /* how many host threads may share the work, the caller's included */
  /* The address of a cooperative launch's grid workspace, or 0 in any other launch. All blocks of a cooperative launch
   * make progress together, so they can wait for one another. */
  uint64_t workspace;
} PtxLaunch;

/* Runs the whole grid. Returns false, with a report, after a fault. */
bool luacuda_ptx_run(const PtxLaunch *launch, PtxReport *report);

#endif
