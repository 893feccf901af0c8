/* A decoded program, which load/ builds and run/ executes.
 *
 * A lane is one of the 32 threads of a warp, and a mask is a set of lanes with one bit for each. A register is stored
 * as a row: an array with one value for each lane. A bank is a block of memory that holds rows, such as the current
 * call's registers or the program's constants. A slot is a decoded operand: a bank and an offset into it.
 *
 * An instruction holds its slots and a pointer to the function that executes it, so nothing is looked up by name at run
 * time. A program's memory comes from one arena, and is freed all at once. */
#ifndef LUACUDA_CPU_PTX_IR_PROGRAM_H
#define LUACUDA_CPU_PTX_IR_PROGRAM_H

#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/ir/table.h"
#include "cpu/ptx/ir/types.h"

typedef struct PtxInstruction PtxInstruction;
typedef struct PtxWarp PtxWarp;
typedef struct PtxObserver PtxObserver;
typedef struct PtxPlan PtxPlan; /* see grid/plan.h */

#define PTX_ALL_LANES UINT32_MAX

/* Runs the statement that follows for each set bit of `mask`, lowest first. */
#define PTX_EACH(lane, mask)                                                                                           \
  for (uint32_t lane##s_left = (mask), lane; lane##s_left && (lane = ptx_first(lane##s_left), true);                   \
       lane##s_left &= lane##s_left - 1)

static inline unsigned ptx_first(uint32_t mask) { return (unsigned)__builtin_ctz(mask); }
static inline uint32_t ptx_bit(unsigned lane) { return (uint32_t)1 << lane; }

/* The banks that hold operands. */
typedef enum {
  PTX_BANK_FRAME,      /* the registers of the current call */
  PTX_BANK_CONSTANTS,  /* immediates, repeated for each lane */
  PTX_BANK_THREADS,    /* %tid */
  PTX_BANK_PARAMETERS, /* the kernel's parameters, with one value for all lanes */
  PTX_BANK_SCALARS,    /* the special registers that have one value for all lanes */
  PTX_BANK_COUNT
} PtxBank;

/* The words of PTX_BANK_SCALARS. */
enum {
  PTX_NTID = 0,
  PTX_CTAID = 3,
  PTX_NCTAID = 6,
  PTX_WARPID = 9,
  PTX_SMID,
  PTX_NSMID,
  PTX_DYNAMIC_SMEM_SIZE,
  PTX_TOTAL_SMEM_SIZE,
  PTX_SCALAR_COUNT
};

/* How an operand is stored. A register is a row, and a predicate is a mask. Types narrower than 32 bits use a 32-bit
 * row, whose upper bits are undefined. PTX_ABSENT marks an operand that the instruction does not have. */
typedef enum { PTX_ABSENT, PTX_MASK, PTX_ROW32, PTX_ROW64 } PtxStorage;
enum { PTX_ROW_ALIGNMENT = 64, PTX_ROW32_BYTES = 4 * PTX_WARP_SIZE, PTX_ROW64_BYTES = 8 * PTX_WARP_SIZE };

static inline PtxStorage ptx_storage(PtxType type) {
  return type == PTX_PRED ? PTX_MASK : ptx_bits(type) == 64 ? PTX_ROW64 : PTX_ROW32;
}

static inline uint32_t ptx_register_bytes(PtxStorage storage) {
  return storage == PTX_MASK ? sizeof(uint32_t) : storage == PTX_ROW32 ? PTX_ROW32_BYTES : PTX_ROW64_BYTES;
}

/* A decoded operand. */
typedef struct {
  uint32_t offset;
  uint8_t bank, storage;
  uint8_t type; /* as the instruction sees it */
  bool negated;
} PtxSlot;

/* A .b128 register is two rows of 64 bits, and its slot is that of the lower. */
static inline PtxSlot ptx_upper_half(PtxSlot slot) {
  slot.offset += PTX_ROW64_BYTES;
  return slot;
}

/* What became of the lanes that ran an instruction. */
typedef enum {
  PTX_NEXT,  /* they go on to the next one */
  PTX_MOVED, /* the step has parked them (see run/machine.h), or they have exited */
  PTX_FAULT, /* the launch has failed, and the report is written */
} PtxFlow;

/* An instruction is executed by one of three kinds of function. A step function is the general kind: it executes the
 * instruction for the lanes of `mask`, and may access memory, branch, wait or fault. */
typedef PtxFlow PtxStep(PtxWarp *warp, const PtxInstruction *in, uint32_t mask);
/* A row function computes all 32 lanes of `warps` consecutive warps, 1 or more. The pointers are to the first warp's
 * rows. `strides` has the distance from one warp's row to the next one's, for the result and for each source. */
typedef void PtxRow(void *result, const void *a, const void *b, const void *c, size_t warps, const size_t *strides);
/* An evaluator computes one lane, and luacuda_ptx_step_evaluate calls it for each. Its sources have been extended to 64
 * bits, with zeros or with the sign, according to their types. */
typedef struct {
  uint64_t a, b, c, d;
  uint64_t second; /* a second result: a carry, or setp's other predicate */
} PtxLane;
typedef uint64_t PtxEvaluate(const PtxInstruction *in, PtxLane *x);

/* The interpreter calls `step` for a PTX_STEP and `row` for a PTX_ROW. It executes a PTX_BRANCH itself. */
typedef enum { PTX_STEP, PTX_ROW, PTX_BRANCH } PtxInstructionKind;

/* What a row function computes, where lockstep can make use of that. The operands' slots give the width and sign. */
typedef enum {
  PTX_OP_OTHER,
  PTX_OP_COPY,     /* a, or its lower half */
  PTX_OP_WIDEN,    /* a, extended from 32 bits to 64 */
  PTX_OP_ADD,      /* a + b */
  PTX_OP_SUB,      /* a - b */
  PTX_OP_MAD,      /* a * b, plus c if there is one */
  PTX_OP_MAD_WIDE, /* the same, with a and b extended from 32 bits to 64 */
  PTX_OP_DIV,      /* a / b */
  PTX_OP_REM,      /* a % b */
  PTX_OP_SHL,      /* a << b */
  PTX_OP_SHR,      /* a >> b */
  PTX_OP_MIN,      /* the lesser of a and b */
  PTX_OP_MAX,      /* the greater of a and b */
  PTX_OP_AND,      /* a & b; this and the next two also apply to predicates */
  PTX_OP_OR,       /* a | b */
  PTX_OP_NOT,      /* ~a */
  PTX_OP_COMPARE,  /* whether the order of the integers a and b is one of the outcomes in `variant` */
  PTX_OP_SELECT,   /* c ? a : b */
  PTX_OP_REAL,     /* anything on f32 that gives the same result for every NaN, as the next four do too */
  PTX_OP_FADD,     /* a + b */
  PTX_OP_FSUB,     /* a - b */
  PTX_OP_FMUL,     /* a * b */
  PTX_OP_FMA,      /* a * b + c, rounded once */
  PTX_OP_COUNT
} PtxOpcode;

/* Indices into an instruction's `slots`. In loads and stores, the address comes first and the data follows. */
enum { PTX_RESULT, PTX_A, PTX_B, PTX_C, PTX_D, PTX_SECOND, PTX_SLOT_COUNT };

/* Modifiers, in the order of PTX_FLAG_NAMES. */
enum {
  PTX_FTZ = 1 << 0,
  PTX_SAT = 1 << 1,
  PTX_RELU = 1 << 2,
  PTX_NAN = 1 << 3,
  PTX_XORSIGN = 1 << 4,
  PTX_ABS = 1 << 5,
  PTX_SATFINITE = 1 << 6,
  PTX_SHIFTAMT = 1 << 7,
  PTX_CC = 1 << 8,
  PTX_ALL_FLAGS = (1 << 9) - 1,
};
#define PTX_FLAG_NAMES "ftz sat relu NaN xorsign abs satfinite shiftamt cc"

/* An instruction's `role`, `order` and `copies` are for the checker. The role is 0 if it is none of these. */
enum { PTX_LOADS = 1, PTX_STORES, PTX_ATOMIC, PTX_FENCE };
/* The bits of `order`, in the terms of PTX's memory model. A scope is the block, or else at least the device. */
enum { PTX_STRONG = 1 << 0, PTX_ACQUIRES = 1 << 1, PTX_RELEASES = 1 << 2, PTX_BLOCK_SCOPE = 1 << 3 };
enum { PTX_ALLOWS_GUESSES = 1 << 4 }; /* also in `order`: no load races with this atom.cas; see load/annotate.c */
/* The bits of `copies`, which says how undefined bits pass from the operands to the result. */
enum {
  PTX_COPIES_OPERANDS = 15,  /* a bit for each operand, from PTX_A on, whose bits it only moves or masks */
  PTX_COPIES_VALUE = 1 << 4, /* it only changes the format of a real number */
  PTX_CARRIES_UP = 1 << 5,   /* a bit of an operand affects no lower bit of the result */
};

struct PtxInstruction {
  uint8_t kind, opcode;
  uint8_t count, size; /* the elements of a vector, and the bytes of a whole access */
  uint8_t space;
  uint8_t cache_index; /* its entry in a worker's cache of memory regions */
  uint8_t type, second_type, rounding;
  uint8_t variant; /* whatever its step or evaluator needs to tell its forms apart */
  uint8_t role, order, copies;
  PtxSlot guard; /* the predicate of `@p`, or an absent slot */
  union {
    PtxStep *step;
    PtxRow *row;
  };
  PtxSlot slots[PTX_SLOT_COUNT];
  uint64_t offset; /* added to an address; or the index of the instruction that a branch goes to */
  union {
    PtxEvaluate *evaluate;
    const void *extra; /* operands that do not fit above, in the program's arena */
  };
  uint16_t flags;
  uint8_t logic; /* how a comparison is combined with a predicate: 0 none, 1 and, 2 or, 3 xor */
  uint32_t line, file, source_line;
};

/* Whether it is a strong access that returns the value that it finds. */
static inline bool ptx_observes(const PtxInstruction *in) {
  return in && in->order & PTX_STRONG &&
         (in->role == PTX_LOADS || (in->role == PTX_ATOMIC && in->slots[PTX_RESULT].storage));
}

/* A variable outside global memory. Tables of them are sorted by address. */
typedef struct PtxVariable {
  const char *name;
  uint32_t address, size;
  uint32_t offset; /* of its bytes in a frame, a block's shared memory or the parameters */
  uint32_t alignment;
  uint8_t *host;     /* the bytes of a .const variable */
  PtxShadow *shadow; /* and their shadow */
  size_t visit;      /* the number of the last traversal that visited it */
} PtxVariable;

/* An argument or result of a call: a register, or else `size` bytes at `offset` in the frame. */
typedef struct {
  PtxSlot slot;
  uint32_t offset, size; /* `size` is 0 for an immediate, which fits a parameter of any size */
} PtxValue;

typedef struct {
  PtxValue *items;
  size_t count;
} PtxValues;

typedef struct {
  const PtxFunction *callee; /* NULL if slot PTX_A holds its address */
  PtxValues results, arguments;
} PtxCall;

/* The targets of a brx.idx. */
typedef PTX_VECTOR(uint32_t) PtxTargets;

/* A function that the driver provides, run a lane at a time. Returns false after a fault. */
enum { PTX_MAX_BUILTIN_ARGUMENTS = 5 };
typedef bool PtxBuiltin(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint64_t *arguments,
                        uint64_t *result);

struct PtxFunction {
  const char *name;
  const char *source;    /* the name of its PTX text, or NULL */
  const PtxTable *files; /* names, by .file number */
  PtxInstruction *code;
  uint32_t length;     /* of `code` */
  const PtxPlan *plan; /* NULL unless it is a kernel whose blocks run in lockstep */
  PtxBuiltin *builtin;
  bool is_kernel;
  PtxValues results, parameters; /* a vector register counts as one value for each component */
  bool is_variadic;              /* an unsized array follows `parameters`, and lies at the start of the stack */

  /* A frame holds the registers, followed by each lane's local memory. The first register holds the frame's own address
   * in the local space. */
  uint32_t register_bytes, memory_bytes;
  uint32_t address_span, address_alignment;
  uint32_t stack_address; /* of the memory that alloca hands out, from the frame's address; 0 if it has none */
  uint32_t local_bytes, register_count, next_predicate;
  PTX_VECTOR(PtxVariable) variables, kernel_parameters;

  PTX_VECTOR(PtxFunction *) callees;
  PTX_VECTOR(PtxVariable *) shared;
  bool has_loop, calls_indirectly, address_taken, uses_references;
  size_t visit;              /* the number of the last traversal that visited it */
  PtxFunction *next_reached; /* the next function that the same traversal found */
};

/* Reserves space in the function's frame for `count` registers. */
PtxSlot luacuda_ptx_new_register(PtxFailure *failure, PtxFunction *function, PtxType type, unsigned count);

struct PtxProgram {
  _Atomic size_t retained;
  unsigned checks;
  const PtxObserver *observer; /* NULL without checks */
  PtxArena arena;
  PtxTable kernels_by_name, globals_by_name;
  PTX_VECTOR(PtxKernel *) kernels;
  PTX_VECTOR(PtxFunction *) functions; /* by address */
  PTX_VECTOR(PtxFunction *) address_taken;
  PTX_VECTOR(PtxVariable) constant_variables;
  uint32_t const_bytes;
  uint8_t *constants;
  PtxSimd simd;
  uint8_t tier; /* see ops/simd.h */
  /* Row functions for each kind of storage. A blend takes the lanes of mask c from a, and the other lanes from b. A
   * repeat gives every lane the value at a. */
  PtxRow *blend[PTX_ROW64 + 1], *repeat[PTX_ROW64 + 1];
  size_t visits;
};

/* The address that a pointer to `functions[index]` holds. */
enum { PTX_FUNCTION_SPACING = 16 };
static inline uint64_t ptx_function_address(size_t index) { return PTX_FIRST_FUNCTION + index * PTX_FUNCTION_SPACING; }

#endif
