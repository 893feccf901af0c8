/* What decoding adds to a program: instructions, each in its fastest form, and constants and temporaries for them. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/simd_load_store.h"

static const PtxRowForm *row_for(PtxDecoder *decoder, PtxText opcode) {
  static const PtxRowForm none = {0};
  const PtxRowForm *form = luacuda_ptx_table_get(&decoder->rows_by_opcode, 0, opcode);
  if (form) return form;
  form = luacuda_ptx_find_row(opcode);
  form = form ? form : &none;
  luacuda_ptx_table_set(&decoder->rows_by_opcode, decoder->scratch, 0, opcode, (void *)form);
  return form;
}

static void use_form(const PtxDecoder *decoder, PtxInstruction *in, const PtxRowForm *form) {
  in->kind = PTX_ROW;
  in->opcode = form->opcode;
  in->row = form->versions[decoder->program->tier];
}

void luacuda_ptx_use_row(PtxDecoder *decoder, PtxInstruction *in, const char *opcode) {
  use_form(decoder, in, row_for(decoder, (PtxText){opcode, (uint32_t)strlen(opcode)}));
}

static void prefer_row(PtxDecoder *decoder, PtxInstruction *in) {
  const PtxRowForm *form = row_for(decoder, decoder->statement->opcode);
  if (!form->spellings) return;
  for (unsigned i = 0; i < PTX_SLOT_COUNT; i++) {
    PtxStorage wanted = i < PTX_COUNT(form->storage) ? form->storage[i] : PTX_ABSENT;
    if (in->slots[i].storage != wanted || in->slots[i].negated) return;
  }
  use_form(decoder, in, form);
}

void luacuda_ptx_prefer_fast_form(PtxDecoder *decoder, PtxInstruction *in) {
  if (decoder->program->simd == PTX_SIMD_SCALAR || in->kind != PTX_STEP) return;
  if (in->step == luacuda_ptx_step_evaluate) {
    /* Only a step is checked for NaNs. */
    if (!(decoder->program->checks & PTX_CHECK_NAN && ptx_is_real(in->slots[PTX_RESULT].type))) prefer_row(decoder, in);
  } else if ((in->step == luacuda_ptx_step_load || in->step == luacuda_ptx_step_store) && !in->variant) {
    luacuda_ptx_prefer_fast_access(in, decoder->program->tier);
  } else if (in->role == PTX_ATOMIC && in->variant == PTX_ATOM_ADD && ptx_among(in->type, PTX_INTEGERS_32)) {
    in->step = luacuda_ptx_step_atomic_add;
  }
}

void luacuda_ptx_emit(PtxDecoder *decoder, PtxInstruction in) {
  in.line = decoder->statement->place.line;
  in.file = decoder->statement->place.file;
  in.source_line = decoder->statement->place.source_line;
  if (in.kind == PTX_STEP && in.step != luacuda_ptx_step_evaluate)
    in.cache_index = decoder->next_cache_index++ % PTX_REGIONS;
  if (decoder->program->checks) luacuda_ptx_annotate(decoder, &in);
  PTX_APPEND(decoder->scratch, decoder->code, in);
}

static PtxSlot pooled(PtxDecoder *decoder, PtxType type, uint64_t number, PtxText name, const void *row) {
  uint32_t *offset = luacuda_ptx_table_get(&decoder->constant_offsets, number, name);
  if (!offset) {
    size_t size = ptx_register_bytes(ptx_storage(type));
    offset = PTX_NEW(decoder->scratch, uint32_t);
    *offset = (uint32_t)decoder->constants.count;
    decoder->constants.count += ptx_align(size, PTX_ROW_ALIGNMENT);
    PTX_RESERVE(decoder->scratch, decoder->constants, decoder->constants.count);
    memcpy(decoder->constants.items + *offset, row, size);
    luacuda_ptx_table_set(&decoder->constant_offsets, decoder->scratch, number, name, offset);
  }
  return (PtxSlot){*offset, PTX_BANK_CONSTANTS, ptx_storage(type), type, false};
}

PtxSlot luacuda_ptx_constant(PtxDecoder *decoder, PtxType type, uint64_t bits) {
  static const PtxText kinds[] = {[PTX_MASK] = {"1", 1}, [PTX_ROW32] = {"32", 2}, [PTX_ROW64] = {"64", 2}};
  PtxStorage storage = ptx_storage(type);
  if (storage == PTX_MASK) bits = bits ? UINT64_MAX : 0;
  if (storage == PTX_ROW32) bits = (bits & UINT32_MAX) | bits << 32;
  uint64_t row[PTX_WARP_SIZE];
  for (int i = 0; i < PTX_WARP_SIZE; i++) row[i] = bits;
  return pooled(decoder, type, bits, kinds[storage], row);
}

PtxSlot luacuda_ptx_lane_constant(PtxDecoder *decoder, PtxText name, const uint32_t values[PTX_WARP_SIZE]) {
  return pooled(decoder, PTX_U32, 0, name, values);
}

PtxSlot luacuda_ptx_temporary(PtxDecoder *decoder, PtxType type) {
  return luacuda_ptx_new_register(decoder->failure, decoder->function, type, 1);
}
