/* The upvalue guard. A Lua kernel's upvalues and globals are compiled in as constants, so each launch must check that
 * they still have the values that the compiler saw.
 *
 * The compiler makes every such read through a guard, which records it as a numbered step. Step 0 is the function
 * itself (the subject). Every other step starts from an earlier one and follows a route: an upvalue, a raw field, a
 * global, a metatable, a table's length, its number of integer keys, or all the numbers of a sequence at once. Each
 * step also has a test, which says how a launch compares its value. The anchors are a weak table of the keys and
 * functions that a launch needs to repeat the steps.
 *
 * The compiler is given step numbers in place of tables, strings and functions. A script therefore cannot use a guard
 * to reach the private state of a host that has left out the debug library. */
#include "binding/lua_kernel/upvalues.h"

#include "binding/base/table.h"
#include "driver/invariant.h"

#include <limits.h>
#include <string.h>

/* FREE_READS values fit the stack space that Lua guarantees a C function, in addition to what a launch keeps there. */
enum { MAX_READS = 4096, FREE_READS = 6 };

/* BY_ANCHOR gives a value that the compiler supplied. BY_NUMBERS gives whether a sequence still equals its snapshot. */
typedef enum Route {
  BY_UPVALUE,
  BY_KEY,
  BY_KEY_AT_STEP,
  BY_GLOBAL_NAME,
  BY_METATABLE,
  BY_LENGTH,
  BY_KEY_COUNT,
  BY_NUMBERS,
  BY_ANCHOR
} Route;

/* A table is tested only for its type, because each field read from it is a step of its own; but one that an earlier
 * step gave too must again be the same as that. Strings and builtins are kept alive, so comparing addresses is enough.
 * Other functions, and pinned tables, are held weakly, since they may refer to a context. The tests from SAME_INTEGER
 * on imply the type. Those of hidden arguments accept any value of their sort, and keep it. */
typedef enum Test {
  SAME_TYPE,
  ANY_FLOAT,
  ANY_NARROW_INTEGER,
  ANY_INTEGER,
  SAME_FLOAT,
  SAME_BOOLEAN,
  SAME_INTEGER,
  SAME_ADDRESS,
  SAME_AS_STEP,
  SAME_WEAK_VALUE
} Test;

/* A number's bits, so that NaN is itself and -0.0 is not 0.0. */
typedef struct Number {
  lua_Integer bits;
  bool is_integer;
} Number;

typedef struct Read {
  Route route;
  Test test;
  int type, from, number; /* `number` is the upvalue's, the key's step, or the snapshot's length */
  bool is_globals;        /* it is an upvalue named _ENV */
  union {
    lua_Integer integer;
    lua_Number real;
    const void *address;
  } expected;
  const Number *snapshot;
} Read;

struct UpvalueGuard {
  Read *reads; /* step n is reads[n - 1] */
  int count, capacity;
  bool sealed;
  int hidden_count, hidden[LUACUDA_MAX_HIDDEN]; /* their steps */
};

/* SEEN maps each step to its value, and each table, string and function to its first step. ANCHORS has weak values: a
 * step's key at its number, and its function or pinned table at minus that. SNAPSHOTS keeps each step's snapshot. */
enum { READS = 1, SEEN, ANCHORS, SNAPSHOTS, USER_VALUES = SNAPSHOTS };

static const char metatable_name[] = "cuda.gpu.upvalue_guard";

static UpvalueGuard *check_guard(lua_State *L) {
  UpvalueGuard *guard = luaL_checkudata(L, 1, metatable_name);
  luaL_argcheck(L, !guard->sealed, 1, "the guard is sealed and records no more reads");
  return guard;
}

/* Pushes the value at the step in `arg`, which must be of `type` unless that is LUA_TNONE. */
static int push_step(lua_State *L, const UpvalueGuard *guard, int arg, int type) {
  lua_Integer step = luaL_checkinteger(L, arg);
  luaL_argcheck(L, step >= 0 && step <= guard->count, arg, "no such step");
  lua_getiuservalue(L, 1, SEEN);
  luaL_argcheck(L, lua_rawgeti(L, -1, step) == type || type == LUA_TNONE, arg, "the step is of another type");
  lua_remove(L, -2);
  return (int)step;
}

