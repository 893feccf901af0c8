/* Assembles the module cuda.core, and shuts it down in lua_close. */
#include "binding/core.h"

#include "binding/base/lua_modules.h"
#include "binding/base/table.h"
#include "binding/buffer/alloc.h"
#include "binding/buffer/array.h"
#include "binding/buffer/temporary.h"
#include "binding/buffer/wrap.h"
#include "binding/compile/compile.h"
#include "binding/context/device.h"
#include "binding/context/driver.h"
#include "binding/context/peer.h"
#include "binding/copy/copy.h"
#include "binding/file/files.h"
#include "binding/launch/kernel.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"
#include "binding/math/call.h"
#include "binding/module/module.h"
#include "binding/order/interrupt.h"
#include "binding/order/polling.h"
#include "binding/register.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"
#include "binding/stream/event.h"
#include "binding/stream/on_done.h"
#include "driver/log.h"
#include "luacuda.h"

/* If the wait gives up, the kernels are interrupted and get one more second. Returns whether all work has stopped. */
static bool finish_work(Schedule *schedule) {
  bool gave_up = luacuda_schedule_finish(schedule, NULL).result != CUDA_SUCCESS;
  schedule->waits = LUACUDA_NO_WAIT_LIMITS;
  if (!gave_up) return true;
  luacuda_interrupt_kernels(schedule, NULL);
  schedule->waits.deadline = luacuda_deadline_after(1);
  for (const Timeline *timeline = schedule->defaults; timeline; timeline = timeline->next_default) {
    if (!luacuda_poll_context(timeline).result) continue;
    luacuda_log(
        "queued work is still running as the Lua state closes, so what it may use is neither freed nor returned");
    return false;
  }
  schedule->waits = LUACUDA_NO_WAIT_LIMITS;
  return luacuda_schedule_finish(schedule, NULL).result == CUDA_SUCCESS;
}

/* Closes what the finalizers missed, such as objects that other finalizers made. */
static int close_state(lua_State *L) {
  State *state = lua_touserdata(L, 1);
  state->closed = true;
  luacuda_abandon_captures(state); /* os.exit can close the state from inside a capture, or a handler */
  state->in_handler = false;
  if (finish_work(&state->schedule)) {
    luacuda_release_deferred(L, state, RELEASE_REGARDLESS);
    while (state->roots) luacuda_close_object(L, state->roots, OBJECT_CLOSED);
  }
  luacuda_release_anchors(L, state);
  luacuda_finish_handlers(L, state);
  luacuda_uses_forget(&state->schedule, LUACUDA_EVERYWHERE);
  luacuda_failures_end(&state->schedule);
  return 0;
}

/* core.restricted() -> boolean */
static int is_restricted(lua_State *L) {
  lua_pushboolean(L, luacuda_state(L)->restricted);
  return 1;
}

/* core.kernels_restricted() -> boolean */
static int are_kernels_restricted(lua_State *L) {
  lua_pushboolean(L, luacuda_state(L)->kernel_rules & KERNELS_RESTRICTED);
  return 1;
}

/* core.restrict(): enters restricted mode permanently, as luacuda_restrict does, for a host that is written in Lua. */
static int restrict_state(lua_State *L) {
  luacuda_state(L)->restricted = true;
  return 0;
}

int luacuda_open_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"restricted", is_restricted},
                                       {"restrict", restrict_state},
                                       {"kernels_restricted", are_kernels_restricted},
                                       {NULL, NULL}};
  luaL_checkversion(L);
  luacuda_claim_state(L);
  luacuda_open_state(L, close_state);
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  luacuda_set_string(L, "version", LUACUDA_VERSION);
  luacuda_register_errors(L);
  luacuda_register_lua_modules(L);
  luacuda_register_metatables(L);
  luacuda_register_driver(L);
  luacuda_register_libraries(L);
  luacuda_register_devices(L);
  luacuda_register_contexts(L);
  luacuda_register_context_stack(L);
  luacuda_register_peers(L);
  luacuda_register_buffers(L);
  luacuda_register_allocation(L);
  luacuda_register_temporaries(L);
  luacuda_register_arrays(L);
  luacuda_register_wrapping(L);
  luacuda_register_views(L);
  luacuda_register_read_write(L);
  luacuda_register_upload(L);
  luacuda_register_fills(L);
  luacuda_register_copies(L);
  luacuda_register_memcpy2d(L);
  luacuda_register_streams(L);
  luacuda_register_current_streams(L);
  luacuda_register_events(L);
  luacuda_register_handlers(L);
  luacuda_register_waits(L);
  luacuda_register_graphs(L);
  luacuda_register_ipc(L);
  luacuda_register_ranges(L);
  luacuda_register_dlpack(L);
  luacuda_register_modules(L);
  luacuda_register_globals(L);
  luacuda_register_kernels(L);
  luacuda_register_sources(L);
  luacuda_register_lent_kernels(L);
  luacuda_register_compiler(L);
  luacuda_register_lua_kernels(L);
  luacuda_register_array_methods(L);
  luacuda_register_shortcuts(L);
  luacuda_register_cublas(L);
  luacuda_register_cufft(L);
  luacuda_register_textures(L);
  luacuda_register_legacy(L);
  luacuda_register_files(L);
  luacuda_spare_finalizers(L, &luacuda_buffer_kind);
  return 1;
}
