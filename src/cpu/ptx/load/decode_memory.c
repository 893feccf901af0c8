/* Decodes loads, stores, atomics and fences. Hints about caches are accepted and mean nothing. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"

#define SCOPES "cta cluster gpu sys"

/* Takes the cache hints, and returns the number of extra operands that they require. */
static unsigned take_cache_hints(PtxDecoder *decoder) {
  luacuda_ptx_take(decoder, "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate");
  luacuda_ptx_take(decoder, "L2::evict_normal L2::evict_first L2::evict_last");
  luacuda_ptx_take(decoder, "L2::64B L2::128B L2::256B");
  return luacuda_ptx_take(decoder, "L2::cache_hint");
}

static uint8_t take_scope(PtxDecoder *decoder) {
  return luacuda_ptx_take_any(decoder, SCOPES) == 0 ? PTX_BLOCK_SCOPE : 0;
}

/* Takes an atomic's or a fence's semantics, which are `otherwise` if it names none of `words`. */
static uint8_t take_semantics(PtxDecoder *decoder, const char *words, uint8_t otherwise) {
  static const uint8_t orders[] = {PTX_ACQUIRES, PTX_RELEASES, PTX_ACQUIRES | PTX_RELEASES};
  int index = luacuda_ptx_take_any(decoder, "acquire release acq_rel");
  if (index < 0) luacuda_ptx_take(decoder, words);
  return index < 0 ? otherwise : orders[index];
}

static void take_access(PtxDecoder *decoder, PtxInstruction *in, const char *orders, const char *caching) {
  in->space = luacuda_ptx_take_space(decoder, false);
  in->count = (uint8_t)luacuda_ptx_take_vector(decoder);
  if (in->count == 1 && luacuda_ptx_take(decoder, "b128")) {
    in->count = 2;
    in->type = PTX_B64;
  } else {
    in->type = luacuda_ptx_take_type(decoder, PTX_VALUES | PTX_BYTES);
  }
  bool is_shareable = in->space == PTX_GLOBAL || in->space == PTX_SHARED || in->space == PTX_GENERIC;
  int order = is_shareable ? luacuda_ptx_take_any(decoder, orders) : -1; /* the third of `orders` synchronizes */
  in->variant = order >= 0;
  if (order == 2) in->order = in->role == PTX_LOADS ? PTX_ACQUIRES : PTX_RELEASES;
  if (in->variant)
    in->order |= PTX_STRONG | take_scope(decoder), luacuda_ptx_take(decoder, "mmio");
  else
    luacuda_ptx_take(decoder, "weak"), luacuda_ptx_take(decoder, caching);
  in->size = (uint8_t)(in->count * ptx_bytes(in->type));
  if (in->size > PTX_WIDEST_ACCESS) luacuda_ptx_unsupported(decoder);
  unsigned operands = 2 + take_cache_hints(decoder);
  luacuda_ptx_expect_operands(decoder, operands, operands);
}

/* A .b128 access is decoded as .v2.b64, but an ordered one must not be seen in halves. */
static bool is_whole_128(const PtxInstruction *in, const PtxOperand *data) {
  return in->variant && in->count == 2 && data->kind == PTX_OPERAND_SYMBOL && data->symbol->is_b128;
}

/* A kernel's own parameter, read by name and within bounds, needs no check at run time. */
static void prefer_repeat(PtxDecoder *decoder, const PtxOperand *address, PtxInstruction *in) {
  const PtxSymbol *symbol = address->kind == PTX_OPERAND_SYMBOL ? address->symbol : NULL;
  if (!symbol || symbol->kind != PTX_SYMBOL_VARIABLE || symbol->space != PTX_PARAM || symbol->in_frame) return;
  PtxSlot result = in->slots[1];
  uint64_t size = ptx_bytes(in->type);
  uint64_t within = address->number.bits;
  if (in->count > 1 || size < 4 || result.storage != ptx_storage(in->type)) return;
  if (within >= symbol->size || symbol->size - within < size || (symbol->offset + within) % size) return;
  luacuda_ptx_use_row(decoder, in, size == 4 ? "repeat.b32" : "repeat.b64");
  in->slots[PTX_RESULT] = result;
  in->slots[PTX_A] =
      (PtxSlot){(uint32_t)(symbol->offset + within), PTX_BANK_PARAMETERS, result.storage, in->type, false};
}

void luacuda_ptx_decode_ld(PtxDecoder *decoder, PtxInstruction *in) {
  in->role = PTX_LOADS;
  take_access(decoder, in, luacuda_ptx_take(decoder, "nc") ? "" : "volatile relaxed acquire", "ca cg cs lu cv");
  in->step = is_whole_128(in, &decoder->operands[0]) ? luacuda_ptx_step_load_128 : luacuda_ptx_step_load;
  in->slots[0] = luacuda_ptx_address(decoder, &decoder->operands[1], in);
  for (unsigned i = 0; i < in->count; i++) {
    PtxOperand element = luacuda_ptx_element(decoder, &decoder->operands[0], in->count, i);
    in->slots[1 + i] = luacuda_ptx_destination(decoder, &element, in->type, PTX_OR_WIDER);
  }
  if (decoder->operands[1].count == 1) prefer_repeat(decoder, decoder->operands[1].items, in);
}

