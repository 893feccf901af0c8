/* Checks numbers, enumerations and option tables. These functions allocate or run Lua code only when they raise. */
#ifndef LUACUDA_BINDING_BASE_OPTIONS_H
#define LUACUDA_BINDING_BASE_OPTIONS_H

#include "binding/base/error.h"

/* A value to check: its stack index, and the argument number and name that an error about it should give. */
typedef struct Value {
  int index, arg;
  const char *name;
} Value;

static inline Value luacuda_argument(int arg, const char *name) { return (Value){arg, arg, name}; }

/* An option table's values, laid out on the stack in the order of its names. */
typedef struct Options {
  int first, arg;
  const char *const *names;
} Options;

/* Pushes one value, or nil, for each of `names` (which ends in NULL). The argument may be absent. An unknown key
 * raises and lists the valid ones. */
Options luacuda_read_options(lua_State *L, int arg, const char *const *names);

static inline Value luacuda_option(Options options, int number) {
  return (Value){options.first + number, options.arg, options.names[number]};
}

static inline bool luacuda_given(lua_State *L, Value value) { return !lua_isnoneornil(L, value.index); }

/* Raises "<name> must be <expected>, got <value>". */
_Noreturn void luacuda_bad_value(lua_State *L, Value value, const char *expected);

/* A whole number from `min` to `max`. Strings are not converted. */
lua_Integer luacuda_integer(lua_State *L, Value value, lua_Integer min, lua_Integer max);

/* Raises if there is a value at `arg` or after it, so that a misplaced option is not silently ignored. */
void luacuda_no_more_arguments(lua_State *L, int arg);

bool luacuda_flag(lua_State *L, Value value, bool absent);

/* A string with no NUL in it. */
const char *luacuda_text(lua_State *L, Value value);

typedef struct Choice {
  const char *name;
  int value;
} Choice;

/* Returns the value of the choice with that name. `choices` ends in a NULL name. An unknown name raises an error that
 * lists the valid ones. */
int luacuda_choice(lua_State *L, Value value, const Choice *choices);

/* The name of the choice with this value, or "unknown". */
const char *luacuda_choice_name(const Choice *choices, int value);

#endif