static void make_room(lua_State *L, UpvalueGuard *guard) {
  while (guard->count == guard->capacity) { /* again, if a finalizer has used the guard meanwhile */
    int capacity = guard->capacity ? 2 * guard->capacity : 16;
    if (capacity > MAX_READS)
      luaL_error(L, "a kernel may read %d upvalues and fields at most; wrap larger tables in gpu.constant", MAX_READS);
    Read *reads = lua_newuserdatauv(L, (size_t)capacity * sizeof *reads, 0);
    if (capacity <= guard->capacity) {
      lua_pop(L, 1);
      continue;
    }
    if (guard->count) memcpy(reads, guard->reads, (size_t)guard->count * sizeof *reads);
    lua_setiuservalue(L, 1, READS);
    guard->reads = reads;
    guard->capacity = capacity;
  }
}

static UpvalueGuard *check_guard_with_room(lua_State *L) {
  make_room(L, check_guard(L));
  return check_guard(L);
}

static void set_anchor(lua_State *L, lua_Integer slot, int index) {
  lua_getiuservalue(L, 1, ANCHORS);
  lua_pushvalue(L, index);
  lua_rawseti(L, -2, slot);
  lua_pop(L, 1);
}

static void choose_test(lua_State *L, Read *read, int value) {
  if (lua_isinteger(L, value)) {
    read->test = SAME_INTEGER;
    read->expected.integer = lua_tointeger(L, value);
  } else if (read->type == LUA_TNUMBER) {
    read->test = SAME_FLOAT;
    read->expected.real = lua_tonumber(L, value);
  } else if (read->type == LUA_TBOOLEAN) {
    read->test = SAME_BOOLEAN;
    read->expected.integer = lua_toboolean(L, value);
  } else if (read->type == LUA_TSTRING || read->type == LUA_TFUNCTION) {
    read->test = read->type == LUA_TSTRING ? SAME_ADDRESS : SAME_WEAK_VALUE;
    read->expected.address = lua_topointer(L, value);
  }
}

/* Stores the value on top as that of `step`. Returns to Lua the step, the type, and either the value itself (a number
 * or boolean) or the first step that gave it (a table, string or function). */
static int describe(lua_State *L, int step) {
  int value = lua_gettop(L), type = lua_type(L, value), seen = value + 1;
  bool is_object = type == LUA_TTABLE || type == LUA_TSTRING || type == LUA_TFUNCTION;
  lua_getiuservalue(L, 1, SEEN);
  lua_pushvalue(L, value);
  lua_rawseti(L, seen, step);
  lua_pushinteger(L, step);
  lua_pushnil(L);
  lua_pushvalue(L, value);
  if (is_object && lua_rawget(L, seen) == LUA_TNIL) {
    lua_pushvalue(L, value);
    lua_pushinteger(L, step);
    lua_rawset(L, seen);
    lua_copy(L, seen + 1, -1);
  } else if (!is_object && type != LUA_TNUMBER && type != LUA_TBOOLEAN) {
    lua_copy(L, seen + 2, -1);
  }
  lua_pushstring(L, lua_typename(L, type));
  lua_replace(L, seen + 2);
  return 3;
}

/* Records a read that gave the value on top. */
static int record(lua_State *L, UpvalueGuard *guard, Read read) {
  int value = lua_gettop(L), step = guard->count + 1;
  LUACUDA_ASSERT(guard->count < guard->capacity && read.from < step);
  read.type = lua_type(L, value);
  choose_test(L, &read, value);
  if (read.test == SAME_WEAK_VALUE) set_anchor(L, -step, value);
  guard->reads[guard->count++] = read;
  int results = describe(L, step);
  if (read.type == LUA_TTABLE && lua_tointeger(L, -1) != step) {
    guard->reads[step - 1].test = SAME_AS_STEP;
    guard->reads[step - 1].expected.integer = lua_tointeger(L, -1);
  }
  return results;
}

/* guard:subject() -> step, type, identity */
static int guard_subject(lua_State *L) {
  check_guard(L);
  lua_getiuservalue(L, 1, SEEN);
  lua_rawgeti(L, -1, 0);
  return describe(L, 0);
}

