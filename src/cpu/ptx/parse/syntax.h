/* The syntax tree of one PTX text, which lives only as long as the load. A unit is the whole text. A routine is a
 * kernel, a function or a call prototype, and a statement is one instruction in its body. A symbol is anything that has
 * a name: a register, a variable, a label or a function. */
#ifndef LUACUDA_CPU_PTX_PARSE_SYNTAX_H
#define LUACUDA_CPU_PTX_PARSE_SYNTAX_H

#include "cpu/ptx/ir/table.h"
#include "cpu/ptx/ir/types.h"

typedef struct PtxSymbol PtxSymbol;
typedef struct PtxOperand PtxOperand;

typedef struct PtxScope {
  struct PtxScope *parent;
  PtxTable symbols;
} PtxScope;

/* A number from a literal or a constant expression. `type` is S64, U64, F32 or F64. */
typedef struct {
  PtxType type;
  uint64_t bits;
} PtxNumber;

typedef enum {
  PTX_OPERAND_NUMBER,
  PTX_OPERAND_SYMBOL,  /* `symbol`, plus the offset `number` */
  PTX_OPERAND_NAME,    /* not declared so far: a label or a special register, if anything */
  PTX_OPERAND_SINK,    /* _ */
  PTX_OPERAND_VECTOR,  /* {items} */
  PTX_OPERAND_ADDRESS, /* [items]: one for memory, or a handle and coordinates for a texture */
  PTX_OPERAND_ELEMENT, /* array[i]: items are the array at a constant offset, and the index if it is a register */
  PTX_OPERAND_LIST,    /* (items) */
  PTX_OPERAND_BOTH,    /* item|item */
} PtxOperandKind;

struct PtxOperand {
  PtxOperandKind kind;
  bool negated;      /* !p */
  uint8_t component; /* 1 for .x, 2 for .y and so on; 0 for none */
  uint8_t selector;  /* in a scalar video instruction, 1 to 4 for .b0 to .b3, and 5 or 6 for .h0 or .h1; else 0 */
  bool minus;        /* -a, in vmad */
  uint16_t count;
  PtxNumber number;
  union {
    PtxText name;
    PtxSymbol *symbol;
    PtxOperand *items;
  };
};

/* A line of the PTX, and the place that a .loc gave it, if any. */
typedef struct {
  uint32_t line, file, source_line;
} PtxPlace;

typedef struct PtxStatement {
  struct PtxStatement *next;
  PtxText opcode; /* the mnemonic and its modifiers, as in "ld.global.f32" */
  PtxScope *scope;
  PtxOperand *guard, *operands;
  uint32_t operand_count;
  PtxPlace place;
} PtxStatement;

typedef PTX_VECTOR(PtxSymbol *) PtxSymbols;

/* A function or a .callprototype. */
typedef struct {
  PtxSymbols results, parameters;
  PtxSymbols variables; /* those of the body that live in memory */
  PtxStatement *statements;
  uint32_t statement_count, last_line;
  uint32_t max_threads, required_block[3];
  bool is_kernel;
} PtxRoutine;

/* A place in an initialiser for the address of a symbol, or for one byte of it. */
typedef struct {
  PtxSymbol *symbol;
  uint64_t offset, addend;
  uint8_t size, shift;
  bool generic;
} PtxRelocation;

typedef struct {
  PTX_VECTOR(uint8_t) bytes; /* the rest of the variable is zero */
  PTX_VECTOR(PtxRelocation) relocations;
} PtxInitialiser;

typedef enum {
  PTX_SYMBOL_REGISTER,
  PTX_SYMBOL_RANGE, /* %r<size> */
  PTX_SYMBOL_VARIABLE,
  PTX_SYMBOL_TEXREF,

  PTX_SYMBOL_FUNCTION,
  PTX_SYMBOL_LABEL,
  PTX_SYMBOL_PROTOTYPE, /* .callprototype or .calltargets */
  PTX_SYMBOL_TARGETS,   /* .branchtargets */
} PtxSymbolKind;

typedef enum { PTX_PRIVATE, PTX_VISIBLE, PTX_WEAK, PTX_EXTERN } PtxLinkage;

struct PtxSymbol {
  PtxText name;
  PtxSymbolKind kind;
  PtxLinkage linkage;
  PtxSpace space;
  PtxType type;
  uint32_t line, alignment;
  uint8_t lanes; /* 2 for .v2, 4 for .v4, else 1 */
  bool is_b128;  /* a .b128 value is held as two lanes of .b64 */
  bool defined;
  bool in_frame; /* each call of its function has its own */
  bool placed;   /* a register has its `offset` */
  uint64_t size; /* bytes of a variable, 0 if it has no stated size */
  union {
    PtxRoutine *routine;
    PtxInitialiser *initialiser;
    PtxStatement *targets; /* its operands are the labels */
  };
  PtxSymbol *definition; /* itself, until an alias or the linker finds another */
  uint64_t address;      /* in its space, or from the frame's address; for a label, the number of its statement */
  uint32_t offset;       /* of its bytes in a frame or the parameters; of a register */
  void *decoded;         /* its counterpart in the decoded program */
};

typedef struct {
  uint32_t number;
  PtxText name;
} PtxFile;

typedef struct {
  const char *name;
  uint32_t version, target; /* 78 and 75 for PTX 7.8 and sm_75 */
  PtxScope scope;
  PtxSymbols symbols; /* functions, and all variables that outlive a call */
  PTX_VECTOR(PtxFile) files;
} PtxUnit;

#define PTX_SCALAR_VIDEO_NAMES "vadd vsub vabsdiff vmin vmax vshl vshr vset vmad"

PtxUnit *luacuda_ptx_parse(const PtxSource *source, PtxArena *arena);
/* The symbol that a name means in a scope, or NULL. */
PtxSymbol *luacuda_ptx_look_up(PtxScope *scope, PtxArena *arena, PtxText name);
/* The bits of a number as a value of `type`. Refuses a float for an integer, and the reverse. */
uint64_t luacuda_ptx_number_as(PtxFailure *failure, PtxNumber number, PtxType type);

#endif
