/* luacuda_revoke and luacuda_try_revoke. They need no lua_pcall and allocate nothing, so a host can take its loan back
 * even when Lua is out of memory.
 *
 * A revoke first waits for the script's work on the loan. Only that wait can give up, and then nothing has changed. */
#include "binding/embed/lend_context.h"
#include "binding/embed/lend_handles.h"
#include "binding/embed/lend_memory.h"
#include "binding/lifetime/in_flight.h"
#include "binding/order/polling.h"

static Status wait_for_work(lua_State *L, int index, Object *object) {
  if (object->kind == &luacuda_context_kind) return luacuda_wait_for_borrowers((Context *)object);
  if (object->kind == &luacuda_stream_kind) return luacuda_wait_for_lent_stream(L, index, (Stream *)object);
  if (object->kind == &luacuda_buffer_kind) return luacuda_wait_for_loan(object);
  const Object *loan = luacuda_handle_loan(object);
  if (!loan || !loan->was_used) return LUACUDA_OK;
  Region region = luacuda_resource_region(loan);
  return luacuda_uses_wait(&loan->state->schedule, &region, ACCESS_WRITE);
}

static CUresult take_back(lua_State *L, int index, Object *object) {
  if (object->kind == &luacuda_context_kind) return luacuda_revoke_context(L, (Context *)object);
  if (object->kind == &luacuda_stream_kind) return luacuda_revoke_stream(L, index, (Stream *)object);
  if (object->kind == &luacuda_buffer_kind) return luacuda_revoke_memory(L, object);
  Object *loan = luacuda_handle_loan(object);
  return loan ? luacuda_revoke_handle(L, loan) : CUDA_ERROR_INVALID_VALUE;
}

/* `deadline` takes the place of the host's limit, unless it is NULL. Ctrl-C never ends a revoke, since a caller that
 * set no limit counts on having its loan back. */
static int end_loan(lua_State *L, int index, const uint64_t *deadline) {
  index = lua_absindex(L, index);
  Object *object = luacuda_to_object(L, index);
  if (!object) return CUDA_ERROR_INVALID_VALUE;
  State *state = object->state;
  Schedule *schedule = &state->schedule;
  WaitLimits limits = luacuda_suspend_limits(schedule);
  if (deadline)
    schedule->waits.deadline = *deadline;
  else
    schedule->waits.limit = limits.limit;
  bool gave_up =
      luacuda_waits_are_timed(schedule) && !state->recordings && luacuda_gave_up(wait_for_work(L, index, object));
  schedule->waits = LUACUDA_NO_WAIT_LIMITS;
  CUresult result = gave_up ? CUDA_ERROR_TIMEOUT : take_back(L, index, object);
  schedule->waits = limits;
  if (state->recordings) return result ? (int)result : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  luacuda_release_anchors(L, state);
  return result == LUACUDA_AFTER_FORK ? CUDA_ERROR_NOT_INITIALIZED : (int)result;
}

int luacuda_own_revoke(lua_State *L, int index) { return end_loan(L, index, NULL); }

int luacuda_own_try_revoke(lua_State *L, int index, int milliseconds) {
  uint64_t deadline = milliseconds < 0 ? LUACUDA_FOREVER : luacuda_deadline_after(milliseconds / 1e3);
  return end_loan(L, index, &deadline);
}
