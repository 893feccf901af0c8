/* cuda.range. */
#include "binding/base/options.h"
#include "binding/base/table.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"
#include "driver/nvtx.h"

typedef struct Range {
  Object object;
  uint64_t id;
  bool recorded;
} Range;

static void release(lua_State *L, Object *object) {
  (void)L;
  const Range *range = (Range *)object;
  if (range->recorded && !luacuda_forked) luacuda_nvtx_end(range->id);
}

static void push_recorded(lua_State *L, Object *object) { lua_pushboolean(L, ((Range *)object)->recorded); }

static const Field fields[] = {{"recorded", push_recorded}, {NULL, NULL}};
static const Kind range_kind = {.name = "range",
                                .size = sizeof(Range),
                                .fields = fields,
                                .release = release,
                                .frees_nothing = true,
                                .is_cheap = true};

/* cuda.range(name) -> range, which lasts until it is closed */
static int start_range(lua_State *L) {
  const char *name = luacuda_text(L, luacuda_argument(1, "the name"));
  Range *range = luacuda_new_object(L, &range_kind, 0);
  range->recorded = !luacuda_forked && luacuda_nvtx_start(name, &range->id);
  return luacuda_opened(&range->object);
}

void luacuda_register_ranges(lua_State *L) {
  luacuda_add_methods(L, &range_kind, NULL);
  luacuda_set_function(L, "range", start_range);
}
