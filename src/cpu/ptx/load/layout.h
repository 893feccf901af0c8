/* Lays out a function's registers, local variables and parameters. */
#ifndef LUACUDA_CPU_PTX_LOAD_LAYOUT_H
#define LUACUDA_CPU_PTX_LOAD_LAYOUT_H

#include "cpu/ptx/ir/program.h"
#include "cpu/ptx/parse/syntax.h"

/* Makes a symbol's function, with its parameters and variables laid out but no code yet. */
PtxFunction *luacuda_ptx_lay_out_function(PtxProgram *program, PtxSymbol *symbol);
PtxKernel *luacuda_ptx_lay_out_kernel(PtxProgram *program, const PtxUnit *unit, const PtxSymbol *symbol);
/* Gives a variable the next address, leaving a gap, and refuses to pass `end`. */
PtxVariable luacuda_ptx_place_variable(PtxProgram *program, PtxSymbol *symbol, uint32_t *next, uint32_t end);
/* The slot of a declared register, or of its first component. Space is reserved when the register is first used. */
PtxSlot luacuda_ptx_register_slot(PtxFailure *failure, PtxFunction *function, PtxSymbol *symbol);
/* Writes a register or frame variable as arguments or results, and returns how many it is: at most `symbol->lanes`. */
size_t luacuda_ptx_values_of(PtxFailure *failure, PtxFunction *function, PtxSymbol *symbol, PtxValue *values);
/* Gives a function that is laid out a stack, unless it has one. Fault reports call it `name`. */
void luacuda_ptx_add_stack(PtxProgram *program, PtxFunction *function, const char *name);

#endif
