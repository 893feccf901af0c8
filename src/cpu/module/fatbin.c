/* Extracts the PTX from an image, and packs several PTX texts into one image.
 *
 * An image is what a program gives the driver to load: PTX text, a cubin or a fatbin. A fatbin is a header followed by
 * members. Each member has its own header and a payload, which is the PTX or cubin for one target architecture and may
 * be compressed. The linker's output is also a fatbin, with a member for each of its inputs. */
#define _POSIX_C_SOURCE 200809L /* for strnlen */
#include "cpu/module/fatbin.h"

#include "cpu/core/device.h"
#include "cpu/core/grow.h"
#include "cpu/module/cubin.h"
#include "cpu/ptx/ir/limits.h"
#include "driver/compression.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FATBIN_MAGIC "\x50\xED\x55\xBA"

typedef struct {
  char magic[4];
  uint16_t version, header_size;
  uint64_t size; /* of the members */
} Fatbin;

typedef struct {
  uint16_t kind, version;
  uint32_t header_size;
  uint64_t size;
  uint32_t compressed_size, options;
  uint16_t minor, major;
  uint32_t target, name_offset, name_size;
  uint64_t flags, unused, decompressed_size;
} Member;

/* Only this driver's linker writes MEMBER_LINKED. All such members of a fatbin are loaded together. */
enum { MEMBER_PTX = 1, MEMBER_CUBIN = 2, MEMBER_LINKED = 0x4C55 };
enum { USES_ZLIB = 0x1000, USES_LZ4 = 0x2000, USES_ZSTD = 0x8000 };

LUACUDA_PRINTF(3) static bool refuse(PtxReport *report, CUresult result, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(report->text, sizeof report->text, format, arguments);
  va_end(arguments);
  report->result = result;
  return false;
}

