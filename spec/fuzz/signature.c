/* Fuzzes the signatures that scripts write. What is read must spell itself as something that reads the same. */
#include "binding/image/signature.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static Signature signature, again;
  Problem problem;
  if (!luacuda_signature_parse((const char *)data, size, &signature, &problem)) return 0;
  for (int i = 0; i < signature.count; i++) {
    const Parameter *first = &signature.parameters[i], *second = &again.parameters[0];
    char name[PARAMETER_NAME_SIZE];
    luacuda_parameter_name(first, name);
    bool read = luacuda_signature_parse(name, strlen(name), &again, &problem);
    assert(read && first->kind == second->kind && first->type == second->type && first->size == second->size);
  }
  if (luacuda_signature_lay_out(&signature, &problem)) assert(signature.size <= MAX_PARAMETER_BYTES);
  return 0;
}
