/* Stands in for cuBLAS and cuFFT, with NVIDIA's own declarations. Each call copies its operands to the host in its
 * stream, hands its arguments to a real BLAS or to FFTW there, and copies the result back. It prints a line for each
 * call. DOUBLE_CREATE and DOUBLE_RUN name a status for creating and for running to fail with. */
#include <cblas.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <fftw3.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the parameters have names of our own */

#define MUST(condition) ((condition) ? (void)0 : (fprintf(stderr, "the double needs %s\n", #condition), abort()))

static int status_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? (int)strtol(text, NULL, 10) : 0;
}

static CUcontext current(void) {
  CUcontext context = NULL;
  MUST(!cuCtxGetCurrent(&context) && context);
  return context;
}

/* Pinned memory lasts as long as the context, so a graph may run the call again. */
static void *pinned(size_t size) {
  void *memory = NULL;
  MUST(!cuMemHostAlloc(&memory, size, 0));
  return memory;
}

static void *fetch(const void *address, size_t size, CUstream stream) {
  void *copy = pinned(size);
  MUST(!cuMemcpyDtoHAsync(copy, (uintptr_t)address, size, stream));
  return copy;
}

static void use_workspace(void *workspace, size_t size, CUstream stream) {
  MUST(workspace && (uintptr_t)workspace % 256 == 0);
  MUST(!cuMemsetD8Async((uintptr_t)workspace + size - 1, 0, 1, stream));
}

struct cublasContext {
  CUcontext context;
  CUstream stream;
  void *workspace;
  size_t workspace_size;
};

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
  if (status_in("DOUBLE_CREATE")) return status_in("DOUBLE_CREATE");
  *handle = calloc(1, sizeof **handle);
  (*handle)->context = current();
  puts("create");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  MUST(handle->context == current());
  free(handle);
  puts("destroy");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  MUST(handle && mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  handle->workspace = NULL;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size) {
  handle->workspace = workspace;
  handle->workspace_size = size;
  return CUBLAS_STATUS_SUCCESS;
}

typedef struct Product {
  int is_double, a_operation, b_operation, m, n, k, lda, ldb, ldc;
  double alpha, beta;
  void *a, *b, *c;
} Product;

static void run_product(void *data) {
  const Product *p = data;
  if (p->is_double)
    cblas_dgemm(CblasColMajor, p->a_operation, p->b_operation, p->m, p->n, p->k, p->alpha, p->a, p->lda, p->b, p->ldb,
                p->beta, p->c, p->ldc);
  else
    cblas_sgemm(CblasColMajor, p->a_operation, p->b_operation, p->m, p->n, p->k, (float)p->alpha, p->a, p->lda, p->b,
                p->ldb, (float)p->beta, p->c, p->ldc);
}

static size_t span(int rows, int columns, int leading) { return (size_t)(columns - 1) * leading + rows; }

/* A BLAS has no 16-bit floats, so those are declined, as an old card declines bf16. */
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, int m,
                                          int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda,
                                          long long a_stride, const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t algorithm) {
  int is_double = c_type == CUDA_R_64F;
  MUST(handle->context == current() && a_type == c_type && b_type == c_type && algorithm == CUBLAS_GEMM_DEFAULT);
  MUST(compute_type == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F));
  printf("gemm %s\n", c_type == CUDA_R_16F ? "f16" : c_type == CUDA_R_16BF ? "bf16" : is_double ? "f64" : "f32");
  if (status_in("DOUBLE_RUN")) return status_in("DOUBLE_RUN");
  if (!is_double && c_type != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
  CUstream stream = handle->stream;
  use_workspace(handle->workspace, handle->workspace_size, stream);
  size_t size = is_double ? 8 : 4;
  for (int i = 0; i < batch; i++) {
    Product *p = pinned(sizeof *p);
    *p = (Product){is_double,
                   of_a ? CblasTrans : CblasNoTrans,
                   of_b ? CblasTrans : CblasNoTrans,
                   m,
                   n,
                   k,
                   lda,
                   ldb,
                   ldc,
                   is_double ? *(const double *)alpha : *(const float *)alpha,
                   is_double ? *(const double *)beta : *(const float *)beta,
                   fetch((const char *)a + i * a_stride * size, span(of_a ? k : m, of_a ? m : k, lda) * size, stream),
                   fetch((const char *)b + i * b_stride * size, span(of_b ? n : k, of_b ? k : n, ldb) * size, stream),
                   pinned(span(m, n, ldc) * size)};
    memset(p->c, 0xff, span(m, n, ldc) * size); /* NaN, which shows unless beta is 0 */
    MUST(!cuLaunchHostFunc(stream, run_product, p));
    for (size_t column = 0; column < (size_t)n; column++)
      MUST(!cuMemcpyHtoDAsync((uintptr_t)c + (i * c_stride + column * ldc) * size, (char *)p->c + column * ldc * size,
                              m * size, stream));
  }
  return CUBLAS_STATUS_SUCCESS;
}

