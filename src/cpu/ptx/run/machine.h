/* The state of a running kernel, and the declarations that the interpreter's files share. ir/program.h defines lanes,
 * masks, rows, banks and slots.
 *
 * A worker runs one block at a time (grid/block.c). It runs the block's warps together for as long as it can
 * (grid/lockstep.h), and otherwise one at a time (warp.c). grid/grid.c gives a worker to each host thread or, in a
 * cooperative launch, to each block. A frame holds the registers and local memory of one
 * call.
 *
 * A strand is a set of a warp's lanes that are at the same instruction of the same frame, and so execute together. A
 * divergent branch splits a strand in two. To park lanes is to put them in the warp's list of strands, where they merge
 * with any strand that is at the same place. The strand that is furthest behind runs first, so lanes reconverge where
 * their paths join. Whenever no strand is running, each lane that has not exited is in exactly one parked strand.
 *
 * A collective is a warp-level operation, such as shfl or vote, that waits for the lanes of its member mask
 * (collective.c). A barrier waits for the warps of a block (barrier.c). */
#ifndef LUACUDA_CPU_PTX_RUN_MACHINE_H
#define LUACUDA_CPU_PTX_RUN_MACHINE_H

#include "cpu/ptx/ir/program.h"

/* The part of a frame's local memory that grows at run time: an unsized parameter array, and then what alloca hands
 * out. Each lane has `capacity` bytes, and uses `used[lane]` of them. */
typedef struct {
  uint32_t used[PTX_WARP_SIZE], capacity;
  _Alignas(PTX_WIDEST_ACCESS) uint8_t bytes[];
} PtxStack;

typedef struct PtxChecker PtxChecker; /* these two are defined in check/ */
typedef struct PtxUndefined PtxUndefined;

/* The frame of one call, which the lanes of `live` made together. */
typedef struct PtxFrame {
  struct PtxFrame *parent; /* the caller's frame; in a free frame, the next free one */
  struct PtxFrame *older;  /* the next in the list of all of the worker's frames */
  const PtxFunction *function;
  const PtxInstruction *call;
  uint8_t *registers, *memory;
  PtxStack *stack; /* NULL until a call in this frame needs one */
  uint32_t live;   /* the lanes that are in it, or in a call that it made */
  uint32_t address, depth;
  uint32_t size_class;     /* see frame.c; PTX_SIZE_CLASSES in a frame that belongs to the worker's PtxLockstep */
  PtxUndefined *undefined; /* NULL unless strict mode has seen an undefined value in it */
} PtxFrame;

typedef enum { PTX_READY, PTX_AT_COLLECTIVE, PTX_AT_BARRIER } PtxState;

typedef struct {
  PtxFrame *frame;
  const PtxInstruction *next; /* the instruction to execute next, or the one that it waits at */
  uint32_t mask;
  PtxState state;
} PtxStrand;

/* A variable or an allocation, at its generic address. In local memory each lane has its own copy, `stride` bytes after
 * the previous lane's; elsewhere `stride` is 0. */
typedef struct {
  uint64_t address, size;
  uint8_t *host;
  uint64_t stride;
  PtxShadow *shadow;                /* of global or constant memory, if there are checks */
  const PtxInstruction *cached_for; /* the instruction for which this cache entry is valid */
} PtxRegion;

typedef struct {
  uint32_t arrived;            /* threads, counted in whole warps */
  uint32_t expected;           /* threads; 0 means all that have not exited */
  uint32_t waiting;            /* a bit for each warp that waits here */
  uint32_t voters, true_votes; /* for bar.red: how many threads gave a predicate, and how many gave true */
} PtxBarrier;

typedef struct {
  uint64_t handle;
  bool is_surface;
  Sampler sampler;
} PtxTexture;

typedef struct PtxWorker PtxWorker;
typedef struct PtxLockstep PtxLockstep; /* see grid/lockstep.h */

struct PtxWarp {
  uint8_t *banks[PTX_BANK_COUNT];
  PtxWorker *worker;
  PtxFrame *frame;
  uint32_t index;
  uint32_t live;                      /* lanes that have not exited */
  uint32_t yielded;                   /* lanes that let the others go first */
  uint32_t at_collective, at_barrier; /* lanes that wait at a collective, and at a barrier */
  uint32_t polls, quanta;             /* evidence that it is spinning; see warp.c */
  uint32_t barriers;                  /* a bit for each barrier that some lane waits at */
  uint32_t barrier_count;             /* the thread count that its last barrier instruction gave */
  uint32_t voters, true_votes;        /* for bar.red: the lanes that gave a predicate, and those that gave true */
  bool arrived;                       /* its barrier has counted it */
  uint32_t strand_count;
  PtxStrand strands[PTX_WARP_SIZE];
  uint32_t members[PTX_WARP_SIZE]; /* each lane's member mask in its current collective */
  uint64_t offered[PTX_WARP_SIZE]; /* each lane's operand in that collective */
};

enum { PTX_REGIONS = 64, PTX_ALLOCATIONS = 16, PTX_TEXTURES = 16, PTX_SIZE_CLASSES = 31 };

