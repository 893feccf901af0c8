/* Gives every name one definition across all sources, then places and initialises the module's variables. */
#include "cpu/ptx/load/link.h"

#include <inttypes.h>

#include "cpu/ptx/load/layout.h"
#include "cpu/ptx/run/machine.h"

typedef struct {
  PtxProgram *program;
  const PtxLoad *load;
  PtxArena *scratch;
  PtxFailure *failure;
  PtxTable exports;
  const PtxUnit *unit;
  uint32_t next_const, next_shared;
} Linker;

PtxSymbol *luacuda_ptx_definition(PtxFailure *failure, const PtxSymbol *symbol) {
  if (!symbol->definition->defined) PTX_REFUSE(failure, "unresolved extern '%.*s'", PTX_SHOW(symbol->name));
  return symbol->definition;
}

uint64_t luacuda_ptx_address_of(PtxProgram *program, const PtxSymbol *symbol) {
  symbol = luacuda_ptx_definition(program->arena.failure, symbol);
  PtxFunction *function = symbol->kind == PTX_SYMBOL_FUNCTION ? symbol->decoded : NULL;
  if (function && !function->address_taken) {
    function->address_taken = true;
    if (!function->is_kernel) PTX_APPEND(&program->arena, program->address_taken, function);
  }
  return symbol->address;
}

static PtxText lasting_name(const char *name, const PtxSymbol *symbol) { return (PtxText){name, symbol->name.length}; }

/* A function that another source overrides is still laid out, since an alias may refer to it. */
static void export_symbol(Linker *linker, PtxSymbol *symbol) {
  if (!symbol->defined) return;
  if (symbol->kind == PTX_SYMBOL_FUNCTION && symbol->definition == symbol)
    luacuda_ptx_lay_out_function(linker->program, symbol);
  if (symbol->linkage == PTX_PRIVATE) return;
  const PtxSymbol *rival = luacuda_ptx_table_get(&linker->exports, 0, symbol->name);
  if (rival && symbol->linkage == PTX_WEAK) return;
  if (rival && rival->linkage != PTX_WEAK)
    PTX_REFUSE(linker->failure, "'%.*s' is defined in more than one input", PTX_SHOW(symbol->name));
  luacuda_ptx_table_set(&linker->exports, linker->scratch, 0, symbol->name, symbol);
}

static void provide_builtin(Linker *linker, PtxSymbol *symbol) {
  static PtxBuiltin *const builtins[] = {luacuda_ptx_vprintf, luacuda_ptx_assert_fail, luacuda_ptx_malloc,
                                         luacuda_ptx_free_block};
  static const size_t arguments[] = {2, PTX_MAX_BUILTIN_ARGUMENTS, 1, 1};
  int index = luacuda_ptx_word_index(symbol->name, "vprintf __assertfail malloc free");
  if (index < 0 || symbol->routine->is_kernel) return;
  PtxFunction *function = luacuda_ptx_lay_out_function(linker->program, symbol);
  bool suits = function->parameters.count == arguments[index] && function->results.count <= 1 && !function->is_variadic;
  for (size_t i = 0; i < function->variables.count; i++) suits &= function->variables.items[i].size <= sizeof(uint64_t);
  if (!suits) PTX_REFUSE(linker->failure, "'%s' is not declared as the driver defines it", function->name);
  function->builtin = builtins[index];
  symbol->defined = true;
}

static void resolve(Linker *linker, PtxSymbol *symbol) {
  if (symbol->defined && symbol->linkage != PTX_WEAK) return;
  const PtxSymbol *exported = luacuda_ptx_table_get(&linker->exports, 0, symbol->name);
  if (exported) {
    if (exported->kind != symbol->kind || exported->space != symbol->space)
      PTX_REFUSE(linker->failure, "another input defines '%.*s' as something else", PTX_SHOW(symbol->name));
    symbol->definition = exported->definition;
  } else if (symbol->kind == PTX_SYMBOL_FUNCTION) {
    provide_builtin(linker, symbol);
  }
}

static void place_shared(Linker *linker, PtxSymbol *symbol) {
  if (!symbol->defined) {
    symbol->defined = true;
    symbol->address = PTX_DYNAMIC_SHARED_START;
    return;
  }
  if (symbol->size > PTX_MAX_STATIC_SHARED_BYTES)
    PTX_REFUSE(linker->failure, "'%.*s' is larger than the limit of %d bytes of static shared memory",
               PTX_SHOW(symbol->name), PTX_MAX_STATIC_SHARED_BYTES);
  PtxVariable variable = luacuda_ptx_place_variable(linker->program, symbol, &linker->next_shared,
                                                    PTX_DYNAMIC_SHARED_START - PTX_MAX_STATIC_SHARED_BYTES);
  symbol->decoded = luacuda_ptx_duplicate(&linker->program->arena, &variable, sizeof variable);
}

