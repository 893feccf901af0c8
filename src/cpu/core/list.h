/* Intrusive, circular, doubly linked lists. A head and an unlinked member both point at themselves. */
#ifndef LUACUDA_CPU_CORE_LIST_H
#define LUACUDA_CPU_CORE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Link {
  struct Link *previous, *next;
} Link;

/* The `type` whose `member` lies at `pointer`. */
#define CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline void list_init(Link *link) { link->previous = link->next = link; }

static inline bool list_empty(const Link *link) { return link->next == link; }

/* Harmless on a member that is in no list. */
static inline void list_remove(Link *link) {
  link->previous->next = link->next;
  link->next->previous = link->previous;
  list_init(link);
}

/* Moves `link` to the end of `head`, from wherever it was. */
static inline void list_append(Link *head, Link *link) {
  list_remove(link);
  link->previous = head->previous;
  link->next = head;
  head->previous->next = link;
  head->previous = link;
}

#endif