struct PtxWorker {
  _Alignas(PTX_ROW_ALIGNMENT) uint32_t thread_ids[PTX_MAX_WARPS][3][PTX_WARP_SIZE];
  uint32_t scalars[PTX_SCALAR_COUNT];
  const PtxLaunch *launch;
  const PtxObserver *observer; /* the program's */
  PtxChecker *checker;
  uint64_t grid_id;
  /* Called each time the block's ready warps have all run once. Returns false if another block has failed. */
  bool (*should_continue)(PtxWorker *worker);
  uint32_t quantum; /* backward branches and calls in the current time slice; see warp.c */

  PtxLockstep *lockstep; /* NULL until a launch needs it */
  bool may_use_lockstep; /* in this launch */
  bool is_in_lockstep;   /* the current block is */
  uint32_t all_warps, live_warps, ready_warps, started_warps;
  uint32_t leader; /* the bit of a warp that has a round to itself before the others, or 0 */
  PtxBarrier barriers[PTX_BARRIERS];
  uint32_t busy_barriers;
  uint8_t *shared;
  size_t shared_capacity, dynamic_offset;

  PtxRegion regions[PTX_REGIONS];
  PtxMemory allocations[PTX_ALLOCATIONS];
  size_t allocations_seen;
  PtxTexture textures[PTX_TEXTURES];
  size_t textures_seen;
  TexelLog texel_log;

  PtxFrame *frames, *free_lists[PTX_SIZE_CLASSES];
  size_t frame_bytes;
  bool printed;
  PtxReport report;
  PtxWarp warps[PTX_MAX_WARPS];
};

/* ---- Operands ---- */

static inline void *ptx_slot(const PtxWarp *warp, PtxSlot slot) { return warp->banks[slot.bank] + slot.offset; }

/* The lanes in which a predicate holds. */
static inline uint32_t ptx_holds(const PtxWarp *warp, PtxSlot slot) {
  return *(const uint32_t *)ptx_slot(warp, slot) ^ (0U - slot.negated);
}

/* A lane's value, extended as the slot's type says; 0 from an absent slot. */
static inline uint64_t ptx_read(const PtxWarp *warp, PtxSlot slot, unsigned lane) {
  switch (slot.storage) {
  case PTX_ROW32: return ptx_extend(((const uint32_t *)ptx_slot(warp, slot))[lane], slot.type);
  case PTX_ROW64: return ptx_extend(((const uint64_t *)ptx_slot(warp, slot))[lane], slot.type);
  case PTX_MASK: return (ptx_holds(warp, slot) >> lane) & 1;
  default: return 0;
  }
}

/* Writing to an absent slot does nothing. */
static inline void ptx_write(const PtxWarp *warp, PtxSlot slot, unsigned lane, uint64_t value) {
  void *row = ptx_slot(warp, slot);
  switch (slot.storage) {
  case PTX_ROW32: ((uint32_t *)row)[lane] = (uint32_t)ptx_extend(value, slot.type); break;
  case PTX_ROW64: ((uint64_t *)row)[lane] = ptx_extend(value, slot.type); break;
  case PTX_MASK: *(uint32_t *)row = (*(uint32_t *)row & ~ptx_bit(lane)) | (uint32_t)(value & 1) << lane; break;
  default: break;
  }
}

static inline void ptx_enter(PtxWarp *warp, PtxFrame *frame) {
  warp->frame = frame;
  warp->banks[PTX_BANK_FRAME] = frame->registers;
}

/* ---- fault.c ---- */

/* Writes the worker's report: what happened, and then the kernel, block, thread and line. Returns PTX_FAULT. */
PtxFlow luacuda_ptx_fault(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, CUresult result,
                          const char *format, ...) PTX_PRINTF(5, 6);

/* Writes "file.cu:12 (PTX line 80)". */
void luacuda_ptx_describe_line(const PtxFunction *function, const PtxInstruction *in, char *text, size_t size);
/* Returns a function's or a variable's name as it is in the source, which may be in `buffer`. */
enum { PTX_SHOWN_NAME = 201 };
const char *luacuda_ptx_written_name(const char *name, char buffer[PTX_SHOWN_NAME]);

/* ---- warp.c ---- */

/* A warp lets other warps run after PTX_QUANTUM backward branches. Letting other lanes of the same warp run ahead makes
 * the warp diverge, which is slow, so that needs evidence of spinning: PTX_POLLS polls, or PTX_QUANTA whole time
 * slices. */
enum { PTX_QUANTUM = 4096, PTX_POLLS = 32, PTX_QUANTA = 16 };

/* Gives the warp the lanes of `live`, and no strands. */
void luacuda_ptx_reset_warp(PtxWarp *warp, uint32_t live);
/* Runs the warp until it ends, waits or yields. Returns false after a fault. */
bool luacuda_ptx_run_warp(PtxWarp *warp);
PtxStep luacuda_ptx_step_evaluate, luacuda_ptx_step_branch_indexed;

/* Parks the lanes of `mask`, merging them with any strand that has the same frame, instruction and state. */
void luacuda_ptx_park(PtxWarp *warp, PtxFrame *frame, const PtxInstruction *next, uint32_t mask, PtxState state);
/* Takes a strand out of the warp's list; the last one takes its place. */
void luacuda_ptx_unpark(PtxWarp *warp, PtxStrand *strand);

