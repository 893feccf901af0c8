/* The scalar video instructions. Each takes a word, half or byte from two sources, computes with them exactly, and may
 * saturate the result. It then combines the result with a third source, or merges it into a part of that source. */
#ifndef LUACUDA_CPU_PTX_OPS_VIDEO_H
#define LUACUDA_CPU_PTX_OPS_VIDEO_H

#include "cpu/ptx/ir/program.h"

/* In the order of PTX_SCALAR_VIDEO_NAMES. */
typedef enum {
  PTX_VADD,
  PTX_VSUB,
  PTX_VABSDIFF,
  PTX_VMIN,
  PTX_VMAX,
  PTX_VSHL,
  PTX_VSHR,
  PTX_VSET,
  PTX_VMAD
} PtxVideoOperation;

typedef enum { PTX_THEN_NOTHING, PTX_THEN_ADD, PTX_THEN_MIN, PTX_THEN_MAX } PtxSecondary;

/* An instruction's modifiers and selectors, which it keeps in the bytes of its `offset`. Its `type` says whether the
 * result is signed, and its `variant` is vset's comparison, as in ops/forms.h. */
typedef struct {
  uint8_t operation, secondary;
  uint8_t selectors[3]; /* of the result and the first two sources, numbered as in parse/syntax.h */
  uint8_t scale;        /* vmad's shift to the right */
  bool wraps : 1;       /* a shift's amount is taken modulo 32, rather than clamped */
  bool plus_one : 1, negates_product : 1, negates_addend : 1;
} PtxVideo;

_Static_assert(sizeof(PtxVideo) <= sizeof(uint64_t), "it must fit an instruction's offset");

PtxEvaluate luacuda_ptx_video;

#endif
