/* Stops interruptible Lua kernels. fault_record.h defines fault tables and tickets.
 *
 * Such a kernel reads a word beside its fault record when it starts and now and then in its loops. It stops, as if a
 * check had failed, once that word is at least its ticket. An interrupt sets the word to its max, which any thread can
 * do. The next launch lowers it to just under its own ticket, so only the launches before it stop. A graph's kernels
 * keep one ticket for all of its launches, so they read a second word, which is cleared when they have stopped. */
#ifndef LUACUDA_BINDING_ORDER_INTERRUPT_H
#define LUACUDA_BINDING_ORDER_INTERRUPT_H

#include "binding/order/failure.h"

/* Interrupts the kernels of one context or, for NULL, of all. Any thread may call it. */
void luacuda_interrupt_kernels(Schedule *schedule, CUcontext context);

/* Call these before launching an interruptible kernel, and before launching a graph. The second may have to wait. */
void luacuda_exempt_launch(FaultTable *table, uint64_t ticket);
Status luacuda_exempt_graph(const Timeline *default_stream);

#endif
