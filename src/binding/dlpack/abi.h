/* DLPack's ABI, as of its version 1.0, in our own declarations. */
#ifndef LUACUDA_BINDING_DLPACK_ABI_H
#define LUACUDA_BINDING_DLPACK_ABI_H

#include "binding/buffer/element.h"

enum { DLPACK_MAJOR = 1, DLPACK_MINOR = 0 };
enum { DLPACK_CUDA = 2, DLPACK_CUDA_HOST = 3, DLPACK_CUDA_MANAGED = 13 };
enum { DLPACK_INT = 0, DLPACK_UINT = 1, DLPACK_FLOAT = 2, DLPACK_BFLOAT = 4, DLPACK_COMPLEX = 5, DLPACK_BOOL = 6 };
enum { DLPACK_READ_ONLY = 1 };

/* Depth, height, width and channels. */
enum { LUACUDA_MAX_AXES = 4 };

typedef struct Tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape;
  int64_t *strides; /* in elements; NULL for a packed tensor */
  uint64_t byte_offset;
} Tensor;

typedef struct DLManagedTensor {
  Tensor tensor;
  void *manager;
  void (*deleter)(struct DLManagedTensor *self);
} UnversionedTensor;

/* Every version keeps the fields up to the deleter. */
typedef struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  Tensor tensor;
} VersionedTensor;

static inline uint8_t luacuda_tensor_code(Scalar scalar) {
  if (luacuda_is_float(scalar)) return scalar == SCALAR_BF16 ? DLPACK_BFLOAT : DLPACK_FLOAT;
  bool is_signed = scalar == SCALAR_I8 || scalar == SCALAR_I16 || scalar == SCALAR_I32 || scalar == SCALAR_I64;
  return is_signed ? DLPACK_INT : DLPACK_UINT;
}

#endif
