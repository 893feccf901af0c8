/* A module's catalog holds what we know of its kernels and variables beyond what the driver reports. It is a Lua table
 * that no script can reach. Each `module` parameter here is the stack index of a module's handle.
 *
 * An entry is a kernel's symbol name in the image, which may be mangled, and an alias is its C++ name. An instance is a
 * template kernel that was compiled on demand, into a child module. A child has its own copy of the variables, so if
 * the instance uses any, the child replaces the original module for all lookups and is called its successor. */
#ifndef LUACUDA_BINDING_MODULE_SYMBOLS_H
#define LUACUDA_BINDING_MODULE_SYMBOLS_H

#include "binding/image/ptx_scan.h"
#include "binding/lifetime/object.h"

typedef enum CatalogSlot {
  CATALOG_PARAMETERS = 1, /* entry -> the text of its parameter list in the PTX, or true if only a cubin has it */
  CATALOG_ENTRIES,        /* the entries, in order */
  CATALOG_ALIASES,        /* C++ name or expression -> its mangled name, or false if there are several */
  CATALOG_CHARGED,        /* variable -> itself, once its memory has been counted */
  CATALOG_PROBES,         /* entry -> a mangled name that spells its parameter types */
  CATALOG_INSTANCES,      /* expression -> the child module compiled for it alone, which uses no variable */
  CATALOG_PROGRAM,        /* of a compiled module: what cuda.compile made of its source */
  CATALOG_LOG,            /* the compiler's warnings */
  CATALOG_PTX,            /* its text, if the module came from one image that has any */
  CATALOG_SUCCESSOR,      /* the child module that replaces this one, if any */
} CatalogSlot;

void luacuda_catalog_create(lua_State *L, int module);

/* Pushes a slot's value and returns its type. */
int luacuda_catalog_get(lua_State *L, int module, CatalogSlot slot);

/* Pops a value into a slot. */
void luacuda_catalog_set(lua_State *L, int module, CatalogSlot slot);

/* Pushes slot[key], and returns it if it is a string. */
const char *luacuda_catalog_find(lua_State *L, int module, CatalogSlot slot, const char *key);

/* Copies the pairs of strings in the table at `from` into a slot's table. */
void luacuda_catalog_extend(lua_State *L, int module, CatalogSlot slot, int from);

/* Adds the kernels of some PTX, and those of any cubin in a checked image. Either may be empty. */
void luacuda_catalog_scan(lua_State *L, int module, Span ptx, Span image);

/* Pushes the module's successor, or the module itself if it has none, and returns its stack index. */
int luacuda_catalog_push_current(lua_State *L, int module);

/* Pushes and returns the entry that `name` stands for, or NULL with nil pushed. Raises if it is ambiguous. */
const char *luacuda_catalog_entry(lua_State *L, int module, const char *name);

/* Pushes and returns the symbol of the variable in the module's PTX that has this symbol or C++ name, or NULL with nil
 * pushed. Raises if it is ambiguous. */
const char *luacuda_catalog_variable(lua_State *L, int module, const char *name);

/* Raises not_found, with a list of the kernels that the module has. */
_Noreturn void luacuda_catalog_refuse(lua_State *L, int module, const char *name);

#endif
