/* Describes cuBLAS and cuFFT to the library loader. */
#include "driver/math_libraries.h"

/* clang-format off */
Cublas luacuda_cublas = LUACUDA_LIBRARY(luacuda_cublas, LUACUDA_CUBLAS_FUNCTIONS,
    .name = "cuBLAS",
    .purpose = "the fastest matmul",
    .package = "the CUDA toolkit, conda's libcublas or pip's nvidia-cublas",
    .note = "Without it, matmul uses kernels of our own.",
    .variable = "LUACUDA_CUBLAS",
    .posix.names = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"},
    .windows.names = {"cublas64_13.dll", "cublas64_12.dll", "cublas64_11.dll"},
    .is_from_nvidia = true);

/* These belong to CUDA 13, 12 and 11. */
Cufft luacuda_cufft = LUACUDA_LIBRARY(luacuda_cufft, LUACUDA_CUFFT_FUNCTIONS,
    .name = "cuFFT",
    .purpose = "the fastest fft",
    .package = "the CUDA toolkit, conda's libcufft or pip's nvidia-cufft",
    .note = "Without it, fft uses kernels of our own.",
    .variable = "LUACUDA_CUFFT",
    .posix.names = {"libcufft.so.12", "libcufft.so.11", "libcufft.so.10"},
    .windows.names = {"cufft64_12.dll", "cufft64_11.dll", "cufft64_10.dll"},
    .is_from_nvidia = true);
/* clang-format on */