/* ---- frame.c ---- */

/* Opens a frame for the lanes of `mask` and parks them at its start. `call` is NULL for the kernel itself. */
PtxFrame *luacuda_ptx_push_frame(PtxWarp *warp, const PtxFunction *function, const PtxInstruction *call, uint32_t mask);
/* Removes lanes from a frame. Once all have left, the frame can be reused. */
void luacuda_ptx_leave_frame(PtxWarp *warp, PtxFrame *frame, uint32_t mask);
/* Frees all of the worker's frames, including those in use. */
void luacuda_ptx_free_frames(PtxWorker *worker);
/* Makes a lane's part of the frame's stack `size` bytes long, and returns its start, or NULL after a fault. */
uint8_t *luacuda_ptx_resize_stack(PtxWarp *warp, const PtxInstruction *in, PtxFrame *frame, unsigned lane,
                                  uint64_t size);
PtxStep luacuda_ptx_step_alloca, luacuda_ptx_step_stack_restore;

/* ---- call.c, builtin.c ---- */

/* Whether a call's arguments and results match the callee's declaration. */
bool luacuda_ptx_call_matches(const PtxCall *call, const PtxFunction *callee);
PtxStep luacuda_ptx_step_call, luacuda_ptx_step_return, luacuda_ptx_step_exit, luacuda_ptx_step_trap;
PtxBuiltin luacuda_ptx_vprintf, luacuda_ptx_assert_fail, luacuda_ptx_malloc, luacuda_ptx_free_block;

/* ---- barrier.c ---- */

typedef enum { PTX_BAR_SYNC, PTX_BAR_ARRIVE, PTX_BAR_POPC, PTX_BAR_AND, PTX_BAR_OR } PtxBarrierVariant;
PtxStep luacuda_ptx_step_barrier;
/* Counts the warp at its barrier if all of its lanes are there. */
void luacuda_ptx_arrive(PtxWarp *warp);
/* Called when a warp exits. Releases the barriers that were waiting only for that warp. */
void luacuda_ptx_release_barriers(PtxWorker *worker);
void luacuda_ptx_report_deadlock(PtxWorker *worker);

/* ---- collective.c ---- */

/* In the order of the modifiers that name them. */
typedef enum {
  PTX_SHFL_UP,
  PTX_SHFL_DOWN,
  PTX_SHFL_BFLY,
  PTX_SHFL_IDX,
  PTX_VOTE_ALL,
  PTX_VOTE_ANY,
  PTX_VOTE_UNI,
  PTX_VOTE_BALLOT,
  PTX_MATCH_ALL,
  PTX_MATCH_ANY,
  PTX_REDUX_ADD,
  PTX_REDUX_MIN,
  PTX_REDUX_MAX,
  PTX_REDUX_AND,
  PTX_REDUX_OR,
  PTX_REDUX_XOR,
  PTX_ACTIVEMASK,
  PTX_WARP_SYNC,
} PtxCollective;
/* Slot PTX_D is the member mask. If it is absent, the members are the lanes that are executing together. */
PtxStep luacuda_ptx_step_collective;
/* Finds the lane that each lane of a shuffle reads, given its operands b and c. Returns the lanes whose source is in
 * range. */
uint32_t luacuda_ptx_shuffle_sources(PtxCollective mode, const int32_t *b, const int32_t *c, int32_t *sources);
/* Completes the collectives whose members have all arrived or exited. */
void luacuda_ptx_complete_collectives(PtxWarp *warp);

/* ---- load_store.c, atomic.c ---- */

/* In a load or store, `variant` is true when other threads must see it in order: .volatile, .acquire and the like. */
PtxStep luacuda_ptx_step_load, luacuda_ptx_step_store, luacuda_ptx_step_fence, luacuda_ptx_step_sleep,
    luacuda_ptx_step_atomic;
/* A faster step for the addition of 32-bit integers. */
PtxStep luacuda_ptx_step_atomic_add;
/* atom.b128, and the loads and stores of .b128 that other threads must see whole. */
PtxStep luacuda_ptx_step_atomic_128, luacuda_ptx_step_load_128, luacuda_ptx_step_store_128;
/* Read and write 1, 2, 4 or 8 aligned bytes at once. */
uint64_t luacuda_ptx_load_bytes(const uint8_t *host, unsigned size);
void luacuda_ptx_store_bytes(uint8_t *host, unsigned size, uint64_t value);

/* In the order of PTX_ATOMIC_NAMES. */
typedef enum {
  PTX_ATOM_ADD,
  PTX_ATOM_MIN,
  PTX_ATOM_MAX,
  PTX_ATOM_INC,
  PTX_ATOM_DEC,
  PTX_ATOM_AND,
  PTX_ATOM_OR,
  PTX_ATOM_XOR,
  PTX_ATOM_EXCH,
  PTX_ATOM_CAS,
} PtxAtomic;
#define PTX_ATOMIC_NAMES "add min max inc dec and or xor exch cas"

#endif
