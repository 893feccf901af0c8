/* Checks and reads binary images. A cubin is a 64-bit ELF file with machine code for one architecture. A fatbin is a
 * container whose members are cubins and PTX, each of which may be compressed. The driver takes an image without its
 * length, so a truncated one would make it read past the end. The checks here prevent that, and the functions that read
 * symbols rely on those checks having passed. */
#include "binding/image/cubin.h"

#include "driver/invariant.h"

#include <string.h>

enum {
  ELF_HEADER_SIZE = 64,
  ELF_SEGMENT_SIZE = 56,
  ELF_SECTION_SIZE = 64,
  ELF_MACHINE_CUDA = 190,
  ELF_SECTION_NULL = 0,
  ELF_SECTION_SYMBOLS = 2,
  ELF_SECTION_STRINGS = 3,
  ELF_SECTION_NO_BITS = 8,
  ELF_SECTION_VENDOR = 0x70000000,
  ELF_FLAG_WRITE = 1,
  ELF_INDEX_ESCAPE = 0xFFFF,
  ELF_SYMBOL_SIZE = 24,
  ELF_SYMBOL_FUNCTION = 2,
  ELF_SYMBOL_SECTION = 3,
  ELF_SYMBOL_IS_ENTRY = 0x10, /* NVIDIA's flag in st_other */
  MAX_ENTRY_LENGTH = 4096,
  FATBIN_HEADER_SIZE = 16,
  FATBIN_MEMBER_HEADER_SIZE = 48,
  FATBIN_KIND_PTX = 1,
};

/* A little-endian field, which the caller has found to be inside the image. */
static uint64_t field(Span image, uint64_t offset, int size) {
  LUACUDA_ASSERT(offset <= image.length && (uint64_t)size <= image.length - offset);
  uint64_t value = 0;
  while (size-- > 0) value = value << 8 | (unsigned char)image.text[offset + (uint64_t)size];
  return value;
}

static bool holds(Span image, uint64_t offset, uint64_t size) {
  return offset <= image.length && size <= image.length - offset;
}

static Span part(Span image, uint64_t offset, uint64_t size) { return (Span){image.text + offset, (size_t)size}; }

static bool cut_off(Problem *problem, const char *what, Span image) {
  return luacuda_problem(problem, "the image is cut off or damaged: %s does not fit in %llu bytes", what,
                         (unsigned long long)image.length);
}

ImageKind luacuda_image_kind(Span image) {
  if (image.length >= 4 && memcmp(image.text, "\177ELF", 4) == 0) return IMAGE_CUBIN;
  if (image.length >= 4 && memcmp(image.text, "\x50\xED\x55\xBA", 4) == 0) return IMAGE_FATBIN;
  return IMAGE_PTX;
}

static bool check_segments(Span image, Problem *problem) {
  uint64_t table = field(image, 32, 8), size = field(image, 54, 2), count = field(image, 56, 2);
  if (count > 0 && (size < ELF_SEGMENT_SIZE || !holds(image, table, count * size)))
    return cut_off(problem, "the cubin's program table", image);
  for (uint64_t at = table; count > 0; count--, at += size)
    if (!holds(image, field(image, at + 8, 8), field(image, at + 32, 8)))
      return cut_off(problem, "a segment of the cubin", image);
  return true;
}

/* In a relocatable cubin, uninitialised and shared variables have section types of NVIDIA's own and no bytes. */
static bool check_section(Span image, uint64_t at, Problem *problem) {
  uint64_t type = field(image, at + 4, 4), offset = field(image, at + 24, 8), size = field(image, at + 32, 8);
  bool variables = type >= ELF_SECTION_VENDOR && (field(image, at + 8, 8) & ELF_FLAG_WRITE);
  if (type == ELF_SECTION_NULL || type == ELF_SECTION_NO_BITS) return true;
  if (!holds(image, offset, variables ? 0 : size)) return cut_off(problem, "a section of the cubin", image);
  if (type == ELF_SECTION_STRINGS && size > 0 && image.text[offset + size - 1] != '\0')
    return luacuda_problem(problem, "the image is damaged: a string table in the cubin has no end");
  return true;
}

/* ELF keeps numbers too large for its header in section 0. */
static uint64_t section_count(Span image) {
  return field(image, 60, 2) ? field(image, 60, 2) : field(image, field(image, 40, 8) + 32, 4);
}

static uint64_t names_section(Span image) {
  return field(image, 62, 2) == ELF_INDEX_ESCAPE ? field(image, field(image, 40, 8) + 40, 4) : field(image, 62, 2);
}

static bool check_sections(Span image, Problem *problem) {
  uint64_t table = field(image, 40, 8), size = field(image, 58, 2);
  if (size < ELF_SECTION_SIZE || !holds(image, table, size))
    return cut_off(problem, "the cubin's section table", image);
  uint64_t names = names_section(image);
  uint64_t count = section_count(image);
  if (names >= count || !holds(image, table, count * size)) return cut_off(problem, "the cubin's section table", image);
  for (uint64_t i = 0; i < count; i++)
    if (!check_section(image, table + i * size, problem)) return false;
  return true;
}

bool luacuda_cubin_check(Span image, Problem *problem) {
  if (!holds(image, 0, ELF_HEADER_SIZE)) return cut_off(problem, "the cubin's header", image);
  if (field(image, 4, 2) != 0x0102 || field(image, 18, 2) != ELF_MACHINE_CUDA)
    return luacuda_problem(problem, "this ELF file is not a 64-bit cubin; build one with nvcc -cubin or ptxas");
  return check_sections(image, problem) && check_segments(image, problem);
}