static void place_global(Linker *linker, PtxSymbol *symbol) {
  PtxProgram *program = linker->program;
  if (symbol->space == PTX_CONST && program->const_bytes + symbol->size > PTX_MAX_CONST_BYTES)
    PTX_REFUSE(linker->failure, "more than the limit of %d bytes of constant memory", PTX_MAX_CONST_BYTES);
  PtxGlobal *global = symbol->decoded = PTX_NEW(&program->arena, PtxGlobal);
  *global = (PtxGlobal){luacuda_ptx_string(&program->arena, symbol->name),
                        symbol->kind == PTX_SYMBOL_TEXREF,
                        symbol->alignment,
                        {.size = symbol->size}};
  CUresult result = linker->load->place(linker->load->owner, global);
  if (result != CUDA_SUCCESS)
    luacuda_ptx_refuse_as(linker->failure, result, "the device has no room for '%.*s' (%" PRIu64 " bytes)",
                          PTX_SHOW(symbol->name), symbol->size);
  symbol->address = global->memory.address;
  PtxText name = lasting_name(global->name, symbol);
  if (symbol->linkage != PTX_PRIVATE || !luacuda_ptx_table_get(&program->globals_by_name, 0, name))
    luacuda_ptx_table_set(&program->globals_by_name, &program->arena, 0, name, global);
  if (symbol->space != PTX_CONST) return;
  PtxVariable variable = luacuda_ptx_place_variable(program, symbol, &linker->next_const, PTX_SHARED_START);
  variable.host = global->memory.host;
  variable.shadow = global->memory.shadow;
  program->const_bytes += variable.size;
  PTX_APPEND(&program->arena, program->constant_variables, variable);
}

static void place_kernel(Linker *linker, PtxSymbol *symbol) {
  PtxProgram *program = linker->program;
  PtxKernel *kernel = luacuda_ptx_lay_out_kernel(program, linker->unit, symbol);
  PtxText name = lasting_name(kernel->name, symbol);
  if (symbol->definition != symbol || luacuda_ptx_table_get(&program->kernels_by_name, 0, name)) return;
  kernel->index = program->kernels.count;
  PTX_APPEND(&program->arena, program->kernels, kernel);
  luacuda_ptx_table_set(&program->kernels_by_name, &program->arena, 0, name, kernel);
}

static void place(Linker *linker, PtxSymbol *symbol) {
  if (symbol->kind == PTX_SYMBOL_FUNCTION) {
    if (symbol->decoded && symbol->routine->is_kernel) place_kernel(linker, symbol);
  } else if (symbol->definition == symbol) {
    if (symbol->space == PTX_SHARED)
      place_shared(linker, symbol);
    else if (symbol->defined)
      place_global(linker, symbol);
  }
}

static void initialise(Linker *linker, PtxSymbol *symbol) {
  if (symbol->kind != PTX_SYMBOL_VARIABLE || symbol->space == PTX_SHARED || !symbol->decoded) return;
  uint8_t *bytes = ((PtxGlobal *)symbol->decoded)->memory.host;
  const PtxInitialiser *initialiser = symbol->initialiser;
  memset(bytes, 0, symbol->size);
  if (!initialiser || !initialiser->bytes.count) return;
  memcpy(bytes, initialiser->bytes.items, initialiser->bytes.count);
  for (size_t i = 0; i < initialiser->relocations.count; i++) {
    const PtxRelocation *relocation = &initialiser->relocations.items[i];
    uint64_t window = relocation->generic ? ptx_window(relocation->symbol->space) : 0;
    uint64_t value = (luacuda_ptx_address_of(linker->program, relocation->symbol) + window + relocation->addend) >>
                     relocation->shift;
    memcpy(bytes + relocation->offset, &value, relocation->size);
  }
}

void luacuda_ptx_link(PtxProgram *program, const PtxLoad *load, PtxUnit *const *units, PtxArena *scratch) {
  static void (*const passes[])(Linker *, PtxSymbol *) = {export_symbol, resolve, place, initialise};
  Linker linker = {
      program, load, scratch, scratch->failure, .next_const = PTX_CONST_START, .next_shared = PTX_SHARED_START};
  for (size_t pass = 0; pass < PTX_COUNT(passes); pass++) {
    for (size_t u = 0; u < load->source_count; u++) {
      linker.unit = units[u];
      linker.failure->source = units[u]->name;
      for (size_t i = 0; i < units[u]->symbols.count; i++) {
        linker.failure->line = units[u]->symbols.items[i]->line;
        passes[pass](&linker, units[u]->symbols.items[i]);
      }
    }
  }
}