/* guard:upvalue(step, number) -> step, type, content */
static int guard_upvalue(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  lua_Integer number = luaL_checkinteger(L, 3);
  int from = push_step(L, guard, 2, LUA_TFUNCTION);
  const char *name = lua_iscfunction(L, -1) || number < 1 || number > 255 ? NULL : lua_getupvalue(L, -1, (int)number);
  if (!name) return luaL_argerror(L, 3, "no such upvalue");
  Read read = {.route = BY_UPVALUE, .from = from, .number = (int)number, .is_globals = strcmp(name, "_ENV") == 0};
  return record(L, guard, read);
}

/* guard:field(step, key) -> step, type, content */
static int guard_field(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  int type = lua_type(L, 3);
  luaL_argexpected(L, type == LUA_TSTRING || type == LUA_TNUMBER || type == LUA_TBOOLEAN, 3, "a constant");
  int from = push_step(L, guard, 2, LUA_TTABLE);
  set_anchor(L, guard->count + 1, 3);
  lua_pushvalue(L, 3);
  lua_rawget(L, -2);
  return record(L, guard, (Read){.route = BY_KEY, .from = from});
}

/* guard:global(step, name) -> step, type, content. The only read that honours an __index function. */
static int guard_global(lua_State *L) {
  UpvalueGuard *guard = check_guard(L);
  luaL_checktype(L, 3, LUA_TSTRING);
  int from = push_step(L, guard, 2, LUA_TTABLE);
  luaL_argcheck(L, guard->reads[from - 1].is_globals, 2, "the step is not an _ENV");
  lua_pushvalue(L, 3);
  lua_gettable(L, -2);
  check_guard_with_room(L);
  set_anchor(L, guard->count + 1, 3);
  return record(L, guard, (Read){.route = BY_GLOBAL_NAME, .from = from});
}

/* guard:field_at(step, step of the key) -> step, type, content */
static int guard_field_at(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  luaL_checkany(L, 3);
  int from = push_step(L, guard, 2, LUA_TTABLE);
  int key = push_step(L, guard, 3, LUA_TSTRING);
  lua_rawget(L, -2);
  return record(L, guard, (Read){.route = BY_KEY_AT_STEP, .from = from, .number = key});
}

/* guard:metatable(step) -> step, type */
static int guard_metatable(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  int from = push_step(L, guard, 2, LUA_TTABLE);
  if (!lua_getmetatable(L, -1)) lua_pushnil(L);
  return record(L, guard, (Read){.route = BY_METATABLE, .from = from});
}

/* guard:length(step) -> step, type, length */
static int guard_length(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  int from = push_step(L, guard, 2, LUA_TTABLE);
  lua_pushinteger(L, (lua_Integer)lua_rawlen(L, -1));
  return record(L, guard, (Read){.route = BY_LENGTH, .from = from});
}

static lua_Integer count_integer_keys(lua_State *L, int index) {
  lua_Integer count = 0;
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) count += lua_isinteger(L, -2);
  return count;
}

/* guard:count_keys(step) -> step, type, how many integer keys the table has */
static int guard_count_keys(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  int from = push_step(L, guard, 2, LUA_TTABLE);
  lua_pushinteger(L, count_integer_keys(L, -1));
  return record(L, guard, (Read){.route = BY_KEY_COUNT, .from = from});
}

/* guard:other_keys(step, length) -> a list of the table's integer keys outside 1 to `length`. It records no read. */
static int guard_other_keys(lua_State *L) {
  lua_Integer length = luaL_checkinteger(L, 3), count = 0;
  push_step(L, check_guard(L), 2, LUA_TTABLE);
  lua_newtable(L);
  int keys = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, keys - 1); lua_pop(L, 1)) {
    if (!lua_isinteger(L, -2) || (lua_tointeger(L, -2) >= 1 && lua_tointeger(L, -2) <= length)) continue;
    lua_pushvalue(L, -2);
    lua_rawseti(L, keys, ++count);
  }
  return 1;
}

