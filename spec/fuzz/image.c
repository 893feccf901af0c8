/* Fuzzes the bounds checks of cubins and fatbins, and the reader of their symbols. */
#include "binding/image/cubin.h"

#include <assert.h>

static bool is_empty(Span name) { return name.length == 0; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Span image = {(const char *)data, size}, ptx = {"", 0};
  Problem problem;
  ImageKind kind = luacuda_image_kind(image);
  if (kind == IMAGE_PTX) return 0;
  if (kind == IMAGE_CUBIN ? !luacuda_cubin_check(image, &problem) : !luacuda_fatbin_check(image, &ptx, &problem))
    return 0;
  if (ptx.length > 0) assert(ptx.text > image.text && ptx.text + ptx.length <= image.text + size);
  CubinSymbols symbols = luacuda_image_symbols(image);
  (void)luacuda_image_any_variable(image, is_empty);
  for (Span name; luacuda_cubin_next_entry(&symbols, &name);)
    assert(name.text >= image.text && name.text + name.length < image.text + size);
  return 0;
}
