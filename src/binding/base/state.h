/* All that the binding keeps for one lua_State. */
#ifndef LUACUDA_BINDING_BASE_STATE_H
#define LUACUDA_BINDING_BASE_STATE_H

#include "binding/order/schedule.h"
#include "luacuda.h"

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each class of overhead (overhead.h) has a tally of its own, so that one live context does not hide hundreds of
 * dropped modules. */
typedef enum OverheadClass { OVERHEAD_OBJECTS, OVERHEAD_CONTEXTS, OVERHEAD_IPC, OVERHEAD_CLASSES } OverheadClass;

typedef struct Overhead {
  size_t live;
  size_t after_collection; /* what survived the last collection that this tally caused */
} Overhead;

/* What a Lua kernel must allow. The values are bits, so that those of a state and a context combine with `|`. */
enum { KERNELS_INTERRUPTIBLE = 1, KERNELS_RESTRICTED = 2 };

enum { KNOWN_HANDLES = 256, MAX_SPARE_ANCHORS = 512 };

typedef struct State {
  bool closed;     /* lua_close has released everything */
  bool restricted; /* no raw addresses, no driver path, no file access */
  bool has_driver;
  uint8_t kernel_rules;        /* for all of its contexts */
  uint64_t last_unruled_graph; /* graphs with an id up to this one were made before kernels were restricted */

  size_t quota;                  /* the max of `live_bytes` */
  size_t live_bytes;             /* driver memory that open objects own, and those whose release is deferred */
  size_t bytes_after_collection; /* what survived the last full collection */
  size_t bytes_after_step;       /* what survived the last step of the collector that they caused */
  size_t heap_after_collection;  /* the size of Lua's heap after the last step or collection that they caused */
  size_t allowed_garbage;        /* new bytes below this cause neither, because that heap is growing */
  bool steps_free_nothing;       /* the last such step freed no young object */
  Overhead overhead[OVERHEAD_CLASSES];

  struct Object *roots;                    /* objects that have no parent */
  struct Object *deferred, **deferred_end; /* closed objects whose release must wait, oldest first */
  size_t deferred_count;
  int last_offer; /* these three belong to luacuda_offer_release */
  size_t left_by_offer, offers_skipped;
  size_t left_by_limit; /* the deferred releases that luacuda_limit_deferred last left */

  Schedule schedule;
  struct Recording *recordings; /* the captures under way, innermost first; nothing is freed meanwhile */
  /* The number of captures under way plus open guards of stream:use. While it is 0, work goes to the stream that it
   * names. */
  size_t diversions;

  struct Anchor *anchors; /* Lua values that queued work reads */
  size_t anchor_count, anchored_bytes;

  struct Mailbox *mailbox; /* finished stream callbacks */
  bool in_handler;
  luacuda_Interrupter interrupter;
  uint64_t contexts_made, objects_made;
  struct Object *known[KNOWN_HANDLES]; /* a cache for luacuda_to_argument, by the address of the handle */
  int spare_anchors[MAX_SPARE_ANCHORS], spare_anchor_count; /* registry references that released objects had */
  const void *launch_options[6];                            /* the strings that name them */
  char library_source[256];                                 /* how the chunk names of our own Lua files start */
} State;

/* Creates the state unless it exists. `finalizer` runs in lua_close, after that of every object. */
void luacuda_open_state(lua_State *L, lua_CFunction finalizer);

/* The state, or NULL if the module was never opened. Allocates nothing. */
State *luacuda_state(lua_State *L);

/* A cache of Lua values, with weak values and addresses as keys. luacuda_remember pops the value to store.
 * luacuda_recall pushes the stored value and returns whether there was one. */
void luacuda_remember(lua_State *L, const void *key);
bool luacuda_recall(lua_State *L, const void *key);

/* Pushes the registry's table for `key`, made on first use. `mode` is its __mode, or NULL. */
void luacuda_push_registry_table(lua_State *L, const void *key, const char *mode);

#endif
