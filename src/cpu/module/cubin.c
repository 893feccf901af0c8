/* A cubin is a 64-bit ELF file. Its PTX is in the sections whose names start with PTX_SECTION. */
#include "cpu/module/cubin.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PTX_SECTION ".nv_debug_ptx_txt"

enum { ELF_CLASS_64 = 2, ELF_MACHINE_CUDA = 190, ELF_INDEX_ESCAPE = 0xFFFF };

/* Sections of some other types have a size but no bytes, so a caller that checks a cubin does not bound them. */
enum { ELF_SECTION_BYTES = 1, ELF_SECTION_STRINGS = 3 };

typedef struct {
  uint8_t identity[16];
  uint16_t type, machine;
  uint32_t version;
  uint64_t entry, segments, sections;
  uint32_t flags;
  uint16_t header_size, segment_size, segment_count, section_size, section_count, names_section;
} ElfHeader;

typedef struct {
  uint32_t name, type;
  uint64_t flags, address, offset, size;
  uint32_t link, info;
  uint64_t alignment, entry_size;
} ElfSection;

static bool holds(const CubinReader *reader, uint64_t offset, uint64_t size) {
  return offset <= reader->size && size <= reader->size - offset;
}

static bool read_header(const CubinReader *reader, ElfHeader *header) {
  if (!holds(reader, 0, sizeof *header)) return false;
  memcpy(header, reader->bytes, sizeof *header);
  return header->identity[4] == ELF_CLASS_64 && header->machine == ELF_MACHINE_CUDA &&
         header->section_size == sizeof(ElfSection);
}

static bool read_section(const CubinReader *reader, const ElfHeader *header, uint32_t index, ElfSection *section) {
  uint64_t offset = (uint64_t)index * sizeof *section;
  if (!holds(reader, header->sections, offset + sizeof *section)) return false;
  memcpy(section, reader->bytes + header->sections + offset, sizeof *section);
  return true;
}

static bool is_ptx(const CubinReader *reader, const ElfSection *names, const ElfSection *section) {
  size_t length = strlen(PTX_SECTION);
  return section->name + length <= names->size &&
         memcmp(reader->bytes + names->offset + section->name, PTX_SECTION, length) == 0;
}

CubinStep luacuda_cubin_next_ptx(CubinReader *reader) {
  ElfHeader header;
  ElfSection first;
  ElfSection names;
  if (!read_header(reader, &header) || !read_section(reader, &header, 0, &first)) return CUBIN_DAMAGED;
  /* ELF keeps the numbers that are too large for its header in section 0. */
  uint32_t count = header.section_count ? header.section_count : (uint32_t)first.size;
  uint32_t names_index = header.names_section == ELF_INDEX_ESCAPE ? first.link : header.names_section;
  if (!read_section(reader, &header, names_index, &names) || names.type != ELF_SECTION_STRINGS ||
      !holds(reader, names.offset, names.size))
    return CUBIN_DAMAGED;
  while (reader->next_section < count) {
    ElfSection section;
    if (!read_section(reader, &header, (uint32_t)reader->next_section++, &section)) return CUBIN_DAMAGED;
    if (!is_ptx(reader, &names, &section)) continue;
    if (section.type != ELF_SECTION_BYTES || !holds(reader, section.offset, section.size)) return CUBIN_DAMAGED;
    reader->text = reader->bytes + section.offset;
    reader->length = section.size;
    return CUBIN_FOUND;
  }
  return CUBIN_END;
}
