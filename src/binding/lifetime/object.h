/* The lifetime of every object that a script can hold: contexts, streams, buffers, modules and the rest.
 *
 * An *object* is a C struct that starts with an Object, and its *kind* is its class. Scripts see only its *handle*, a
 * small userdata whose finalizer closes the object. The struct is a second userdata, which a registry reference keeps
 * alive until the object is released. They are separate because Lua skips a finalizer when it is out of memory or C
 * stack, and the lists that link the structs must stay valid even then. A pointer to an object is valid, whether or not
 * it is open, while its handle or a descendant's handle is reachable.
 *
 * Objects form trees, usually with a context at the root. A child keeps its parent alive, and a parent closes its
 * children first. An object goes through these steps:
 *
 *   created    It is closed and owns nothing, so an error here leaks nothing.
 *   opened     It owns its driver resource, and is in its parent's list of children (`link` is set).
 *   closed     Any use of it raises an error. Queued work may still be using the resource.
 *   deferred   Only if the release cannot happen yet: it waits in the state's `deferred` list.
 *   released   The resource is freed, and `link` is NULL again.
 *
 * Any Lua allocation can run a finalizer, which can close any object. A constructor therefore has this form:
 *
 *   Module *module = luacuda_new_object(L, &module_kind, 1);   allocate first,
 *   luacuda_check_open(L, &ctx->object);                       check again, and allocate nothing after that
 *   LUACUDA_CALL(L, ctx->handle, cuModuleLoadData, &module->handle, image);
 *   return luacuda_opened(&module->object); */
#ifndef LUACUDA_BINDING_LIFETIME_OBJECT_H
#define LUACUDA_BINDING_LIFETIME_OBJECT_H

#include "binding/base/error.h"
#include "binding/order/uses.h"

typedef struct Object Object;

/* A read-only field. `push` pushes its value, and is called on closed objects too. */
typedef struct Field {
  const char *name;
  void (*push)(lua_State *L, Object *object);
} Field;

/* The class of an object. Its methods are not listed here: each file adds its own with luacuda_add_methods. */
typedef struct Kind {
  const char *name; /* what cuda.type gives */
  size_t size;      /* of the struct, which starts with an Object */
  const Field *fields;
  /* Frees what the object owns. It is called after the children are released and the queued work on the object has
   * stopped. It must not raise or allocate Lua memory, and must call the driver through LUACUDA_TRY, which does nothing
   * after a fork. NULL if there is nothing to free. */
  void (*release)(lua_State *L, Object *object);
  /* Pushes the text for __tostring that follows the kind's name. May be NULL. */
  void (*describe)(lua_State *L, Object *object);
  /* Returns the 64 bits that a kernel receives for the object. NULL if this kind cannot be a kernel argument. */
  uint64_t (*kernel_argument)(const Object *object);
  /* Returns the object's memory. NULL for a kind that has none, whose uses are tracked under the address of its
   * struct. */
  Region (*region)(const Object *object);
  /* Called whenever the object is marked as in use, to mark the objects that it depends on too. It must not run a
   * finalizer. May be NULL. */
  void (*mark_dependencies)(lua_State *L, int index, Object *object, Timeline *timeline);
  const char *index_advice; /* what to do in place of indexing with a number, which then raises. May be NULL */
  lua_CFunction finalize;   /* in place of the usual __gc, or NULL */
  lua_CFunction close;      /* in place of the usual close and __close, or NULL */
  bool frees_nothing;       /* so `release` need not wait for a graph capture to end */
  bool release_may_block;   /* the driver may wait for the whole device in it */
  bool is_cheap;            /* making one never waits, however many releases are deferred */
  bool has_own_metatable;   /* each object has, which makes it larger but its methods quicker to call */
  size_t overhead;          /* nominal bytes that each holds in the driver (overhead.h), or 0 */
} Kind;

/* Whether an object is open and, if not, why. The reason selects the error message. */
typedef enum Liveness {
  OBJECT_CLOSED,
  OBJECT_OPEN,
  OBJECT_PARENT_CLOSED,
  OBJECT_CONTEXT_CLOSED,
  OBJECT_CONTENT_CLOSED, /* a graph, one of whose buffers or modules was closed */
  OBJECT_REVOKED,
} Liveness;

/* Records that a graph uses a resource. The graph owns the record, which is also in the resource's `graphs` list. */
typedef struct GraphUse {
  Object *graph, *resource; /* the resource is NULL once it is closed */
  Region region;
  Access access;
  Shortcut shortcut;
  struct GraphUse *next_of_graph, *next, **link;
} GraphUse;

struct Object {
  const Kind *kind;
  Liveness liveness;
  bool has_owner;         /* it borrows from the Lua value in its LUACUDA_PAYLOAD slot */
  bool is_anchored;       /* in_flight.c is keeping that value alive */
  bool was_used;          /* of a resource: it has been marked as in use */
  bool release_may_block; /* copied from its kind; a constructor may change it */
  bool is_freed_in_order; /* the free is queued behind its uses, so the host need not wait for them */
  bool is_temporary;      /* allocated during a capture; closing it there leaves its memory to the graph */
  bool is_read_only;      /* of a resource: it was lent on those terms */
  bool is_overdue;        /* closed during a capture, and to be released as soon as that ends */
  Shortcut shortcut;
  State *state;
  struct Context *context; /* the one that it is or belongs to, or NULL */

