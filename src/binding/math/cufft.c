/* Hands Fourier transforms of complex numbers to cuFFT. */
#include "binding/base/table.h"
#include "binding/lifetime/metatable.h"
#include "binding/math/call.h"

typedef struct FftPlan {
  Object object;
  cufftHandle handle;
  cufftType type;
} FftPlan;

static void release(lua_State *L, Object *object) {
  (void)L;
  if (!luacuda_enter(object->context->handle, true)) return;
  luacuda_cufft.cufftDestroy(((FftPlan *)object)->handle);
  luacuda_leave(CUDA_SUCCESS);
}

static const Kind plan_kind = {.name = "cufft",
                               .size = sizeof(FftPlan),
                               .release = release,
                               .release_may_block = true,
                               .overhead = LUACUDA_MATH_OVERHEAD};

/* core.plan_cufft(ctx, is_double, batch, stride, distance, lengths...) -> plan, bytes of workspace; or nil and the
 * reason
 *
 * The lengths start with the outermost. The stride lies between the elements of a transform, and the distance between
 * the first elements of two. */
static int plan_cufft(lua_State *L) {
  enum { IS_DOUBLE = 2, BATCH, STRIDE, DISTANCE, LENGTHS, MAX_RANK = 3 };
  const Context *ctx = luacuda_arg_context(L, 1);
  long long batch = luaL_checkinteger(L, BATCH), stride = luaL_checkinteger(L, STRIDE);
  long long distance = luaL_checkinteger(L, DISTANCE), lengths[MAX_RANK] = {0};
  int rank = 0;
  for (; rank < MAX_RANK && !lua_isnone(L, LENGTHS + rank); rank++)
    lengths[rank] = luaL_checkinteger(L, LENGTHS + rank);
  if (!luacuda_math_load(L, &luacuda_cufft.library)) return 2;
  luacuda_add_methods(L, &plan_kind, NULL);
  FftPlan *plan = luacuda_new_object(L, &plan_kind, 1);
  luacuda_check_open(L, &ctx->object);
  plan->type = lua_toboolean(L, IS_DOUBLE) ? CUFFT_Z2Z : CUFFT_C2C;
  size_t work_size = 0;

  luacuda_math_enter(L, &plan->object);
  cufftResult created = luacuda_cufft.cufftCreate(&plan->handle), result = created;
  if (!result) result = luacuda_cufft.cufftSetAutoAllocation(plan->handle, 0);
  if (!result)
    result = luacuda_cufft.cufftMakePlanMany64(plan->handle, rank, lengths, lengths, stride, distance, lengths, stride,
                                               distance, plan->type, batch, &work_size);
  if (result && !created) luacuda_cufft.cufftDestroy(plan->handle);
  luacuda_leave(CUDA_SUCCESS);

  if (result) return luacuda_math_not_started(L, created ? "cufftCreate" : "cufftMakePlanMany64", (int)result);
  luacuda_opened(&plan->object);
  lua_pushinteger(L, (lua_Integer)work_size);
  return 2;
}

/* core.transform(plan, stream, workspace, out, source, inverse) -> whether cuFFT took the work. Nothing is scaled. */
static int transform(lua_State *L) {
  FftPlan *plan = luacuda_check_object(L, MATH_OBJECT, &plan_kind);
  const Timeline *timeline = luacuda_math_begin(L, &plan->object, MATH_SOURCE);
  if (!timeline) return 0;
  void *workspace = luacuda_math_pointer(luacuda_arg_buffer(L, MATH_WORKSPACE));
  void *out = luacuda_math_pointer(luacuda_arg_buffer(L, MATH_OUT));
  void *source = luacuda_math_pointer(luacuda_arg_buffer(L, MATH_SOURCE));
  int direction = lua_toboolean(L, MATH_SOURCE + 1) ? CUFFT_INVERSE : CUFFT_FORWARD;

  luacuda_math_enter(L, &plan->object);
  cufftResult result = luacuda_cufft.cufftSetStream(plan->handle, timeline->stream);
  if (!result) result = luacuda_cufft.cufftSetWorkArea(plan->handle, workspace);
  if (!result)
    result = plan->type == CUFFT_Z2Z ? luacuda_cufft.cufftExecZ2Z(plan->handle, source, out, direction)
                                     : luacuda_cufft.cufftExecC2C(plan->handle, source, out, direction);
  luacuda_leave(CUDA_SUCCESS);

  if (result) luacuda_math_raise(L, "cufftExec", (int)result, result == CUFFT_ALLOC_FAILED);
  lua_pushboolean(L, true);
  return 1;
}

void luacuda_register_cufft(lua_State *L) {
  luacuda_set_function(L, "plan_cufft", plan_cufft);
  luacuda_set_function(L, "transform", transform);
}
