/* A plan is a kernel's code as it runs in lockstep. plan.c makes it, and lockstep.h says how it runs.
 *
 * An op is one instruction of the plan. A home is the storage for one operand: it has a row in each warp's frame and,
 * at run time, a shape (see shape.h). An input is an operand that is not a register, such as a constant, a
 * parameter or %tid.x, and it has a home too. An op names its operands by the indices of their homes, times
 * PTX_HOME_SCALE, which saves a shift at run time.
 *
 * An instruction is invariant if it gives each thread the same value in every block with the same %ctaid.y and
 * %ctaid.z. The invariant instructions form the prologue. A worker runs those that depend on neither once for the
 * launch, and the rest whenever it comes to another row of the grid. The other instructions form the body. */
#ifndef LUACUDA_CPU_PTX_GRID_PLAN_H
#define LUACUDA_CPU_PTX_GRID_PLAN_H

#include "cpu/ptx/ir/program.h"

/* What an op does, if it is not a row function. The action of a row function is its PtxOpcode. */
typedef enum {
  PTX_DO_EVALUATE = PTX_OP_COUNT, /* an evaluator */
  PTX_DO_ACCESS,                  /* a load or a store that has a mover */
  PTX_DO_SHUFFLE,                 /* shfl.sync */
  PTX_DO_COLLECTIVE,              /* any other collective */
  PTX_DO_STEP,                    /* any other step function that always goes on to the next instruction */
  PTX_DO_BRANCH,                  /* bra */
  PTX_DO_BARRIER,                 /* bar.sync 0 */
  PTX_DO_EXIT,                    /* ret or exit */
  PTX_DO_HAND_OVER,               /* an instruction that warps must reach one at a time */
  PTX_DO_CHECKS,                  /* only as an op's `entry` */
} PtxAction;

/* The homes that every plan has. The first stands for an absent operand, and is 0. */
enum { PTX_HOME_NONE, PTX_HOME_FRAME_ADDRESS, PTX_HOME_CTAID, PTX_FIXED_HOMES = PTX_HOME_CTAID + 3 };

enum { PTX_HOME_SCALE = 64 };

typedef struct {
  PtxSlot slot;         /* of the input, if its bank is not the frame; otherwise only the storage counts */
  uint32_t offset;      /* of its row in a frame */
  uint32_t first, last; /* a thread needs its value only between the instructions with these indices */
} PtxHome;

typedef struct PtxOp {
  uint8_t action;
  uint8_t entry;         /* its action, or PTX_DO_CHECKS if it has a guard or threads may be parked at it */
  uint8_t reads, writes; /* how many of each `registers` has, in this order */
  uint32_t guard;
  uint32_t access;                /* its number among the ops with PTX_DO_ACCESS */
  uint32_t homes[PTX_SLOT_COUNT]; /* by slot */
  uint32_t index;                 /* of its instruction */
  uint32_t dead_from;             /* a thread that is parked at this index or later has no use for its results */
  uint64_t mask, sign;            /* all the bits of source a or of the address, and a's sign bit if it is signed */
  const PtxInstruction *in;
  PtxRow *row;
  union {
    const struct PtxOp *target; /* of a branch */
    const uint32_t *registers;  /* the homes of all the registers that a step function uses */
  };
} PtxOp;

struct PtxPlan {
  const PtxOp *for_launch, *for_row, *body; /* each ends where the next starts */
  const PtxHome *homes;
  uint32_t home_count, access_count;
  uint32_t spare_row, spare_mask; /* the offsets of a row of 64 bits and of a mask that no home uses */
  uint32_t frame_bytes;           /* the kernel's own frame, and then the rows of the inputs and the spare ones */
};

/* Sets `kernel->plan`, and moves the kernel's registers to their homes. If the kernel cannot run in lockstep, or the
 * host has no memory for a plan, it gets none and its registers stay where they are. */
void luacuda_ptx_plan(PtxProgram *program, PtxFunction *kernel);

#endif
