/* Kernel launches, as work in a stream. */
#ifndef LUACUDA_CPU_MODULE_LAUNCH_H
#define LUACUDA_CPU_MODULE_LAUNCH_H

#include "cpu/module/module.h"

typedef struct {
  unsigned grid[3], block[3], shared_size;
  CUstream stream;
  void **pointers;    /* to each argument; or else, */
  const void *buffer; /* all of them, laid out as the kernel has them */
  size_t buffer_size;
  bool cooperative;
} LaunchRequest;

/* Checks the request as a GPU does, copies its arguments and queues it. May block. While the kernel runs, the `owner`
 * of its PtxLaunch is the Context. */
CUresult luacuda_launch(Context *context, const Function *function, const LaunchRequest *request);

/* All of cuLaunchKernel and its relatives, from ENTER on. `extra` may be NULL. */
CUresult luacuda_launch_kernel(CUfunction function, LaunchRequest request, void **extra);

#endif
