/* Classifies a launch's arguments into the types that a Lua kernel is specialised on, and packs its parameters.
 *
 * An argument's class is a 16-bit code for all that the compiled code assumes about it: nil, false, true, float,
 * integer, or a buffer's element type and rank. An integer or a buffer is narrow if its value or sizes are within
 * LUACUDA_NARROW, and wide otherwise. Arguments are not passed whole. The compiler lists the properties that the code
 * uses, such as one buffer's address and another's width, and each becomes a parameter. A layout says where each
 * parameter goes in the bytes given to the driver.
 *
 * Each argument has a slot, which holds its class and its value. A table is flattened (fields.h): each of its fields
 * gets a further slot, after those of the given arguments, and is then treated like any other argument. The hidden
 * arguments (upvalues.h) have the slots from LUACUDA_MAX_ARGUMENTS on. */
#ifndef LUACUDA_BINDING_LUA_KERNEL_CLASSIFY_H
#define LUACUDA_BINDING_LUA_KERNEL_CLASSIFY_H

#include "binding/buffer/buffer.h"
#include "binding/lua_kernel/upvalues.h"

#include <string.h>

/* A buffer can yield six parameters, a hidden argument three and the fault record two, of at most 8 bytes each: well
 * within the driver's 4096.
 */
enum { LUACUDA_MAX_PACKED_PARAMETERS = 6 * LUACUDA_MAX_ARGUMENTS + 3 * LUACUDA_MAX_HIDDEN + 2 };

/* The bits that mark three sorts of class. A table's class also holds the first slot that has the same table. */
enum { CLASS_BUFFER = 0x200, CLASS_TEXTURE = 0x2000, CLASS_TABLE = 0x4000 };

typedef struct ArgumentTypes {
  int count; /* of slots */
  bool wide_launch;
  uint16_t key_bytes;
  uint8_t rules; /* luacuda_kernel_rules of the context */
  uint16_t of[LUACUDA_MAX_ARGUMENTS];
  uint8_t keys[1024]; /* the table and the key of each field, in the encoding of fields.c */
} ArgumentTypes;

typedef struct FieldSource {
  int index;    /* of the value on the stack */
  int argument; /* the slot of the given argument that it is part of */
} FieldSource;

typedef struct Arguments {
  ArgumentTypes types;
  int first;       /* the stack index of the first argument */
  int some_buffer; /* the stack index of the first buffer, or 0 */
  int given;       /* how many arguments there are, not counting fields */
  bool is_plain;   /* whether there is no table and no texture */
  union {
    Object *texture;
    Buffer *buffer;
    lua_Integer integer;
    lua_Number real;
  } values[LUACUDA_MAX_ARGUMENTS + LUACUDA_MAX_HIDDEN];
  FieldSource fields[LUACUDA_MAX_ARGUMENTS];
} Arguments;

/* One parameter of the compiled kernel: which property of which argument it is, and its offset. */
typedef struct PackedParameter {
  uint8_t kind, argument;
  uint16_t offset;
} PackedParameter;

/* The types that the arguments probably have. They only decide which test is tried first. */
typedef struct TypeHint {
  ArgumentTypes types;
  State *state;
} TypeHint;

/* Reads the values at `first` to `last`. Allocates nothing, unless to raise. May leave values on the stack. */
void luacuda_classify(lua_State *L, int first, int last, const TypeHint *hint, Arguments *arguments);

/* Reads the value at `index` into a slot, and returns its class. An error names the argument at `arg`. */
uint16_t luacuda_classify_value(lua_State *L, int index, int arg, Arguments *arguments, int slot);

static inline bool luacuda_same_types(const ArgumentTypes *a, const ArgumentTypes *b) {
  if (a->count != b->count || a->wide_launch != b->wide_launch || a->rules != b->rules) return false;
  for (int i = 0; i < a->count; i++)
    if (a->of[i] != b->of[i]) return false;
  return a->key_bytes == b->key_bytes && (!a->key_bytes || memcmp(a->keys, b->keys, a->key_bytes) == 0);
}

/* Pushes the list that the compiler takes. */
void luacuda_push_types(lua_State *L, const ArgumentTypes *types);

typedef struct Layout {
  int count;
  size_t size;
  int hidden;          /* how many hidden arguments the variant has */
  uint64_t written;    /* a bit for each argument that the kernel may store to */
  bool reports_faults; /* so a fault record and a ticket follow the `count` parameters */
  PackedParameter parameters[];
} Layout;

/* Pushes a userdata that lays out the compiler's list of parameters, which is at `index`. */
const Layout *luacuda_new_layout(lua_State *L, int index, const ArgumentTypes *types, const UpvalueGuard *guard);

/* Checks the buffers, marks them as in use, and fills `bytes`, which needs 8 bytes per parameter. Allocates nothing. */
void luacuda_pack_parameters(lua_State *L, const Layout *layout, const Arguments *arguments, const Context *ctx,
                             Timeline *timeline, FaultTable *faults, unsigned char *bytes);

#endif
