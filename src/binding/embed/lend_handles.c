/* Loans of kernels and events. Each push is a loan of its own. Neither needs its handle when it is collected, so a loan
 * that the host never revokes only has to outlast the script's use of it. */
#include "binding/embed/lend_handles.h"

#include "binding/embed/lend_context.h"
#include "binding/embed/protect.h"
#include "binding/launch/kernel.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"
#include "binding/stream/event.h"

/* A launch is tracked as a use of its kernel's module. This stands for the host's module, which we never see. */
static const Kind lent_module_kind = {.name = "loan", .size = sizeof(Module)};

void luacuda_register_lent_kernels(lua_State *L) { luacuda_add_methods(L, &lent_module_kind, NULL); }

typedef struct KernelLoan {
  CUcontext context;
  CUfunction function;
  const char *name, *signature;
} KernelLoan;

static int push_kernel(lua_State *L, void *data) {
  static const char call[] = "luacuda_push_kernel";
  const KernelLoan *loan = data;
  luacuda_lend_context(L, call, loan->context);
  LUACUDA_REQUIRE(L, loan->function, call, "the function is NULL");
  LUACUDA_REQUIRE(L, loan->name && loan->signature, call,
                  "a kernel needs a name, and a signature such as \"i32, f32*\", or \"\" if it takes nothing");
  Module *module = luacuda_new_object(L, &lent_module_kind, -1);
  module->has_variables = true; /* for all that we know */
  luacuda_check_open(L, module->object.parent);
  luacuda_opened(&module->object);
  luacuda_borrow_kernel(L, call, -1, loan->function, loan->name, loan->signature);
  return 1;
}

int luacuda_own_push_kernel(lua_State *L, CUcontext context, CUfunction function, const char *name,
                            const char *signature) {
  return luacuda_protect(L, (Entry){push_kernel, &(KernelLoan){context, function, name, signature}, 0});
}

typedef struct EventLoan {
  CUcontext context;
  CUevent event;
} EventLoan;

static int push_event(lua_State *L, void *data) {
  static const char call[] = "luacuda_push_event";
  const EventLoan *loan = data;
  luacuda_lend_context(L, call, loan->context);
  LUACUDA_REQUIRE(L, loan->event, call, "the event is NULL");
  Event *event = luacuda_new_object(L, &luacuda_event_kind, -1);
  luacuda_check_open(L, event->object.parent);
  event->handle = loan->event;
  event->is_lent = true;
  return luacuda_opened(&event->object);
}

int luacuda_own_push_event(lua_State *L, CUcontext context, CUevent event) {
  return luacuda_protect(L, (Entry){push_event, &(EventLoan){context, event}, 0});
}

Object *luacuda_handle_loan(Object *object) {
  if (object->kind == &luacuda_event_kind) return ((Event *)object)->is_lent ? object : NULL;
  return object->kind == &luacuda_kernel_kind && ((Kernel *)object)->is_lent ? object->parent : NULL;
}

/* The driver lets an event be destroyed while work still records it or waits for it. */
CUresult luacuda_revoke_handle(lua_State *L, Object *loan) {
  Schedule *schedule = &loan->state->schedule;
  Region region = luacuda_resource_region(loan);
  bool can_wait = loan->was_used && !loan->state->recordings;
  CUresult result = can_wait ? luacuda_uses_wait(schedule, &region, ACCESS_WRITE).result : CUDA_SUCCESS;
  if (luacuda_own_error_is_fatal((int)result)) luacuda_schedule_note_fault_reported(schedule, loan->context->handle);
  luacuda_close_object(L, loan, OBJECT_REVOKED);
  return result;
}
