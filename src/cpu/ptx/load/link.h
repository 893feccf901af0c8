/* The stage between parsing and decoding: gives every name one definition, and every definition its place. */
#ifndef LUACUDA_CPU_PTX_LOAD_LINK_H
#define LUACUDA_CPU_PTX_LOAD_LINK_H

#include "cpu/ptx/ir/program.h"
#include "cpu/ptx/parse/syntax.h"

void luacuda_ptx_link(PtxProgram *program, const PtxLoad *load, PtxUnit *const *units, PtxArena *scratch);
/* Refuses a name that no source defines. */
PtxSymbol *luacuda_ptx_definition(PtxFailure *failure, const PtxSymbol *symbol);
/* The address of a function, or of a variable that is not in a frame, in its own space. */
uint64_t luacuda_ptx_address_of(PtxProgram *program, const PtxSymbol *symbol);

#endif
