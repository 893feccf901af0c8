/* The special registers, such as %tid.x and %clock. */
#include <stdio.h>

#include "cpu/os/os.h"
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"

/* The clock ticks once a nanosecond. The variant is the shift that picks its upper half. */
static PtxFlow read_clock(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  uint64_t now = luacuda_os_now() >> in->variant;
  PTX_EACH(lane, mask) ptx_write(warp, in->slots[PTX_RESULT], lane, now);
  return PTX_NEXT;
}

static PtxFlow read_grid_id(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PTX_EACH(lane, mask) ptx_write(warp, in->slots[PTX_RESULT], lane, warp->worker->grid_id);
  return PTX_NEXT;
}

/* cooperative_groups takes the upper half of the grid workspace's address from %envreg1, and the lower from %envreg2.
 */
static PtxFlow read_workspace(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PTX_EACH(lane, mask) ptx_write(warp, in->slots[PTX_RESULT], lane, warp->worker->launch->workspace >> in->variant);
  return PTX_NEXT;
}

/* The rest of %envreg0 to %envreg31 read as 0. */
static bool is_environment(PtxText name) {
  for (int i = 0; i < 32; i++) {
    char spelling[24];
    snprintf(spelling, sizeof spelling, "%%envreg%d", i);
    if (ptx_is(name, spelling)) return true;
  }
  return false;
}

static void check_width(PtxDecoder *decoder, const PtxOperand *operand, const PtxInstruction *in, bool wide) {
  PtxSlot result = in->slots[PTX_RESULT];
  if (result.storage != (wide ? PTX_ROW64 : PTX_ROW32) || ptx_is_real(result.type) || operand->number.bits)
    luacuda_ptx_reject(decoder, "the type of '%.*s' does not suit this operand", PTX_SHOW(operand->name));
}

static PtxSlot scalar(unsigned index) {
  return (PtxSlot){index * sizeof(uint32_t), PTX_BANK_SCALARS, PTX_ROW32, PTX_U32, false};
}

static PtxSlot vector_component(PtxDecoder *decoder, PtxText name, unsigned axis) {
  static const unsigned scalars[] = {PTX_NTID, PTX_CTAID, PTX_NCTAID};
  int index = luacuda_ptx_word_index(name, "%ntid %ctaid %nctaid %tid");
  if (index < 0) return (PtxSlot){0};
  if (axis == 3) return luacuda_ptx_constant(decoder, PTX_U32, 0);
  return index < 3 ? scalar(scalars[index] + axis)
                   : (PtxSlot){axis * PTX_ROW32_BYTES, PTX_BANK_THREADS, PTX_ROW32, PTX_U32, false};
}

static PtxSlot lane_value(PtxDecoder *decoder, PtxText name) {
  int index = luacuda_ptx_word_index(name, "%laneid %lanemask_eq %lanemask_lt %lanemask_le %lanemask_gt %lanemask_ge");
  if (index < 0) return (PtxSlot){0};
  uint32_t row[PTX_WARP_SIZE];
  for (unsigned lane = 0; lane < PTX_WARP_SIZE; lane++) {
    uint32_t self = ptx_bit(lane);
    uint32_t below = self - 1;
    row[lane] = (uint32_t[]){lane, self, below, below | self, ~(below | self), ~below}[index];
  }
  return luacuda_ptx_lane_constant(decoder, name, row);
}

static PtxSlot special_slot(PtxDecoder *decoder, const PtxOperand *operand) {
  PtxText name = operand->name;
  if (operand->component) return vector_component(decoder, name, operand->component - 1U);
  int index = luacuda_ptx_word_index(name, "%warpid %smid %nsmid %dynamic_smem_size %total_smem_size");
  if (index >= 0) return scalar(PTX_WARPID + (unsigned)index);
  if (ptx_is(name, "%nwarpid")) return luacuda_ptx_constant(decoder, PTX_U32, PTX_MAX_WARPS);
  return is_environment(name) ? luacuda_ptx_constant(decoder, PTX_U32, 0) : lane_value(decoder, name);
}

void luacuda_ptx_decode_special(PtxDecoder *decoder, const PtxOperand *operand, PtxInstruction *in) {
  int clock =
      luacuda_ptx_word_index(operand->name, "%clock64 %globaltimer %clock %globaltimer_lo %clock_hi %globaltimer_hi");
  if (clock >= 0 && !operand->component) {
    check_width(decoder, operand, in, clock < 2);
    in->step = read_clock;
    in->variant = clock < 4 ? 0 : 32;
    return;
  }
  if (ptx_is(operand->name, "%gridid") && !operand->component) {
    check_width(decoder, operand, in, in->slots[PTX_RESULT].storage == PTX_ROW64);
    in->step = read_grid_id;
    return;
  }
  int half = luacuda_ptx_word_index(operand->name, "%envreg2 %envreg1");
  if (half >= 0 && !operand->component) {
    check_width(decoder, operand, in, false);
    in->step = read_workspace;
    in->variant = (uint8_t)(32 * half);
    return;
  }
  PtxSlot source = in->slots[PTX_A] = special_slot(decoder, operand);
  if (!source.storage)
    luacuda_ptx_reject(decoder, "'%.*s' is neither declared nor a supported special register", PTX_SHOW(operand->name));
  check_width(decoder, operand, in, false);
  luacuda_ptx_use_row(decoder, in, source.bank == PTX_BANK_SCALARS ? "repeat.b32" : "mov.b32");
}
