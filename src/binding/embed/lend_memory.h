/* Loans of memory, from a host or in a DLPack tensor. */
#ifndef LUACUDA_BINDING_EMBED_LEND_MEMORY_H
#define LUACUDA_BINDING_EMBED_LEND_MEMORY_H

#include "binding/buffer/buffer.h"
#include "binding/embed/protect.h"

typedef struct Offer {
  const char *call; /* for errors to name */
  const luacuda_Buffer *planes;
  CUarray array; /* in place of `planes`, or NULL */
  int count;
  luacuda_Loan terms;
  const Object *producer; /* the stream that owns `terms.producer`, which a finalizer could close; or NULL */
  bool is_tensor;         /* so the default stream may mean that of the primary context */
  bool accepted;          /* set once the loan is responsible for calling `release` */
} Offer;

/* Pushes a buffer for each plane, in the context at index `context`. May raise. */
int luacuda_accept_offer(lua_State *L, int context, Offer *offer);

/* Runs an entry that makes an offer, and calls `release` if that was not accepted. */
int luacuda_protect_offer(lua_State *L, Entry entry, const Offer *offer);

/* Waits for the work on the loan of a plane, or of a view of one. Does nothing for any other buffer. */
Status luacuda_wait_for_loan(Object *object);

/* Revokes the loan of a plane, or of a view of one, and returns the same codes as luacuda_revoke. Neither raises nor
 * allocates. */
CUresult luacuda_revoke_memory(lua_State *L, Object *object);

void luacuda_register_loans(lua_State *L);

#endif
