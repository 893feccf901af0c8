/* Stream-ordered allocation. */
#ifndef LUACUDA_CPU_MEMORY_POOL_H
#define LUACUDA_CPU_MEMORY_POOL_H

#include "cpu/core/context.h"

/* While the context's device lacks `size` bytes, runs its queued frees; then gives the context's status. May block. */
CUresult luacuda_pool_make_room(Context *context, size_t size);

/* Called when a context ends. Its blocks outlive it, unless it has faulted. In that case they are freed here, since the
 * program could not free them. */
void luacuda_pool_forget(Context *context);

#endif
