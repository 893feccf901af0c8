/* Fuzzes the cleaning of PTX and the scan for its kernels. */
#include "binding/image/ptx_scan.h"

#include <assert.h>
#include <stdlib.h>

static bool is_empty(Span name) { return name.length == 0; }

static void scan(Span ptx) {
  (void)luacuda_ptx_any_variable(ptx, is_empty);
  static Signature signature;
  Problem problem;
  for (Span name, parameters; luacuda_ptx_next_entry(&ptx, &name, &parameters);)
    if (luacuda_ptx_signature(parameters, &signature, &problem) && luacuda_signature_lay_out(&signature, &problem))
      assert(signature.size <= MAX_PARAMETER_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Span text = {(const char *)data, size};
  char *clean = malloc(size);
  size_t length = 0;
  Problem problem;
  if (clean && luacuda_ptx_clean(text, clean, &length, &problem))
    for (size_t i = 0; i < length; i++) assert(clean[i] > 0 && clean[i] < 127 && clean[i] != '\r');
  free(clean);
  scan(text);
  return 0;
}
