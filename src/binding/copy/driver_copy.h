/* Picks the driver call that copies one block to another. Knows nothing of Lua. */
#ifndef LUACUDA_BINDING_COPY_DRIVER_COPY_H
#define LUACUDA_BINDING_COPY_DRIVER_COPY_H

#include "binding/buffer/location.h"
#include "binding/order/timeline.h"

/* The caller has checked the blocks' bounds, and they do not overlap. Unless `async` is set, `timeline` must be a
 * default stream's. */
Status luacuda_transfer(const Location *dst, const Location *src, Extent extent, const Timeline *timeline, bool async);

/* Copies with the CPU, between two blocks that the host may access. */
void luacuda_transfer_on_host(const Location *dst, const Location *src, Extent extent);

#endif