  /* The *resource* is the object whose memory queued work really uses. It is the object itself by default, the
   * allocation for a view, and the module for a kernel. */
  Object *resource;
  Object *also_uses;      /* a list of objects that are in use whenever it is, such as a module's texture references */
  GraphUse *graphs;       /* of a resource */
  Timeline *own_timeline; /* of a stream or a context: the object is in use while this timeline is pending */
  CUevent ready;          /* of a resource: its producer's event, which all work on it must follow. May be NULL */
  size_t bytes;           /* of driver memory that it owns; set it before luacuda_opened */
  size_t overhead;        /* these two belong to overhead.c */
  Overhead *tally;

  Object *parent, *first_child, *next_sibling, **link;
  Object *next_deferred, **deferred_link; /* the link is NULL unless its release is deferred */
  int anchor;
  Object **userdata; /* the memory of its handle */
};

/* A handle's user values. LUACUDA_PAYLOAD is free for each kind's own use. Only an object whose parent has a parent
 * has LUACUDA_ROOT, which holds its context. */
enum { LUACUDA_BODY = 1, LUACUDA_PARENT, LUACUDA_PAYLOAD, LUACUDA_ROOT };

/* Pushes a new, zeroed, closed object, whose parent is the object at index `parent`, or none for 0. It may run
 * finalizers. */
void *luacuda_new_object(lua_State *L, const Kind *kind, int parent);

/* Opens an object that now owns its resource. Its parent must be open. Cannot fail. Returns 1, for a lua_CFunction to
 * return. */
int luacuda_opened(Object *object);

/* The object at `index`, of any kind and open or not, else NULL. */
static inline Object *luacuda_to_object(lua_State *L, int index);

/* The same, but quicker for an object that has been seen lately, as the arguments of a launch usually have. */
static inline Object *luacuda_to_argument(lua_State *L, State *state, int index);

/* The open object of that kind at `arg`, or an error. */
static inline void *luacuda_check_object(lua_State *L, int arg, const Kind *kind);

static inline void luacuda_check_open(lua_State *L, const Object *object);

/* Says when a closed object may be released, and whether to wait for its work. A release that the mode does not allow
 * is deferred. The order matters: each mode allows more than the one before. */
typedef enum ReleaseMode {
  RELEASE_BY_COLLECTOR,   /* not now; the object's finalizer will release it */
  RELEASE_NEVER_BLOCKING, /* if its work is done, and a free that may block finds every stream idle */
  RELEASE_IF_DONE,        /* if its work is done */
  RELEASE_AFTER_WAITING,  /* after waiting for its work, unless the wait fails and the work may still be running */
  RELEASE_REGARDLESS,     /* after waiting, even if that fails, unless it gave up: its context or loan is ending */
} ReleaseMode;

/* Closes an object and its descendants, after waiting for the queued work that uses them. Never raises. */
void luacuda_close_object(lua_State *L, Object *object, Liveness reason);

/* Like luacuda_close_object, but defers the release where that would block. Finalizers and temporaries use it. */
void luacuda_drop_object(lua_State *L, Object *object);

/* Releases the deferred objects that `mode` allows. Runs no Lua code. */
void luacuda_release_deferred(lua_State *L, State *state, ReleaseMode mode);

/* Like luacuda_release_deferred, for calls that may be frequent. While streams are busy, a long list that could not be
 * released is scanned only now and then. */
void luacuda_offer_release(lua_State *L, State *state, ReleaseMode mode);

/* Keeps the number of deferred releases bounded. Call it before making an object whose release could be deferred. */
void luacuda_limit_deferred(lua_State *L, State *state);

/* Raises not_permitted if such an access to the object is a write to a read-only loan. */
void luacuda_check_access(lua_State *L, const Object *object, Access access);

/* All the addresses under which a resource's uses are tracked. */
Region luacuda_resource_region(const Object *resource);

/* Pushes the handle of the context that the object at `index` belongs to. */
void luacuda_push_owning_context(lua_State *L, int index);

/* The `push` of a `context` field. */
void luacuda_context_field(lua_State *L, Object *object);

/* The rest serves the inline functions. Slot 1 of every handle's metatable holds this variable's address. */

extern const char luacuda_handle_tag;
_Noreturn void luacuda_raise_closed(lua_State *L, const Object *object);
_Noreturn void luacuda_raise_wrong_kind(lua_State *L, int arg, const Kind *kind);

static inline Object *luacuda_to_object(lua_State *L, int index) {
  Object **handle = lua_touserdata(L, index);
  if (!handle || !lua_getmetatable(L, index)) return NULL;
  lua_rawgeti(L, -1, 1);
  bool ours = lua_touserdata(L, -1) == &luacuda_handle_tag;
  lua_pop(L, 2);
  return ours ? *handle : NULL;
}

static inline Object **luacuda_known_slot(State *state, const void *userdata) {
  return &state->known[(uintptr_t)userdata / 16 % KNOWN_HANDLES];
}

Object *luacuda_learn_argument(lua_State *L, State *state, int index);

/* A cached struct is anchored, so it can be read. Its handle is alive too, unless Lua has skipped the finalizer. The
 * last test covers that case, in which another userdata may have taken the handle's address. */
static inline Object *luacuda_to_argument(lua_State *L, State *state, int index) {
  Object **handle = lua_touserdata(L, index), *known = *luacuda_known_slot(state, handle);
  return known && known->userdata == handle && *handle == known ? known : luacuda_learn_argument(L, state, index);
}

static inline void luacuda_check_open(lua_State *L, const Object *object) {
  if (object->liveness != OBJECT_OPEN || luacuda_forked) luacuda_raise_closed(L, object);
}

static inline void *luacuda_check_object(lua_State *L, int arg, const Kind *kind) {
  Object *object = luacuda_to_object(L, arg);
  if (!object || object->kind != kind) luacuda_raise_wrong_kind(L, arg, kind);
  luacuda_check_open(L, object);
  return object;
}

#endif
