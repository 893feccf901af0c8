/* Keeps one reporter for each context, and gives it fault records when a checked kernel first needs them. */
#include "binding/context/kernel_fault.h"

#include "binding/lifetime/metatable.h"

typedef struct Reporter {
  Object object;
  FaultTable table;
} Reporter;

/* All kernels have run by now, so their records are read one last time. */
static void release_reporter(lua_State *L, Object *object) {
  (void)L;
  luacuda_note_advance(object->context->timeline);
  luacuda_failures_review(&object->state->schedule);
  luacuda_fault_table_close(&((Reporter *)object)->table);
}

static const Kind reporter_kind = {
    .name = "fault reporter", .size = sizeof(Reporter), .release = release_reporter, .release_may_block = true};

void luacuda_push_fault_reporter(lua_State *L, int context) {
  static const char by_context;
  luacuda_push_registry_table(L, &by_context, "k");
  lua_pushvalue(L, context);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    Reporter *reporter = luacuda_new_object(L, &reporter_kind, context);
    luacuda_check_open(L, reporter->object.parent);
    lua_pushvalue(L, context);
    /* A finalizer may have launched a kernel meanwhile, and so made a reporter. Look again, and use that one if so.
     * Stack after the look-up: table, nil, new reporter, existing reporter or nil. */
    if (lua_rawget(L, -4) == LUA_TNIL) {
      lua_pushvalue(L, context);
      lua_pushvalue(L, -3);
      lua_rawset(L, -6);
      luacuda_opened(&reporter->object);
      lua_pop(L, 1);
      lua_pushvalue(L, -1);
    }
    lua_replace(L, -3);
    lua_pop(L, 1);
  }
  lua_remove(L, -2);
}

FaultTable *luacuda_fault_table(lua_State *L, int index) {
  Reporter *reporter = luacuda_check_object(L, index, &reporter_kind);
  if (!luacuda_failures_prepare(&reporter->object.state->schedule))
    luacuda_raise_status(L, (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL});
  if (!reporter->table.memory)
    luacuda_check(L, luacuda_fault_table_open(&reporter->table, reporter->object.context->timeline));
  return &reporter->table;
}

void luacuda_register_fault_reporters(lua_State *L) { luacuda_add_methods(L, &reporter_kind, NULL); }