static inline Number number_at(lua_State *L, int index) {
  if (lua_isinteger(L, index)) return (Number){lua_tointeger(L, index), true};
  Read read = {.expected.real = lua_tonumber(L, index)};
  return (Number){read.expected.integer, false};
}

/* guard:numbers(step, min) -> a copy of the table's values up to the first nil; nothing unless they are all numbers,
 * and there are at least `min`. */
static int guard_numbers(lua_State *L) {
  lua_Integer min = luaL_optinteger(L, 3, 0);
  int from = push_step(L, check_guard(L), 2, LUA_TTABLE), source = lua_gettop(L), count = 0;
  lua_newtable(L);
  while (count < INT_MAX - 1 && lua_rawgeti(L, source, count + 1) == LUA_TNUMBER) lua_rawseti(L, source + 1, ++count);
  if (!lua_isnil(L, -1) || count < min) return 0;
  Number *snapshot = lua_newuserdatauv(L, (size_t)count * sizeof *snapshot, 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, source + 1, i + 1);
    snapshot[i] = number_at(L, -1);
    lua_pop(L, 1);
  }
  UpvalueGuard *guard = check_guard_with_room(L);
  lua_getiuservalue(L, 1, SNAPSHOTS);
  lua_rotate(L, -2, 1);
  lua_rawseti(L, -2, guard->count + 1);
  lua_pushboolean(L, 1);
  record(L, guard, (Read){.route = BY_NUMBERS, .from = from, .number = count, .snapshot = snapshot});
  lua_pushvalue(L, source + 1);
  return 1;
}

/* guard:given(value) -> step, type, content. Starts from a table or a function that the caller keeps alive. */
static int guard_given(lua_State *L) {
  UpvalueGuard *guard = check_guard_with_room(L);
  luaL_argexpected(L, lua_istable(L, 2) || lua_isfunction(L, 2), 2, "a table or a function");
  lua_settop(L, 2);
  set_anchor(L, guard->count + 1, 2);
  return record(L, guard, (Read){.route = BY_ANCHOR});
}

/* Makes the step of the table on top test for that very table. */
static void pin(lua_State *L, UpvalueGuard *guard, int step) {
  if (guard->reads[step - 1].test != SAME_TYPE) return;
  set_anchor(L, -step, lua_gettop(L));
  guard->reads[step - 1].test = SAME_WEAK_VALUE;
}

/* guard:pin(step) */
static int guard_pin(lua_State *L) {
  UpvalueGuard *guard = check_guard(L);
  pin(L, guard, push_step(L, guard, 2, LUA_TTABLE));
  return 0;
}

/* guard:lookup(step, choices) -> choices[the step's value]. The caller already holds any function found there, so the
 * guard may keep it alive and compare it by address. A table that is found there is pinned. */
static int guard_lookup(lua_State *L) {
  UpvalueGuard *guard = check_guard(L);
  luaL_checktype(L, 3, LUA_TTABLE);
  int step = push_step(L, guard, 2, LUA_TNONE);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, 3) == LUA_TNIL || !step) return 1;
  lua_pushvalue(L, -2);
  if (lua_istable(L, -1)) pin(L, guard, step);
  if (lua_isfunction(L, -1)) guard->reads[step - 1].test = SAME_ADDRESS;
  lua_pop(L, 1);
  return 1;
}

static inline bool is_narrow(lua_Integer n) { return n >= -LUACUDA_NARROW && n <= LUACUDA_NARROW; }

/* guard:hide(step) -> the slot of the hidden argument that the step's number becomes */
static int guard_hide(lua_State *L) {
  UpvalueGuard *guard = check_guard(L);
  int step = push_step(L, guard, 2, LUA_TNUMBER);
  Read *read = &guard->reads[step - 1];
  luaL_argcheck(L, guard->hidden_count < LUACUDA_MAX_HIDDEN, 2, "there are too many hidden arguments");
  read->test = !lua_isinteger(L, -1) ? ANY_FLOAT : is_narrow(read->expected.integer) ? ANY_NARROW_INTEGER : ANY_INTEGER;
  guard->hidden[guard->hidden_count++] = step;
  lua_pushinteger(L, LUACUDA_MAX_ARGUMENTS + guard->hidden_count);
  return 1;
}

