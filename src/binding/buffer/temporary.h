/* Memory that the library allocates for an operation. A *result* goes to the script, and lives as any buffer does.
 * *Scratch* is needed only by the operation's own work, and is discarded as soon as that work is queued. */
#ifndef LUACUDA_BINDING_BUFFER_TEMPORARY_H
#define LUACUDA_BINDING_BUFFER_TEMPORARY_H

#include "binding/buffer/buffer.h"
#include "binding/stream/stream.h"

/* Each pushes a packed buffer for an operation in `stream`, which may be NULL. It belongs to the context of the object
 * at `beside`, and comes from the pool where there is one. Finalizers may run. */
Buffer *luacuda_new_result(lua_State *L, int beside, Shape shape, const Stream *stream);
Buffer *luacuda_new_scratch(lua_State *L, int beside, Shape shape, const Stream *stream);
void luacuda_discard_scratch(lua_State *L, Buffer *scratch);

void luacuda_register_temporaries(lua_State *L);

#endif