enum { MAX_PLANS = 256, WORK_SIZE = 1000 };

typedef struct Plan {
  CUcontext context;
  CUstream stream;
  cufftType type;
  int allocates, rank, batch, stride, distance, direction, lengths[3], embed[3];
  void *workspace, *values;
} Plan;

static Plan plans[MAX_PLANS];
static int plan_count;

cufftResult cufftCreate(cufftHandle *plan) {
  if (status_in("DOUBLE_CREATE")) return status_in("DOUBLE_CREATE");
  MUST(plan_count < MAX_PLANS);
  *plan = plan_count++;
  plans[*plan] = (Plan){.context = current(), .allocates = 1};
  puts("create");
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan) {
  MUST(plans[plan].context == current());
  plans[plan].context = NULL;
  puts("destroy");
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int allocates) {
  plans[plan].allocates = allocates;
  return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long *lengths, long long *in_embed,
                                long long in_stride, long long in_distance, long long *out_embed, long long out_stride,
                                long long out_distance, cufftType type, long long batch, size_t *work_size) {
  Plan *plan = &plans[handle];
  MUST(!plan->allocates && in_embed && out_embed && in_stride == out_stride && in_distance == out_distance);
  for (int i = 0; i < rank; i++) {
    MUST(in_embed[i] == out_embed[i]);
    plan->lengths[i] = (int)lengths[i];
    plan->embed[i] = (int)in_embed[i];
  }
  plan->type = type;
  plan->rank = rank;
  plan->batch = (int)batch;
  plan->stride = (int)in_stride;
  plan->distance = (int)in_distance;
  *work_size = WORK_SIZE;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  plans[plan].stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *workspace) {
  plans[plan].workspace = workspace;
  return CUFFT_SUCCESS;
}

#define TRANSFORM(fftw, p)                                                                                             \
  fftw##_plan plan = fftw##_plan_many_dft(p->rank, p->lengths, p->batch, p->values, p->embed, p->stride, p->distance,  \
                                          p->values, p->embed, p->stride, p->distance, p->direction, FFTW_ESTIMATE);   \
  fftw##_execute(plan);                                                                                                \
  fftw##_destroy_plan(plan)

static void run_transform(void *data) {
  const Plan *p = data;
  if (p->type == CUFFT_Z2Z) {
    TRANSFORM(fftw, p);
  } else {
    TRANSFORM(fftwf, p);
  }
}

static cufftResult execute(const Plan *plan, cufftType type, size_t size, void *in, void *out, int direction) {
  MUST(plan->context == current() && plan->type == type && ((uintptr_t)in | (uintptr_t)out) % size == 0);
  puts("fft");
  if (status_in("DOUBLE_RUN")) return status_in("DOUBLE_RUN");
  use_workspace(plan->workspace, WORK_SIZE, plan->stream);
  size_t count = 1;
  for (int i = 0; i < plan->rank; i++) count *= plan->embed[i];
  size *= (size_t)(plan->batch - 1) * plan->distance + (count - 1) * plan->stride + 1;
  Plan *call = pinned(sizeof *call);
  *call = *plan;
  call->direction = direction == CUFFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
  call->values = fetch(in, size, plan->stream);
  MUST(!cuLaunchHostFunc(plan->stream, run_transform, call));
  MUST(!cuMemcpyHtoDAsync((uintptr_t)out, call->values, size, plan->stream));
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *in, cufftComplex *out, int direction) {
  return execute(&plans[plan], CUFFT_C2C, sizeof *in, in, out, direction);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *in, cufftDoubleComplex *out, int direction) {
  return execute(&plans[plan], CUFFT_Z2Z, sizeof *in, in, out, direction);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