static bool out_of_memory(PtxReport *report) {
  return refuse(report, CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left");
}

static bool damaged(PtxReport *report) {
  return refuse(report, CUDA_ERROR_INVALID_IMAGE, "the fatbin is cut off or damaged");
}

static bool too_long(PtxReport *report) {
  return refuse(report, CUDA_ERROR_INVALID_PTX, "the PTX is longer than the limit of %d MiB", PTX_MAX_TEXT >> 20);
}

/* Copies the text and then the name into one allocation. */
static bool add_text(Image *image, const char *text, size_t size, const char *name, PtxReport *report) {
  size_t length = strnlen(text, size <= PTX_MAX_TEXT ? size : PTX_MAX_TEXT + 1);
  if (length > PTX_MAX_TEXT) return too_long(report);
  PtxSource *sources = vector_grow(image->sources, image->count, &image->capacity, sizeof *sources);
  if (!sources) return out_of_memory(report);
  image->sources = sources;
  size_t name_size = name && *name ? strlen(name) + 1 : 0;
  char *copy = malloc(length + name_size + 1);
  if (!copy) return out_of_memory(report);
  memcpy(copy, text, length);
  sources[image->count++] = (PtxSource){name_size ? memcpy(copy + length, name, name_size) : NULL, copy, length};
  return true;
}

static bool add_lines(Image *image, const CubinReader *reader, const char *name, PtxReport *report) {
  char *text = malloc(reader->length + 1);
  if (!text) return out_of_memory(report);
  memcpy(text, reader->text, reader->length);
  for (size_t i = 0; i < reader->length; i++)
    if (!text[i]) text[i] = '\n';
  bool added = add_text(image, text, reader->length, name, report);
  free(text);
  return added;
}

static bool add_cubin(Image *image, const char *bytes, size_t size, const char *name, PtxReport *report) {
  if (image->wants_lines)
    return refuse(report, CUDA_ERROR_NO_BINARY_FOR_GPU,
                  "CU_JIT_GENERATE_LINE_INFO is set, and the CPU driver cannot read a cubin's line information; load "
                  "the PTX, or leave the option out");
  CubinReader reader = {.bytes = bytes, .size = size};
  size_t before = image->count;
  size_t total = 0;
  for (CubinStep step; (step = luacuda_cubin_next_ptx(&reader)) != CUBIN_END; total += reader.length) {
    if (step == CUBIN_DAMAGED) return refuse(report, CUDA_ERROR_INVALID_IMAGE, "the cubin is cut off or damaged");
    if (reader.length > PTX_MAX_TEXT - total) return too_long(report);
    if (!add_lines(image, &reader, name, report)) return false;
  }
  return image->count > before ||
         refuse(report, CUDA_ERROR_NO_BINARY_FOR_GPU,
                "the cubin holds no PTX, and the CPU driver runs only PTX; compile it with -lineinfo, which keeps the "
                "PTX, or for compute_75");
}

static bool add_payload(Image *image, const Member *member, const char *bytes, size_t size, const char *name,
                        PtxReport *report) {
  return (member->kind == MEMBER_CUBIN ? add_cubin : add_text)(image, bytes, size, name, report);
}

static bool library_is_missing(PtxReport *report, const LibraryError *error) {
  return refuse(report, CUDA_ERROR_NOT_SUPPORTED, "%s", error->message);
}

/* The payload must give exactly the size that the header claims, and neither library writes past that size. Their
 * error codes cannot equal it: liblz4's are negative, and libzstd's are near SIZE_MAX. */
static bool decompress(const Member *member, const char *payload, char *text, PtxReport *report) {
  LibraryError error;
  size_t size = member->decompressed_size;
  if (member->flags & USES_LZ4) {
    if (!LUACUDA_LIBRARY_HAS(luacuda_lz4, LZ4_decompress_safe, &error)) return library_is_missing(report, &error);
    int written = luacuda_lz4.LZ4_decompress_safe(payload, text, (int)member->compressed_size, (int)size);
    return written == (int)size || damaged(report);
  }
  if (!LUACUDA_LIBRARY_HAS(luacuda_zstd, ZSTD_decompress, &error)) return library_is_missing(report, &error);
  return luacuda_zstd.ZSTD_decompress(text, size, payload, member->compressed_size) == size || damaged(report);
}

static bool add_member(Image *image, const Member *member, const char *payload, const char *name, PtxReport *report) {
  if (member->flags & USES_ZLIB)
    return refuse(report, CUDA_ERROR_NOT_SUPPORTED, "the CPU driver cannot read a fatbin compressed with zlib");
  if (!(member->flags & (USES_LZ4 | USES_ZSTD))) return add_payload(image, member, payload, member->size, name, report);
  if (member->compressed_size > member->size || member->compressed_size > INT_MAX) return damaged(report);
  if (member->decompressed_size > PTX_MAX_TEXT) return too_long(report);
  char *text = malloc(member->decompressed_size + 1);
  if (!text) return out_of_memory(report);
  bool added = decompress(member, payload, text, report) &&
               add_payload(image, member, text, member->decompressed_size, name, report);
  free(text);
  return added;
}

static bool add_linked(Image *image, const Member *member, const char *start, PtxReport *report) {
  const char *name = start + sizeof *member;
  if (!memchr(name, '\0', member->header_size - sizeof *member)) return damaged(report);
  return add_text(image, start + member->header_size, member->size, name, report);
}

/* Higher is better. We prefer PTX to a cubin, and then the newest target that the device supports, or else the oldest
 * of the newer targets. */
static int64_t preference(const Member *member) {
  int64_t for_target = member->target <= 10 * DEVICE_MAJOR + DEVICE_MINOR ? member->target : -(int64_t)member->target;
  return member->kind == MEMBER_PTX ? for_target + (1LL << 33) : for_target;
}

static bool add_fatbin(Image *image, const char *bytes, size_t size, const char *name, PtxReport *report) {
  Fatbin fatbin;
  if (size < sizeof fatbin) return damaged(report);
  memcpy(&fatbin, bytes, sizeof fatbin);
  if (fatbin.header_size < sizeof fatbin || fatbin.header_size > size || fatbin.size > size - fatbin.header_size)
    return damaged(report);
  size_t before = image->count;
  Member best = {0};
  const char *best_payload = NULL;
  const char *next = bytes + fatbin.header_size;
  for (uint64_t left = fatbin.size; left;) {
    Member member;
    if (left < sizeof member) return damaged(report);
    memcpy(&member, next, sizeof member);
    if (member.header_size < sizeof member || member.header_size > left || member.size > left - member.header_size)
      return damaged(report);
    if (member.kind == MEMBER_LINKED && !add_linked(image, &member, next, report)) return false;
    if ((member.kind == MEMBER_PTX || member.kind == MEMBER_CUBIN) &&
        (!best_payload || preference(&member) > preference(&best))) {
      best = member;
      best_payload = next + member.header_size;
    }
    next += member.header_size + member.size;
    left -= member.header_size + member.size;
  }
  if (best_payload) return add_member(image, &best, best_payload, name, report);
  return image->count > before ||
         refuse(report, CUDA_ERROR_NO_BINARY_FOR_GPU, "the fatbin holds no PTX, which is all that the CPU driver runs");
}

static bool starts_with(const char *bytes, size_t size, const char *magic) {
  return size >= strlen(magic) && strncmp(bytes, magic, strlen(magic)) == 0;
}

bool luacuda_image_add(Image *image, const void *bytes, size_t size, const char *name, PtxReport *report) {
  if (starts_with(bytes, size, FATBIN_MAGIC)) return add_fatbin(image, bytes, size, name, report);
  if (starts_with(bytes, size, "\177ELF")) return add_cubin(image, bytes, size, name, report);
  return add_text(image, bytes, size, name, report);
}

void luacuda_image_truncate(Image *image, size_t count) {
  while (image->count > count) free((char *)image->sources[--image->count].text);
}

void luacuda_image_clear(Image *image) {
  luacuda_image_truncate(image, 0);
  free(image->sources);
  *image = (Image){0};
}

static size_t with_padding(size_t length) { return (length + 8) & ~(size_t)7; } /* at least one NUL */

static Member member_for(const PtxSource *source) {
  size_t header_size = sizeof(Member) + with_padding(source->name ? strlen(source->name) : 0);
  return (Member){.kind = MEMBER_LINKED, .header_size = (uint32_t)header_size, .size = with_padding(source->length)};
}

void *luacuda_image_pack(const Image *image, size_t *size) {
  Fatbin fatbin = {FATBIN_MAGIC, 1, sizeof fatbin, 0};
  for (size_t i = 0; i < image->count; i++) {
    Member member = member_for(&image->sources[i]);
    fatbin.size += member.header_size + member.size;
  }
  *size = sizeof fatbin + fatbin.size;
  char *packed = calloc(1, *size);
  if (!packed) return NULL;
  char *next = (char *)memcpy(packed, &fatbin, sizeof fatbin) + sizeof fatbin;
  for (size_t i = 0; i < image->count; i++) {
    const PtxSource *source = &image->sources[i];
    Member member = member_for(source);
    memcpy(next, &member, sizeof member);
    if (source->name) memcpy(next + sizeof member, source->name, strlen(source->name) + 1);
    memcpy(next + member.header_size, source->text, source->length);
    next += member.header_size + member.size;
  }
  return packed;
}
