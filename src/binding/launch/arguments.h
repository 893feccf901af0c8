/* Checks a launch's arguments against the kernel's signature, and packs them as the driver takes them. */
#ifndef LUACUDA_BINDING_LAUNCH_ARGUMENTS_H
#define LUACUDA_BINDING_LAUNCH_ARGUMENTS_H

#include "binding/context/context.h"
#include "binding/image/signature.h"
#include "binding/lifetime/in_flight.h"

/* A parameter, with what its check needs worked out beforehand. */
typedef struct Slot {
  Parameter parameter;
  uint16_t scalars;     /* of a pointer: a bit for each Scalar that its buffer may hold */
  uint8_t channels;     /* of a pointer: how many that buffer must have, or 0 for any number */
  uint8_t misalignment; /* of a pointer: the bits that must be clear in its address */
  lua_Integer min, max;
} Slot;

typedef struct Slots {
  const char *kernel; /* its name */
  FaultTable *faults; /* where its checked pitched<T> parameters report, or NULL */
  int count;
  size_t size; /* where the last parameter ends */
  Slot slots[];
} Slots;

/* Room for any kernel's parameters, and for storing the last one as 8 bytes whatever its size. */
typedef struct PackedArguments {
  _Alignas(16) unsigned char bytes[MAX_PARAMETER_BYTES + 8];
} PackedArguments;

/* Pushes a userdata with the slots of a laid-out signature and a copy of the kernel's name. */
Slots *luacuda_new_slots(lua_State *L, const Signature *signature, const char *kernel);

/* Pushes the signature as mod:kernel takes it. */
const char *luacuda_push_signature(lua_State *L, const Slots *slots);

/* The ticket (order/fault_record.h) of the launch that has begun in `timeline`. */
static inline uint64_t luacuda_launch_ticket(const Timeline *timeline) {
  return timeline->recording ? luacuda_graph_ticket(&timeline->recording->replays) : luacuda_ticket(timeline);
}

/* Packs the values at `first` to `last` for a kernel in `ctx`, and marks their objects as in use on `timeline`.
 * Allocates nothing, unless to raise. */
void luacuda_pack_arguments(lua_State *L, const Slots *slots, int first, int last, const Context *ctx,
                            Timeline *timeline, PackedArguments *packed);

#endif
