/* The table of driver results. */
#include "driver/result_info.h"

#include "driver/abi/results.h"

#include <stddef.h>
#include <string.h>

#define ENTRY(code, name, constant, fatal, advice) {code, fatal, #name, advice},
const ResultInfo luacuda_results[] = {LUACUDA_RESULTS(ENTRY){0, false, NULL, NULL}};

const ResultInfo *luacuda_result_info(CUresult result) {
  const ResultInfo *unknown = NULL;
  for (const ResultInfo *info = luacuda_results; info->name; info++) {
    if (info->code == (int)result) return info;
    if (info->code == CUDA_ERROR_UNKNOWN) unknown = info;
  }
  return unknown;
}

const ResultInfo *luacuda_result_named(const char *name) {
  for (const ResultInfo *info = luacuda_results; info->name; info++)
    if (strcmp(info->name, name) == 0) return info;
  return NULL;
}