void luacuda_ptx_decode_st(PtxDecoder *decoder, PtxInstruction *in) {
  in->role = PTX_STORES;
  take_access(decoder, in, "volatile relaxed release", "wb cg cs wt");
  if (in->space == PTX_CONST) luacuda_ptx_unsupported(decoder);
  in->step = is_whole_128(in, &decoder->operands[1]) ? luacuda_ptx_step_store_128 : luacuda_ptx_step_store;
  in->slots[0] = luacuda_ptx_address(decoder, &decoder->operands[0], in);
  for (unsigned i = 0; i < in->count; i++) {
    PtxOperand element = luacuda_ptx_element(decoder, &decoder->operands[1], in->count, i);
    in->slots[1 + i] = luacuda_ptx_source(decoder, &element, in->type, PTX_OR_WIDER);
  }
}

static uint32_t atomic_types(PtxAtomic operation) {
  switch (operation) {
  case PTX_ATOM_ADD: return PTX_INTEGERS_32 | PTX_T(U64) | PTX_FLOATS | PTX_HALVES | PTX_BFLOATS;
  case PTX_ATOM_MIN:
  case PTX_ATOM_MAX: return PTX_INTEGERS_32 | PTX_INTEGERS_64;
  case PTX_ATOM_INC:
  case PTX_ATOM_DEC: return PTX_T(U32);
  case PTX_ATOM_CAS: return PTX_BITS;
  default: return PTX_T(B32) | PTX_T(B64);
  }
}

static PtxSlot atomic_operand(PtxDecoder *decoder, const PtxOperand *operand, const PtxInstruction *in,
                              bool is_result) {
  if (in->size == 16 && !(is_result && operand->kind == PTX_OPERAND_SINK))
    return luacuda_ptx_register_128(decoder, operand);
  return (is_result ? luacuda_ptx_destination : luacuda_ptx_source)(decoder, operand, in->type, PTX_EXACT);
}

/* Every atomic is sequentially consistent, which satisfies any order and scope. */
void luacuda_ptx_decode_atom(PtxDecoder *decoder, PtxInstruction *in) {
  bool has_result = ptx_is(decoder->mnemonic, "atom");
  in->role = PTX_ATOMIC;
  in->space = luacuda_ptx_take_space(decoder, false);
  in->variant = (uint8_t)luacuda_ptx_require(decoder, PTX_ATOMIC_NAMES);
  bool is_128 = in->variant >= PTX_ATOM_EXCH && luacuda_ptx_take(decoder, "b128");
  in->step = is_128 ? luacuda_ptx_step_atomic_128 : luacuda_ptx_step_atomic;
  in->type = is_128 ? PTX_B64 : luacuda_ptx_take_type(decoder, atomic_types(in->variant));
  in->size = (uint8_t)(is_128 ? 16 : ptx_bytes(in->type));
  if (in->space != PTX_GLOBAL && in->space != PTX_SHARED && in->space != PTX_GENERIC) luacuda_ptx_unsupported(decoder);
  if (!has_result && in->variant >= PTX_ATOM_EXCH) luacuda_ptx_unsupported(decoder);
  if (ptx_among(in->type, PTX_HALVES | PTX_BFLOATS)) luacuda_ptx_require(decoder, "noftz");
  in->order = PTX_STRONG | take_semantics(decoder, "relaxed", 0) | take_scope(decoder);
  unsigned count = has_result + 2 + (in->variant == PTX_ATOM_CAS) + take_cache_hints(decoder);
  luacuda_ptx_expect_operands(decoder, count, count);
  const PtxOperand *operand = decoder->operands;
  if (has_result) in->slots[PTX_RESULT] = atomic_operand(decoder, operand++, in, true);
  in->slots[PTX_A] = luacuda_ptx_address(decoder, operand++, in);
  in->slots[PTX_B] = atomic_operand(decoder, operand++, in, false);
  if (in->variant == PTX_ATOM_CAS) in->slots[PTX_C] = atomic_operand(decoder, operand, in, false);
}

/* A fence with .cta or .proxy.alias is a no-op, since one host thread runs a whole block and no memory has two
 * addresses. Strict mode must see the former all the same. */
void luacuda_ptx_decode_fence(PtxDecoder *decoder, PtxInstruction *in) {
  bool is_membar = ptx_is(decoder->mnemonic, "membar");
  in->order = PTX_ACQUIRES | PTX_RELEASES;
  if (!is_membar) in->order = take_semantics(decoder, "sc", in->order);
  bool is_proxy = luacuda_ptx_take(decoder, "proxy");
  if (luacuda_ptx_require(decoder, is_proxy ? "alias" : is_membar ? "cta gl sys" : SCOPES) == 0)
    in->order |= PTX_BLOCK_SCOPE;
  if (decoder->program->checks & PTX_CHECK_STRICT && !is_proxy) in->role = PTX_FENCE;
  if (in->role || !(in->order & PTX_BLOCK_SCOPE)) in->step = luacuda_ptx_step_fence;
  luacuda_ptx_expect_operands(decoder, 0, 0);
}

void luacuda_ptx_decode_prefetch(PtxDecoder *decoder, PtxInstruction *in) {
  in->space = luacuda_ptx_take_space(decoder, false);
  luacuda_ptx_require(decoder, "L1 L2 L2::evict_last L2::evict_normal");
  luacuda_ptx_expect_operands(decoder, 1, 1);
  luacuda_ptx_address(decoder, decoder->operands, in);
}

void luacuda_ptx_decode_nanosleep(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_take_type(decoder, PTX_T(U32));
  luacuda_ptx_expect_operands(decoder, 1, 1);
  in->slots[PTX_A] = luacuda_ptx_source(decoder, decoder->operands, PTX_U32, PTX_EXACT);
  in->step = luacuda_ptx_step_sleep;
}