int luacuda_hidden_count(const UpvalueGuard *guard) { return guard->hidden_count; }

bool luacuda_hidden_is_integer(const UpvalueGuard *guard, int hidden) {
  return guard->reads[guard->hidden[hidden] - 1].test != ANY_FLOAT;
}

lua_Integer luacuda_hidden_bits(const UpvalueGuard *guard, int hidden) {
  return guard->reads[guard->hidden[hidden] - 1].expected.integer;
}

typedef struct Dump {
  char *bytes; /* NULL while the dump is only measured */
  size_t size;
} Dump;

static int write_dump(lua_State *L, const void *bytes, size_t size, void *data) {
  (void)L;
  Dump *dump = data;
  if (dump->bytes && size) memcpy(dump->bytes + dump->size, bytes, size);
  dump->size += size;
  return 0;
}

/* guard:dump(step) -> bytecode, or nil for a C function
 * Lua 5.4 and 5.5 differ in what a writer may leave on the stack, so the dump is measured first and then copied. */
static int guard_dump(lua_State *L) {
  push_step(L, check_guard(L), 2, LUA_TFUNCTION);
  if (!lua_isfunction(L, -1) || lua_iscfunction(L, -1)) {
    lua_pushnil(L);
    return 1;
  }
  int function = lua_gettop(L);
  Dump dump = {NULL, 0};
  lua_dump(L, write_dump, &dump, 0);
  luaL_Buffer buffer;
  dump = (Dump){luaL_buffinitsize(L, &buffer, dump.size), 0};
  lua_pushvalue(L, function);
  lua_dump(L, write_dump, &dump, 0);
  lua_pop(L, 1);
  luaL_pushresultsize(&buffer, dump.size);
  return 1;
}

static void push_metatable(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"subject", guard_subject},
      {"upvalue", guard_upvalue},
      {"field", guard_field},
      {"field_at", guard_field_at},
      {"lookup", guard_lookup},
      {"dump", guard_dump},
      {"metatable", guard_metatable},
      {"global", guard_global},
      {"length", guard_length},
      {"numbers", guard_numbers},
      {"given", guard_given},
      {"pin", guard_pin},
      {"other_keys", guard_other_keys},
      {"count_keys", guard_count_keys},
      {"hide", guard_hide},
      {NULL, NULL},
  };
  if (luaL_getmetatable(L, metatable_name) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_createtable(L, 0, 4);
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  lua_pushliteral(L, "v");
  lua_setfield(L, -2, "__mode"); /* for the anchors, which share it */
  luacuda_set_boolean(L, "__metatable", 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, metatable_name);
}

int luacuda_new_guard(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  push_metatable(L);
  UpvalueGuard *guard = lua_newuserdatauv(L, sizeof *guard, USER_VALUES);
  *guard = (UpvalueGuard){.sealed = false};
  lua_newtable(L);
  lua_pushvalue(L, 1);
  lua_rawseti(L, -2, 0);
  lua_setiuservalue(L, 3, SEEN);
  lua_createtable(L, 16, 4); /* the keys have gaps, but a launch finds them sooner in an array */
  lua_pushvalue(L, 2);
  lua_setmetatable(L, -2);
  lua_setiuservalue(L, 3, ANCHORS);
  lua_newtable(L);
  lua_setiuservalue(L, 3, SNAPSHOTS);
  lua_pushvalue(L, 2);
  lua_setmetatable(L, 3);
  return 1;
}

const UpvalueGuard *luacuda_seal_guard(lua_State *L, int index) {
  UpvalueGuard *guard = luaL_testudata(L, index, metatable_name);
  if (!guard || guard->sealed) return NULL;
  lua_newtable(L);
  guard->sealed = true;
  lua_getiuservalue(L, index, SEEN);
  for (int step = 1; step <= guard->count; step++) {
    if (guard->reads[step - 1].test != SAME_ADDRESS) continue;
    lua_rawgeti(L, -1, step);
    lua_rawseti(L, -3, step);
  }
  lua_pop(L, 1);
  lua_setiuservalue(L, index, SEEN);
  return guard;
}

