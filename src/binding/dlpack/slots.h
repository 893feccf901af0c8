/* Storage for exported tensors, which can tell a stale pointer from a live one. Any thread may call these. */
#ifndef LUACUDA_BINDING_DLPACK_SLOTS_H
#define LUACUDA_BINDING_DLPACK_SLOTS_H

enum { LUACUDA_SLOT_SIZE = 248 };

typedef enum SlotState {
  SLOT_DELETED,
  SLOT_OFFERED, /* nobody in luacuda has taken it */
  SLOT_TAKEN,   /* by an import, or by whoever is deleting it */
  SLOT_FOREIGN  /* the pointer is not ours */
} SlotState;

/* LUACUDA_SLOT_SIZE zeroed bytes in the state SLOT_OFFERED, at an address that is never used again; or NULL. */
void *luacuda_new_slot(void);

/* Takes a slot that is on offer, and returns the state that it found. `pointer` may be anything. */
SlotState luacuda_take_slot(void *pointer);

/* Call one of these after taking a slot. The first returns it to SLOT_OFFERED, and the second deletes it. */
void luacuda_offer_slot(void *slot);
void luacuda_delete_slot(void *slot);

#endif
