/* The forms that a module's code comes in: PTX, a cubin or a fatbin that holds PTX, or what the linker wrote. No lock
 * is needed. */
#ifndef LUACUDA_CPU_MODULE_FATBIN_H
#define LUACUDA_CPU_MODULE_FATBIN_H

#include "cpu/core/lock.h"
#include "cpu/ptx/ptx.h"

/* PTX texts that belong together. It owns them and their names. */
typedef struct {
  PtxSource *sources;
  size_t count, capacity;
  bool wants_lines; /* so a cubin is refused, since its copy of the PTX has no line information */
} Image;

/* cuModuleLoadData is given no size, and must trust the image to say where it ends. */
#define IMAGE_UNSIZED SIZE_MAX

/* Adds the PTX in `bytes`, whatever their form. On failure the report says why. `name` may be NULL. */
bool luacuda_image_add(Image *image, const void *bytes, size_t size, const char *name, PtxReport *report);
/* Drops all but the first `count` texts. */
void luacuda_image_truncate(Image *image, size_t count);
void luacuda_image_clear(Image *image);

/* One block, from malloc, that luacuda_image_add turns back into the same texts; NULL if the host has no memory. */
void *luacuda_image_pack(const Image *image, size_t *size);

#endif