void luacuda_push_guard_anchors(lua_State *L, int index) { lua_getiuservalue(L, index, ANCHORS); }

/* Whether the table at `index` holds the numbers of a snapshot, and then nil. */
static bool matches_snapshot(lua_State *L, int index, const Read *read) {
  bool same = true;
  for (int i = 0; same && i < read->number; i++) {
    same = lua_rawgeti(L, index, i + 1) == LUA_TNUMBER;
    Number now = number_at(L, -1);
    same = same && now.bits == read->snapshot[i].bits && now.is_integer == read->snapshot[i].is_integer;
    lua_pop(L, 1);
  }
  same = lua_rawgeti(L, index, read->number + 1) == LUA_TNIL && same;
  lua_pop(L, 1);
  return same;
}

static bool repeat_rare_read(lua_State *L, const Read *read, int step) {
  if (read->route == BY_LENGTH)
    lua_pushinteger(L, (lua_Integer)lua_rawlen(L, read->from - step));
  else if (read->route == BY_KEY_COUNT)
    lua_pushinteger(L, count_integer_keys(L, read->from - step));
  else if (read->route == BY_NUMBERS)
    lua_pushboolean(L, matches_snapshot(L, read->from - step, read));
  else if (read->route == BY_ANCHOR)
    lua_rawgeti(L, -step, step);
  else if (!lua_getmetatable(L, read->from - step))
    lua_pushnil(L);
  return lua_type(L, -1) == read->type;
}

/* Pushes what a read gives now, and tells whether its type may be right. Each call of Lua's API shows in the cost of a
 * launch, so indices are relative: step n lies n slots above the anchors. */
static inline bool repeat_read(lua_State *L, const Read *read, int step, int subject) {
  if (read->route == BY_UPVALUE) {
    if (lua_getupvalue(L, read->from ? read->from - step : subject, read->number))
      return read->test >= SAME_INTEGER || lua_type(L, -1) == read->type;
    lua_pushnil(L);
    return false;
  }
  if (read->route >= BY_METATABLE) return repeat_rare_read(L, read, step);
  if (read->route == BY_KEY_AT_STEP)
    lua_pushvalue(L, read->number - step);
  else
    lua_rawgeti(L, -step, step);
  if (read->route == BY_GLOBAL_NAME) return lua_gettable(L, read->from - step - 1) == read->type;
  return lua_rawget(L, read->from - step - 1) == read->type;
}

static inline bool passes_test(lua_State *L, Read *read, int step) {
  if (read->test == SAME_TYPE) return true;
  if (read->test == SAME_ADDRESS) return lua_topointer(L, -1) == read->expected.address;
  if (read->test == SAME_BOOLEAN) return lua_toboolean(L, -1) == read->expected.integer;
  if (read->test == SAME_INTEGER) return lua_isinteger(L, -1) && lua_tointeger(L, -1) == read->expected.integer;
  if (read->test == SAME_AS_STEP) return lua_rawequal(L, -1, (int)read->expected.integer - step - 1);
  if (read->test == SAME_FLOAT) {
    Number now = number_at(L, -1);
    return now.bits == read->expected.integer && !now.is_integer;
  }
  if (read->test <= ANY_INTEGER) {
    Number now = number_at(L, -1);
    read->expected.integer = now.bits;
    return now.is_integer == (read->test != ANY_FLOAT) && (read->test != ANY_NARROW_INTEGER || is_narrow(now.bits));
  }
  bool same = lua_rawgeti(L, -step - 1, -step) != LUA_TNIL && lua_rawequal(L, -1, -2);
  lua_pop(L, 1);
  return same;
}

bool luacuda_upvalues_unchanged(lua_State *L, const UpvalueGuard *guard, int subject) {
  if (guard->count > FREE_READS) luaL_checkstack(L, guard->count + LUA_MINSTACK, "checking a kernel's upvalues");
  Read *read = guard->reads;
  for (int step = 1; step <= guard->count; step++, read++) {
    if (repeat_read(L, read, step, subject) && passes_test(L, read, step)) continue;
    lua_pop(L, step + 1);
    return false;
  }
  return true;
}
