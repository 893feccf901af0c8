/* The functions that we use of cuBLAS and cuFFT. */
#ifndef LUACUDA_DRIVER_MATH_LIBRARIES_H
#define LUACUDA_DRIVER_MATH_LIBRARIES_H

#include "driver/abi/abi.h"
#include "driver/library.h"

typedef CUstream cudaStream_t;

typedef enum { CUDA_R_32F = 0, CUDA_R_64F = 1, CUDA_R_16F = 2, CUDA_R_16BF = 14 } cudaDataType;

typedef struct CublasContext *cublasHandle_t;
typedef enum { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1 } cublasOperation_t;
typedef enum { CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_64F = 70 } cublasComputeType_t;
typedef enum { CUBLAS_GEMM_DEFAULT = -1 } cublasGemmAlgo_t;
typedef enum { CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16 } cublasMath_t;
typedef enum {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_NOT_SUPPORTED = 15
} cublasStatus_t;

/* clang-format off */
#define LUACUDA_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate_v2, true, cublasStatus_t, (cublasHandle_t *handle)) \
  X(cublasDestroy_v2, true, cublasStatus_t, (cublasHandle_t handle)) \
  X(cublasSetMathMode, true, cublasStatus_t, (cublasHandle_t handle, cublasMath_t mode)) \
  X(cublasSetStream_v2, true, cublasStatus_t, (cublasHandle_t handle, cudaStream_t stream)) \
  X(cublasSetWorkspace_v2, true, cublasStatus_t, (cublasHandle_t handle, void *workspace, size_t size)) \
  X(cublasGemmStridedBatchedEx, true, cublasStatus_t, \
    (cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, int n, int k, \
     const void *alpha, const void *a, cudaDataType a_type, int a_leading, long long a_stride, \
     const void *b, cudaDataType b_type, int b_leading, long long b_stride, \
     const void *beta, void *c, cudaDataType c_type, int c_leading, long long c_stride, \
     int batch, cublasComputeType_t compute_type, cublasGemmAlgo_t algorithm))
/* clang-format on */

typedef struct Cublas {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_CUBLAS_FUNCTIONS);
} Cublas;

extern Cublas luacuda_cublas;

#define CUFFT_FORWARD (-1)
#define CUFFT_INVERSE 1

typedef int cufftHandle;
typedef struct CufftComplex cufftComplex;
typedef struct CufftDoubleComplex cufftDoubleComplex;
typedef enum { CUFFT_C2C = 0x29, CUFFT_Z2Z = 0x69 } cufftType;
typedef enum { CUFFT_SUCCESS = 0, CUFFT_ALLOC_FAILED = 2 } cufftResult;

/* clang-format off */
#define LUACUDA_CUFFT_FUNCTIONS(X) \
  X(cufftCreate, true, cufftResult, (cufftHandle *plan)) \
  X(cufftDestroy, true, cufftResult, (cufftHandle plan)) \
  X(cufftSetAutoAllocation, true, cufftResult, (cufftHandle plan, int allocates)) \
  X(cufftMakePlanMany64, true, cufftResult, \
    (cufftHandle plan, int rank, long long *lengths, long long *in_embed, long long in_stride, long long in_distance, \
     long long *out_embed, long long out_stride, long long out_distance, cufftType type, long long batch, \
     size_t *work_size)) \
  X(cufftSetStream, true, cufftResult, (cufftHandle plan, cudaStream_t stream)) \
  X(cufftSetWorkArea, true, cufftResult, (cufftHandle plan, void *work_area)) \
  X(cufftExecC2C, true, cufftResult, (cufftHandle plan, cufftComplex *in, cufftComplex *out, int direction)) \
  X(cufftExecZ2Z, true, cufftResult, (cufftHandle plan, cufftDoubleComplex *in, cufftDoubleComplex *out, int direction))
/* clang-format on */

typedef struct Cufft {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_CUFFT_FUNCTIONS);
} Cufft;

extern Cufft luacuda_cufft;

#endif
