/* Fuzzes the parser of mangled names. */
#include "binding/image/demangle.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static Signature signature;
  char name[PLAIN_NAME_SIZE];
  if (luacuda_mangled_name((const char *)data, size, name)) assert(strlen(name) < sizeof name);
  if (!luacuda_mangled_signature((const char *)data, size, &signature)) return 0;
  for (int i = 0; i < signature.count; i++) luacuda_parameter_name(&signature.parameters[i], name);
  return 0;
}
