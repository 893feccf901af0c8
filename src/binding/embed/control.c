/* The calls by which a host stays in charge of its scripts' work: limits on kernels and waits, interrupts, its event
 * loop and the log. */
#include "binding/embed/setup.h"
#include "binding/order/interrupt.h"
#include "binding/stream/on_done.h"
#include "driver/log.h"

static int restrict_kernels(lua_State *L, void *unused) {
  (void)unused;
  State *state = luacuda_need_state(L);
  if (!(state->kernel_rules & KERNELS_RESTRICTED)) state->last_unruled_graph = state->schedule.ids_given;
  state->kernel_rules = KERNELS_INTERRUPTIBLE | KERNELS_RESTRICTED;
  return 0;
}

int luacuda_own_restrict_kernels(lua_State *L) { return luacuda_protect(L, (Entry){restrict_kernels, NULL, 0}); }

static int set_wait_limit(lua_State *L, void *data) {
  int milliseconds = *(int *)data;
  luacuda_need_state(L)->schedule.waits.limit = milliseconds > 0 ? (uint64_t)milliseconds * 1000000 : LUACUDA_FOREVER;
  return 0;
}

int luacuda_own_set_wait_limit(lua_State *L, int milliseconds) {
  return luacuda_protect(L, (Entry){set_wait_limit, &milliseconds, 0});
}

static void interrupt(void *schedule) { luacuda_interrupt_kernels(schedule, NULL); }

static int make_interrupter(lua_State *L, void *result) {
  State *state = luacuda_need_state(L);
  state->kernel_rules |= KERNELS_INTERRUPTIBLE;
  if (!state->interrupter.call) state->interrupter = (luacuda_Interrupter){interrupt, &state->schedule};
  *(luacuda_Interrupter **)result = &state->interrupter;
  return 0;
}

luacuda_Interrupter *luacuda_own_interrupter(lua_State *L) {
  luacuda_Interrupter *interrupter = NULL;
  return luacuda_protect(L, (Entry){make_interrupter, &interrupter, 0}) ? NULL : interrupter;
}

static int poll_handlers(lua_State *L, void *count) {
  *(int *)count = luacuda_poll_handlers(L, luacuda_need_state(L));
  return 0;
}

int luacuda_own_poll(lua_State *L) {
  int count = 0;
  return luacuda_protect(L, (Entry){poll_handlers, &count, 0}) ? -1 : count;
}

static int find_descriptor(lua_State *L, void *descriptor) {
  *(int *)descriptor = luacuda_poll_descriptor(L, luacuda_need_state(L));
  return 0;
}

int luacuda_own_pollfd(lua_State *L) {
  int descriptor = -1;
  return luacuda_protect(L, (Entry){find_descriptor, &descriptor, 0}) ? -1 : descriptor;
}

int luacuda_own_set_log(luacuda_Log function, void *data) { return luacuda_log_to(function, data); }
