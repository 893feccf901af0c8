/* Reads and saves whole files. */
#ifndef LUACUDA_BINDING_FILE_FILES_H
#define LUACUDA_BINDING_FILE_FILES_H

#include "binding/base/state.h"

/* Pushes the file's bytes and returns NULL, or pushes nothing and returns the reason. */
const char *luacuda_push_file(lua_State *L, const char *path);

void luacuda_register_files(lua_State *L);

#endif
