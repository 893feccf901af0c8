/* Looks up the name and advice for a result code. We use our own table because NVIDIA's stub cannot name errors. */
#ifndef LUACUDA_DRIVER_RESULT_INFO_H
#define LUACUDA_DRIVER_RESULT_INFO_H

#include "driver/abi/abi.h"

#include <stdbool.h>

typedef struct ResultInfo {
  int code;
  bool fatal;
  const char *name, *advice;
} ResultInfo;

/* Every result, then an entry whose name is NULL. */
extern const ResultInfo luacuda_results[];

/* A code that is not in the table gives the entry of "unknown". */
const ResultInfo *luacuda_result_info(CUresult result);

/* NULL if no result has that name. */
const ResultInfo *luacuda_result_named(const char *name);

#endif
