/* ctx:enable_peer_access and ctx:disable_peer_access. */
#include "binding/context/peer.h"

#include "binding/lifetime/metatable.h"

static int peer_slot(const Context *ctx, uint64_t id) {
  for (int slot = 0; slot < LUACUDA_MAX_PEERS; slot++)
    if (ctx->peers[slot] == id) return slot;
  return -1;
}

bool luacuda_context_reaches(const Context *ctx, const Context *peer) {
  return ctx->handle == peer->handle || peer_slot(ctx, peer->id) >= 0;
}

/* Frees the slots of peers that have been closed since. */
static void forget_closed_peers(Context *ctx) {
  bool alive[LUACUDA_MAX_PEERS] = {false};
  for (const Object *root = ctx->object.state->roots; root; root = root->next_sibling) {
    int slot = root->kind == &luacuda_context_kind ? peer_slot(ctx, ((const Context *)root)->id) : -1;
    if (slot >= 0) alive[slot] = true;
  }
  for (int slot = 0; slot < LUACUDA_MAX_PEERS; slot++)
    if (!alive[slot]) ctx->peers[slot] = 0;
}

/* ctx:enable_peer_access(peer): lets this context's kernels use the peer's memory. */
static int context_enable_peer_access(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1), *peer = luacuda_arg_context(L, 2);
  if (luacuda_context_reaches(ctx, peer)) return 0;
  if (peer_slot(ctx, 0) < 0) forget_closed_peers(ctx);
  int slot = peer_slot(ctx, 0);
  if (slot < 0) luacuda_raise(L, CUDA_ERROR_TOO_MANY_PEERS, NULL, "a context has at most %d peers", LUACUDA_MAX_PEERS);
  Status status = LUACUDA_TRY(ctx->handle, cuCtxEnablePeerAccess, peer->handle, 0);
  if (status.result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) luacuda_check(L, status);
  ctx->peers[slot] = peer->id;
  return 0;
}

/* ctx:disable_peer_access(peer) */
static int context_disable_peer_access(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1), *peer = luacuda_arg_context(L, 2);
  luacuda_forbid_if_restricted(L, "taking peer access away");
  luacuda_check(L, luacuda_wait_for_context(ctx)); /* queued kernels may still need it */
  LUACUDA_CALL(L, ctx->handle, cuCtxDisablePeerAccess, peer->handle);
  int slot = peer_slot(ctx, peer->id);
  if (slot >= 0) ctx->peers[slot] = 0;
  return 0;
}

void luacuda_register_peers(lua_State *L) {
  static const luaL_Reg methods[] = {{"enable_peer_access", context_enable_peer_access},
                                     {"disable_peer_access", context_disable_peer_access},
                                     {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, methods);
}
