/* Vector clocks. A clock maps keys, each of which names a stream or some threads, to times. Whoever holds a clock comes
 * after all that those streams and threads did up to those times. NULL is the empty clock.
 *
 * A clock is an immutable radix tree with counted references, and clocks share their subtrees. Copying one therefore
 * takes constant time, and joining two takes time in proportion to their difference. Any thread may use a clock. */
#ifndef LUACUDA_CPU_PTX_CHECK_CLOCK_H
#define LUACUDA_CPU_PTX_CHECK_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct PtxClock PtxClock;

/* Returns 0 for a key that the clock lacks. */
uint64_t luacuda_clock_get(const PtxClock *clock, uint64_t key);

/* Each of these replaces the reference in `slot`. The caller keeps its own reference to `other`. */
void luacuda_clock_set(PtxClock **slot, PtxClock *other);
void luacuda_clock_join(PtxClock **slot, PtxClock *other);
void luacuda_clock_raise(PtxClock **slot, uint64_t key, uint64_t time);

/* All of the checker's memory comes from here, zeroed. After one failure its state is incomplete, so from then on the
 * second function returns true, and checked work fails and says why. */
void *luacuda_check_allocate(size_t size);
bool luacuda_check_is_exhausted(void);
/* Has the same effect as such a failure. */
void luacuda_check_give_up(void);

#endif
