/* Hands matrix products to cuBLAS. */
#include "binding/base/table.h"
#include "binding/lifetime/metatable.h"
#include "binding/math/call.h"

#include <limits.h>

typedef struct Blas {
  Object object;
  cublasHandle_t handle;
} Blas;

static void release(lua_State *L, Object *object) {
  (void)L;
  if (!luacuda_enter(object->context->handle, true)) return;
  luacuda_cublas.cublasDestroy_v2(((Blas *)object)->handle);
  luacuda_leave(CUDA_SUCCESS);
}

static const Kind blas_kind = {.name = "cublas",
                               .size = sizeof(Blas),
                               .release = release,
                               .release_may_block = true,
                               .overhead = LUACUDA_MATH_OVERHEAD};

/* core.start_cublas(ctx) -> handle; or nil and the reason */
static int start_cublas(lua_State *L) {
  const Context *ctx = luacuda_arg_context(L, 1);
  if (!luacuda_math_load(L, &luacuda_cublas.library)) return 2;
  luacuda_add_methods(L, &blas_kind, NULL);
  Blas *blas = luacuda_new_object(L, &blas_kind, 1);
  luacuda_check_open(L, &ctx->object);
  luacuda_math_enter(L, &blas->object);
  cublasStatus_t status = luacuda_cublas.cublasCreate_v2(&blas->handle);
  /* Partial sums of 16-bit floats then stay f32. */
  if (!status) luacuda_cublas.cublasSetMathMode(blas->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  luacuda_leave(CUDA_SUCCESS);
  return status ? luacuda_math_not_started(L, "cublasCreate", (int)status) : luacuda_opened(&blas->object);
}

static cudaDataType data_type(const Buffer *buffer) {
  switch (buffer->shape.element->scalar) {
  case SCALAR_F16: return CUDA_R_16F;
  case SCALAR_BF16: return CUDA_R_16BF;
  case SCALAR_F32: return CUDA_R_32F;
  default: return CUDA_R_64F;
  }
}

static size_t leading(const Buffer *buffer) { return buffer->location.pitch / buffer->shape.element->size; }

static bool fits_int(const Buffer *buffer) {
  return leading(buffer) <= INT_MAX && buffer->shape.height <= INT_MAX && buffer->shape.depth <= INT_MAX;
}

/* The four arguments that describe a matrix. A stride of 0 uses one plane for the whole batch. */
#define MATRIX(buffer)                                                                                                 \
  luacuda_math_pointer(buffer), data_type(buffer), (int)leading(buffer),                                               \
      (long long)((buffer)->shape.depth > 1 ? leading(buffer) * (buffer)->location.slice_rows : 0)

/* core.multiply(handle, stream, workspace, out, a, b, transpose_a, transpose_b) -> whether cuBLAS took the work
 *
 * The buffers have one float type, and shapes that agree. cuBLAS stores matrices by columns, so it sees each of ours
 * transposed, and is asked for b times a. */
static int multiply(lua_State *L) {
  enum { A = MATH_SOURCE, B, TRANSPOSE_A, TRANSPOSE_B };
  static const float SINGLES[] = {0, 1};
  static const double DOUBLES[] = {0, 1};
  Blas *blas = luacuda_check_object(L, MATH_OBJECT, &blas_kind);
  const Buffer *workspace = luacuda_arg_buffer(L, MATH_WORKSPACE), *out = luacuda_arg_buffer(L, MATH_OUT);
  const Buffer *a = luacuda_arg_buffer(L, A), *b = luacuda_arg_buffer(L, B);
  cublasOperation_t of_a = lua_toboolean(L, TRANSPOSE_A) ? CUBLAS_OP_T : CUBLAS_OP_N;
  cublasOperation_t of_b = lua_toboolean(L, TRANSPOSE_B) ? CUBLAS_OP_T : CUBLAS_OP_N;
  const Timeline *timeline =
      fits_int(out) && fits_int(a) && fits_int(b) ? luacuda_math_begin(L, &blas->object, B) : NULL;
  if (!timeline) return 0;
  bool is_double = data_type(out) == CUDA_R_64F;
  const void *zero = is_double ? (const void *)&DOUBLES[0] : &SINGLES[0];
  const void *one = is_double ? (const void *)&DOUBLES[1] : &SINGLES[1];
  int terms = (int)(of_a == CUBLAS_OP_T ? a->shape.height : a->shape.width);

  luacuda_math_enter(L, &blas->object);
  cublasStatus_t status = luacuda_cublas.cublasSetStream_v2(blas->handle, timeline->stream); /* resets the workspace */
  if (!status)
    status =
        luacuda_cublas.cublasSetWorkspace_v2(blas->handle, luacuda_math_pointer(workspace), workspace->shape.width);
  if (!status)
    status = luacuda_cublas.cublasGemmStridedBatchedEx(
        blas->handle, of_b, of_a, (int)out->shape.width, (int)out->shape.height, terms, one, MATRIX(b), MATRIX(a), zero,
        MATRIX(out), (int)out->shape.depth, is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  luacuda_leave(CUDA_SUCCESS);

  if (status && status != CUBLAS_STATUS_NOT_SUPPORTED && status != CUBLAS_STATUS_ARCH_MISMATCH)
    luacuda_math_raise(L, "cublasGemmStridedBatchedEx", (int)status, status == CUBLAS_STATUS_ALLOC_FAILED);
  lua_pushboolean(L, !status);
  return 1;
}

void luacuda_register_cublas(lua_State *L) {
  luacuda_set_function(L, "start_cublas", start_cublas);
  luacuda_set_function(L, "multiply", multiply);
}
