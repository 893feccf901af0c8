/* Decodes each function, statement by statement. `families` maps a mnemonic to its decoder, and a mnemonic that is not
 * listed there is looked up in the tables of ops/forms.h. decoder.h defines the terms. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"
#include "driver/invariant.h"

static const struct {
  const char *mnemonics;
  PtxDecode *decode;
} families[] = {
    {"ld ldu", luacuda_ptx_decode_ld},
    {"st", luacuda_ptx_decode_st},
    {"mov", luacuda_ptx_decode_mov},
    {"cvt", luacuda_ptx_decode_cvt},
    {"cvta", luacuda_ptx_decode_cvta},
    {"isspacep", luacuda_ptx_decode_isspacep},
    {"atom red", luacuda_ptx_decode_atom},
    {"fence membar", luacuda_ptx_decode_fence},
    {"prefetch prefetchu", luacuda_ptx_decode_prefetch},
    {"nanosleep", luacuda_ptx_decode_nanosleep},
    {"pmevent", luacuda_ptx_decode_pmevent},
    {"lop3", luacuda_ptx_decode_lop3},
    {"alloca stacksave stackrestore", luacuda_ptx_decode_stack},
    {PTX_SCALAR_VIDEO_NAMES, luacuda_ptx_decode_video},
    {"bra", luacuda_ptx_decode_bra},
    {"brx", luacuda_ptx_decode_brx},
    {"call", luacuda_ptx_decode_call},
    {"ret exit trap brkpt", luacuda_ptx_decode_end},
    {"bar barrier", luacuda_ptx_decode_bar},
    {"shfl", luacuda_ptx_decode_shfl},
    {"vote", luacuda_ptx_decode_vote},
    {"match", luacuda_ptx_decode_match},
    {"redux", luacuda_ptx_decode_redux},
    {"activemask", luacuda_ptx_decode_activemask},
    {"tex", luacuda_ptx_decode_tex},
    {"tld4", luacuda_ptx_decode_tld4},
    {"txq", luacuda_ptx_decode_txq},
    {"suld", luacuda_ptx_decode_suld},
    {"sust", luacuda_ptx_decode_sust},
    {"suq", luacuda_ptx_decode_suq},
};

static PtxDecode *family_of(PtxText mnemonic) {
  for (size_t i = 0; i < PTX_COUNT(families); i++)
    if (luacuda_ptx_word_index(mnemonic, families[i].mnemonics) >= 0) return families[i].decode;
  return luacuda_ptx_decode_form;
}

static void decode_statement(PtxDecoder *decoder, const PtxStatement *statement) {
  PtxInstruction in = {.kind = PTX_STEP};
  luacuda_ptx_begin_statement(decoder, statement);
  if (statement->guard) in.guard = luacuda_ptx_source(decoder, statement->guard, PTX_PRED, PTX_EXACT);
  family_of(decoder->mnemonic)(decoder, &in);
  luacuda_ptx_prefer_fast_form(decoder, &in);
  LUACUDA_ASSERT(decoder->taken == ptx_low_bits(decoder->modifier_count));
  if (in.kind != PTX_STEP || in.step) luacuda_ptx_emit(decoder, in);
}

/* Turns branch targets from statement numbers into instruction indices. `starts` gives the first instruction of each
 * statement. */
static void resolve_branches(PtxDecoder *decoder, const uint32_t *starts) {
  for (size_t i = 0; i < decoder->code.count; i++) {
    PtxInstruction *in = &decoder->code.items[i];
    if (in->kind == PTX_BRANCH) in->offset = starts[in->offset];
  }
  for (size_t i = 0; i < decoder->target_tables.count; i++) {
    PtxTargets *targets = decoder->target_tables.items[i];
    for (size_t k = 0; k < targets->count; k++) targets->items[k] = starts[targets->items[k]];
  }
}

static bool may_loop(const PtxDecoder *decoder) {
  for (size_t i = 0; i < decoder->code.count; i++)
    if (decoder->code.items[i].kind == PTX_BRANCH && decoder->code.items[i].offset <= i) return true;
  return decoder->target_tables.count > 0;
}

static void decode_function(PtxDecoder *decoder, PtxFunction *function, const PtxRoutine *routine) {
  const PtxStatement last = {.opcode = {"ret", 3}, .place = {.line = routine->last_line}};
  uint32_t *starts = luacuda_ptx_allocate(decoder->scratch, (routine->statement_count + 1) * sizeof *starts);
  decoder->function = function;
  decoder->code.count = decoder->target_tables.count = 0;
  decoder->carry = (PtxSlot){0};
  decoder->shared_bytes = 0;
  decoder->program->visits++;
  size_t number = 0;
  for (const PtxStatement *statement = routine->statements; statement; statement = statement->next) {
    decode_statement(decoder, statement);
    starts[++number] = (uint32_t)decoder->code.count;
  }
  decode_statement(decoder, &last);
  decoder->statement = NULL;
  resolve_branches(decoder, starts);
  function->has_loop = may_loop(decoder);
  function->length = (uint32_t)decoder->code.count;
  LUACUDA_ASSERT(decoder->code.items[decoder->code.count - 1].step == luacuda_ptx_step_return);
  function->code = luacuda_ptx_duplicate(&decoder->program->arena, decoder->code.items,
                                         decoder->code.count * sizeof(PtxInstruction));
}

static void decode_unit(PtxDecoder *decoder, const PtxUnit *unit) {
  PtxArena *arena = &decoder->program->arena;
  const char *source = unit->name ? luacuda_ptx_duplicate(arena, unit->name, strlen(unit->name) + 1) : NULL;
  PtxTable *files = PTX_NEW(arena, PtxTable);
  decoder->failure->source = unit->name;
  for (size_t i = 0; i < unit->files.count; i++)
    luacuda_ptx_table_set(files, arena, unit->files.items[i].number, PTX_NO_NAME,
                          luacuda_ptx_string(arena, unit->files.items[i].name));
  for (size_t i = 0; i < unit->symbols.count; i++) {
    const PtxSymbol *symbol = unit->symbols.items[i];
    PtxFunction *function = symbol->kind == PTX_SYMBOL_FUNCTION ? symbol->decoded : NULL;
    if (!function || function->builtin) continue;
    function->source = source;
    function->files = files;
    decode_function(decoder, function, symbol->routine);
  }
}

void luacuda_ptx_decode(PtxProgram *program, const PtxLoad *load, PtxUnit *const *units, PtxArena *scratch) {
  PtxDecoder decoder = {.program = program, .scratch = scratch, .failure = scratch->failure};
  program->simd = load->simd;
  luacuda_ptx_choose_rows(program);
  for (size_t i = 0; i < load->source_count; i++) decode_unit(&decoder, units[i]);
  void *room = luacuda_ptx_allocate(&program->arena, decoder.constants.count + PTX_ROW_ALIGNMENT);
  program->constants = (uint8_t *)ptx_align((uintptr_t)room, PTX_ROW_ALIGNMENT);
  if (decoder.constants.count) memcpy(program->constants, decoder.constants.items, decoder.constants.count);
}
