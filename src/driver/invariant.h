/* Assertions on the library's own invariants. They abort, which a library must not do to its host, so they are compiled
 * only into the builds that the specs use (`make ASSERT=1`). */
#ifndef LUACUDA_DRIVER_INVARIANT_H
#define LUACUDA_DRIVER_INVARIANT_H

#ifdef LUACUDA_ASSERTIONS
#include <assert.h>
#define LUACUDA_ASSERT(condition) assert(condition)
#else
#define LUACUDA_ASSERT(condition) ((void)(0 && (condition)))
#endif

#endif
