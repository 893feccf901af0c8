/* A list, under one lock, of the captures and the waits for a whole context that are under way. */
#include "binding/order/capture_gate.h"

#include "driver/loader.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t someone_left = PTHREAD_COND_INITIALIZER;
static GatePass *passes;

static bool is_inside(CUcontext context, bool captures) {
  for (const GatePass *pass = passes; pass; pass = pass->next)
    if (pass->context == context && pass->captures == captures) return true;
  return false;
}

static void enter(GatePass *pass, CUcontext context, bool captures) {
  *pass = (GatePass){context, captures, passes};
  passes = pass;
}

void luacuda_gate_enter_to_capture(GatePass *pass, CUcontext context) {
  pthread_mutex_lock(&lock);
  enter(pass, context, true);
  while (is_inside(context, false)) pthread_cond_wait(&someone_left, &lock);
  pthread_mutex_unlock(&lock);
}

/* In a forked child, the lock may belong to a thread that is gone. */
bool luacuda_gate_enter_to_wait(GatePass *pass, CUcontext context) {
  if (luacuda_forked) return false;
  pthread_mutex_lock(&lock);
  bool allowed = !is_inside(context, true);
  if (allowed) enter(pass, context, false);
  pthread_mutex_unlock(&lock);
  return allowed;
}

void luacuda_gate_leave(GatePass *pass) {
  if (luacuda_forked) return;
  pthread_mutex_lock(&lock);
  GatePass **link = &passes;
  while (*link != pass) link = &(*link)->next;
  *link = pass->next;
  pthread_cond_broadcast(&someone_left);
  pthread_mutex_unlock(&lock);
}