/* Checks the member that opens `rest`, and moves past it. */
static bool check_member(Span *rest, Span *ptx, Problem *problem) {
  if (!holds(*rest, 0, FATBIN_MEMBER_HEADER_SIZE)) return cut_off(problem, "the header of a fatbin member", *rest);
  uint64_t header = field(*rest, 4, 4), size = field(*rest, 8, 8), compressed = field(*rest, 16, 4);
  if (header < FATBIN_MEMBER_HEADER_SIZE || !holds(*rest, header, size) || compressed > size)
    return cut_off(problem, "a member of the fatbin", *rest);
  Span payload = part(*rest, header, size);
  bool plain_ptx = compressed == 0 && field(*rest, 0, 2) == FATBIN_KIND_PTX;
  if (plain_ptx && ptx->length == 0) *ptx = payload;
  *rest = part(*rest, header + size, rest->length - header - size);
  return compressed > 0 || luacuda_image_kind(payload) != IMAGE_CUBIN || luacuda_cubin_check(payload, problem);
}

bool luacuda_fatbin_check(Span image, Span *ptx, Problem *problem) {
  *ptx = (Span){"", 0};
  if (!holds(image, 0, FATBIN_HEADER_SIZE)) return cut_off(problem, "the fatbin's header", image);
  uint64_t header = field(image, 6, 2), size = field(image, 8, 8);
  if (header < FATBIN_HEADER_SIZE || !holds(image, header, size)) return cut_off(problem, "the fatbin", image);
  for (Span rest = part(image, header, size); rest.length > 0;)
    if (!check_member(&rest, ptx, problem)) return false;
  return true;
}

static Span first_cubin(Span fatbin) {
  for (Span rest = part(fatbin, field(fatbin, 6, 2), field(fatbin, 8, 8)); rest.length > 0;) {
    uint64_t header = field(rest, 4, 4), size = field(rest, 8, 8);
    Span payload = part(rest, header, size);
    if (field(rest, 16, 4) == 0 && luacuda_image_kind(payload) == IMAGE_CUBIN) return payload;
    rest = part(rest, header + size, rest.length - header - size);
  }
  return (Span){"", 0};
}

static Span section_bytes(Span cubin, uint64_t at) {
  return part(cubin, field(cubin, at + 24, 8), field(cubin, at + 32, 8));
}

static Span cubin_of(Span image) { return luacuda_image_kind(image) == IMAGE_FATBIN ? first_cubin(image) : image; }

CubinSymbols luacuda_image_symbols(Span image) {
  const CubinSymbols none = {{"", 0}, {"", 0}};
  Span cubin = cubin_of(image);
  if (luacuda_image_kind(cubin) != IMAGE_CUBIN) return none;
  uint64_t table = field(cubin, 40, 8), size = field(cubin, 58, 2), count = section_count(cubin);
  for (uint64_t at = table; at < table + count * size; at += size) {
    uint64_t link = field(cubin, at + 40, 4), names = table + link * size;
    if (field(cubin, at + 4, 4) == ELF_SECTION_SYMBOLS && link < count &&
        field(cubin, names + 4, 4) == ELF_SECTION_STRINGS)
      return (CubinSymbols){section_bytes(cubin, at), section_bytes(cubin, names)};
  }
  return none;
}

/* False if the table has no name there, or one that is too long. */
static bool name_at(Span names, uint64_t start, Span *name) {
  if (start >= names.length) return false;
  size_t room = names.length - start;
  const char *text = names.text + start, *end = memchr(text, '\0', room < MAX_ENTRY_LENGTH ? room : MAX_ENTRY_LENGTH);
  if (end) *name = (Span){text, (size_t)(end - text)};
  return end != NULL;
}

/* Variables lie in .nv.global or .nv.global.init. */
static bool may_be_global(Span cubin, uint64_t section) {
  uint64_t table = field(cubin, 40, 8), size = field(cubin, 58, 2), names = table + names_section(cubin) * size;
  if (section == ELF_INDEX_ESCAPE || field(cubin, names + 4, 4) != ELF_SECTION_STRINGS) return true;
  Span name;
  return section < section_count(cubin) &&
         name_at(section_bytes(cubin, names), field(cubin, table + section * size, 4), &name) &&
         span_starts_with(name, ".nv.global");
}

bool luacuda_image_any_variable(Span image, bool (*counts)(Span name)) {
  Span cubin = cubin_of(image);
  CubinSymbols all = luacuda_image_symbols(image);
  for (uint64_t at = 0; holds(all.symbols, at, ELF_SYMBOL_SIZE); at += ELF_SYMBOL_SIZE) {
    bool is_section = (field(all.symbols, at + 4, 1) & 15) == ELF_SYMBOL_SECTION;
    if (is_section || !may_be_global(cubin, field(all.symbols, at + 6, 2))) continue;
    Span name;
    if (!name_at(all.names, field(all.symbols, at, 4), &name) || counts(name)) return true;
  }
  return all.symbols.length == 0;
}

bool luacuda_cubin_next_entry(CubinSymbols *rest, Span *name) {
  while (rest->symbols.length >= ELF_SYMBOL_SIZE) {
    Span symbol = rest->symbols;
    rest->symbols = part(symbol, ELF_SYMBOL_SIZE, symbol.length - ELF_SYMBOL_SIZE);
    uint64_t start = field(symbol, 0, 4);
    bool is_entry = (field(symbol, 4, 1) & 15) == ELF_SYMBOL_FUNCTION && (field(symbol, 5, 1) & ELF_SYMBOL_IS_ENTRY);
    if (is_entry && name_at(rest->names, start, name)) return true;
  }
  return false;
}
