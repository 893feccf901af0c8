/* The queue of messages from the driver's threads to Lua's. mailbox.h defines the terms. */
#include "binding/stream/mailbox.h"

#include "driver/invariant.h"

#include <pthread.h>
#include <stdlib.h>

/* Only Lua's thread touches `timeline`, whose count of references is not atomic. */
typedef struct MessageNode {
  Mailbox *mailbox;
  Message message;
  Timeline *timeline;
  struct MessageNode *next, **link;
} MessageNode;

struct Mailbox {
  pthread_mutex_t lock;  /* guards all fields, and the links of the nodes */
  MessageNode *expected; /* in no order */
  MessageNode *arrived, **last_link, *first_unapplied;
  MessageNode *wakeups;  /* wake-ups that have arrived and are not yet applied */
  uint64_t wakeup_count; /* that have ever arrived */
  bool closed, woken, has_wakeup, is_readable;
  Wakeup wakeup;
};

Mailbox *luacuda_mailbox_new(void) {
  Mailbox *mailbox = calloc(1, sizeof *mailbox);
  if (!mailbox) return NULL;
  pthread_mutex_init(&mailbox->lock, NULL);
  mailbox->last_link = &mailbox->arrived;
  return mailbox;
}

/* Unlocks the mailbox, and frees it if it is closed and no callback is outstanding. */
static void unlock_and_free_if_unused(Mailbox *mailbox) {
  bool abandoned = mailbox->closed && !mailbox->expected;
  pthread_mutex_unlock(&mailbox->lock);
  if (!abandoned) return;
  pthread_mutex_destroy(&mailbox->lock);
  free(mailbox);
}

static void stop_expecting(MessageNode *node) {
  LUACUDA_ASSERT(*node->link == node);
  *node->link = node->next;
  if (node->next) node->next->link = node->link;
  node->next = NULL;
}

static void update_descriptor(Mailbox *mailbox) {
  bool readable = mailbox->has_wakeup && (mailbox->arrived || mailbox->woken);
  if (readable && !mailbox->is_readable) luacuda_wakeup_raise(&mailbox->wakeup);
  if (!readable && mailbox->is_readable) luacuda_wakeup_clear(&mailbox->wakeup);
  mailbox->is_readable = readable;
}

static void arrive(Mailbox *mailbox, MessageNode *node) {
  LUACUDA_ASSERT(!mailbox->closed && !node->next && !*mailbox->last_link);
  if (node->message.handler == LUACUDA_WAKE_ONLY) {
    node->next = mailbox->wakeups;
    mailbox->wakeups = node;
    mailbox->woken = true;
    mailbox->wakeup_count++;
  } else {
    if (!mailbox->first_unapplied) mailbox->first_unapplied = node;
    *mailbox->last_link = node;
    mailbox->last_link = &node->next;
  }
  update_descriptor(mailbox);
}

static void CUDAAPI deliver(CUstream stream, CUresult result, void *data) {
  (void)stream;
  MessageNode *node = data;
  Mailbox *mailbox = node->mailbox;
  pthread_mutex_lock(&mailbox->lock);
  stop_expecting(node);
  node->message.result = result;
  if (mailbox->closed)
    free(node);
  else
    arrive(mailbox, node);
  unlock_and_free_if_unused(mailbox);
}

bool luacuda_mailbox_post(Mailbox *mailbox, Message message) {
  MessageNode *node = malloc(sizeof *node);
  if (!node) return false;
  *node = (MessageNode){.message = message};
  pthread_mutex_lock(&mailbox->lock);
  arrive(mailbox, node);
  pthread_mutex_unlock(&mailbox->lock);
  return true;
}

