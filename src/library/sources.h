/* The Lua modules that libluacuda carries. rockspec/sources.lua generates the list. */
#ifndef LUACUDA_LIBRARY_SOURCES_H
#define LUACUDA_LIBRARY_SOURCES_H

#include <stddef.h>

typedef struct LuaSource {
  const char *name; /* for require */
  const char *chunk_name;
  const unsigned char *text;
  size_t size;
} LuaSource;

/* It ends with a NULL name. */
extern const LuaSource luacuda_sources[];

#endif
