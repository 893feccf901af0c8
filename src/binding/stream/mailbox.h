/* A thread-safe queue that tells Lua's thread when queued work has finished. It does not use Lua.
 *
 * The driver runs stream callbacks on its own threads, which must never enter Lua. A callback therefore only puts a
 * *message* in the state's *mailbox*. A message is *expected* from when its callback is queued until the callback runs,
 * and has then *arrived*. Lua's thread later *applies* it, by marking the timeline as completed up to the message's
 * tick, and *takes* it to run its on_done handler.
 *
 * A *wake-up* is a message with no handler. It only makes the mailbox's descriptor readable, so that an event loop
 * resumes a coroutine that is in `await`. */
#ifndef LUACUDA_BINDING_STREAM_MAILBOX_H
#define LUACUDA_BINDING_STREAM_MAILBOX_H

#include "binding/order/timeline.h"

typedef struct Mailbox Mailbox;

/* The `handler` of a wake-up. It is never taken, and keeps the descriptor readable until it is acknowledged. */
enum { LUACUDA_WAKE_ONLY = -1 };

/* Says that a stream has reached a point. */
typedef struct Message {
  int handler;     /* the caller's own number for it */
  CUresult result; /* of the stream */
  CUcontext context;
  Dependency point; /* the stream's timeline and the tick, or zeros if it has none */
} Message;

/* NULL if memory is short. */
Mailbox *luacuda_mailbox_new(void);

/* Closes the mailbox. Callbacks that run later discard their messages, and the last of them frees the mailbox. */
void luacuda_mailbox_close(Mailbox *mailbox);

/* Returns a descriptor that is readable while there are messages or wake-ups, or -1 if none can be opened. */
int luacuda_mailbox_descriptor(Mailbox *mailbox);

/* Queues a callback that sends a message when the work now in `stream` has run. `timeline` is that stream's, or NULL if
 * it has none. */
Status luacuda_mailbox_expect(Mailbox *mailbox, CUcontext context, CUstream stream, Timeline *timeline, int handler);

/* Sends a message at once. Returns false if memory is short. */
bool luacuda_mailbox_post(Mailbox *mailbox, Message message);

/* Applies the messages that have arrived to their timelines, without taking them. */
void luacuda_mailbox_apply(Mailbox *mailbox);

/* Applies the messages and clears the wake-ups. Only an event loop may call this, because it goes on to resume the
 * waiting coroutines. Anywhere else a wake-up would be lost. */
void luacuda_mailbox_acknowledge(Mailbox *mailbox);

/* Returns how many wake-ups have ever arrived, and clears them if that is still `seen`. */
uint64_t luacuda_mailbox_acknowledge_seen(Mailbox *mailbox, uint64_t seen);

/* Takes the oldest message. Returns false if there is none. */
bool luacuda_mailbox_take(Mailbox *mailbox, Message *message);

#endif