Status luacuda_mailbox_expect(Mailbox *mailbox, CUcontext context, CUstream stream, Timeline *timeline, int handler) {
  MessageNode *node = malloc(sizeof *node);
  if (!node) return (Status){CUDA_ERROR_OUT_OF_MEMORY, "cuStreamAddCallback"};
  *node = (MessageNode){
      .mailbox = mailbox, .message = {.handler = handler, .context = context}, .link = &mailbox->expected};
  if (timeline) {
    node->timeline = luacuda_timeline_share(timeline);
    luacuda_timeline_begin(timeline);
    node->message.point = (Dependency){timeline->id, timeline->last_used};
  }
  pthread_mutex_lock(&mailbox->lock);
  node->next = mailbox->expected;
  if (node->next) node->next->link = &node->next;
  mailbox->expected = node;
  pthread_mutex_unlock(&mailbox->lock);

  Status status = LUACUDA_TRY(context, cuStreamAddCallback, stream, deliver, node, 0);
  if (!status.result) return status;
  pthread_mutex_lock(&mailbox->lock);
  stop_expecting(node);
  pthread_mutex_unlock(&mailbox->lock);
  luacuda_timeline_drop(node->timeline);
  free(node);
  return status;
}

static void apply_message(MessageNode *node) {
  if (node->timeline && !node->message.result) luacuda_timeline_complete(node->timeline, node->message.point.tick);
  luacuda_timeline_drop(node->timeline);
  node->timeline = NULL;
}

static void apply_messages(Mailbox *mailbox) {
  for (MessageNode *node = mailbox->first_unapplied; node; node = node->next) apply_message(node);
  mailbox->first_unapplied = NULL;
  while (mailbox->wakeups) {
    MessageNode *node = mailbox->wakeups;
    mailbox->wakeups = node->next;
    apply_message(node);
    free(node);
  }
}

void luacuda_mailbox_apply(Mailbox *mailbox) {
  pthread_mutex_lock(&mailbox->lock);
  apply_messages(mailbox);
  pthread_mutex_unlock(&mailbox->lock);
}

void luacuda_mailbox_acknowledge(Mailbox *mailbox) {
  pthread_mutex_lock(&mailbox->lock);
  apply_messages(mailbox);
  mailbox->woken = false;
  update_descriptor(mailbox);
  pthread_mutex_unlock(&mailbox->lock);
}

uint64_t luacuda_mailbox_acknowledge_seen(Mailbox *mailbox, uint64_t seen) {
  pthread_mutex_lock(&mailbox->lock);
  uint64_t count = mailbox->wakeup_count;
  if (count == seen) mailbox->woken = false;
  update_descriptor(mailbox);
  pthread_mutex_unlock(&mailbox->lock);
  return count;
}

bool luacuda_mailbox_take(Mailbox *mailbox, Message *message) {
  pthread_mutex_lock(&mailbox->lock);
  apply_messages(mailbox);
  MessageNode *node = mailbox->arrived;
  if (node) mailbox->arrived = node->next;
  if (!mailbox->arrived) mailbox->last_link = &mailbox->arrived;
  update_descriptor(mailbox);
  pthread_mutex_unlock(&mailbox->lock);
  if (!node) return false;
  *message = node->message;
  free(node);
  return true;
}

int luacuda_mailbox_descriptor(Mailbox *mailbox) {
  pthread_mutex_lock(&mailbox->lock);
  if (!mailbox->has_wakeup) mailbox->has_wakeup = luacuda_wakeup_open(&mailbox->wakeup);
  update_descriptor(mailbox);
  int descriptor = mailbox->has_wakeup ? mailbox->wakeup.reader : -1;
  pthread_mutex_unlock(&mailbox->lock);
  return descriptor;
}

void luacuda_mailbox_close(Mailbox *mailbox) {
  pthread_mutex_lock(&mailbox->lock);
  apply_messages(mailbox);
  for (MessageNode *node = mailbox->expected; node; node = node->next) luacuda_timeline_drop(node->timeline);
  while (mailbox->arrived) {
    MessageNode *node = mailbox->arrived;
    mailbox->arrived = node->next;
    free(node);
  }
  if (mailbox->has_wakeup) luacuda_wakeup_close(&mailbox->wakeup);
  mailbox->closed = true;
  unlock_and_free_if_unused(mailbox);
}
