/* An operation is a piece of work that a stream or a graph can hold, such as a copy, a launch or a callback. Each kind
 * of operation has an OperationKind, and a struct that starts with an Operation and holds its arguments. An exported
 * function makes one with luacuda_operation_new and queues it with luacuda_submit. memory/memset.c is an example. */
#ifndef LUACUDA_CPU_STREAM_OPERATION_H
#define LUACUDA_CPU_STREAM_OPERATION_H

#include "cpu/core/context.h"

typedef struct Operation Operation;

/* One execution of an operation: the context that it runs in, and a place for its error text. */
typedef struct {
  const Context *context;
  PtxTask *task;            /* NULL without checks */
  CUresult status;          /* the context's earlier fault, which only `after_fault` operations get to see */
  char report[DETAIL_SIZE]; /* to be filled in on failure */
} Execution;

typedef struct {
  /* Does the work, without the lock, on whichever thread needs it done. A failure becomes the context's fault. A graph
   * runs one operation many times, even on two threads at once, and other operations may be running too. */
  CUresult (*run)(const Operation *operation, Execution *execution);

  /* The rest is optional, and is called with the lock held. */
  CUresult (*prepare)(const Operation *operation, Execution *execution); /* just before `run`, which may then be NULL */
  bool (*ready)(const Operation *operation);                             /* false while it depends on another process */
  void (*clear)(Operation *operation);                                   /* releases what it retained, but not itself */

  const char *uncapturable; /* names the work if no graph may hold it: "a stream callback" */
  bool after_fault;         /* runs even in a context that has faulted */
  bool eager;               /* a worker runs it, and all that it depends on, without waiting to be asked */
  bool on_driver_thread;    /* never runs on one of the client's threads; implies `eager` */
} OperationKind;

/* The first member of each kind's struct. */
struct Operation {
  const OperationKind *kind;
  size_t size;
  size_t references;
  PtxPosition in_graph; /* for the checks, if it was captured */
  bool may_run_long;    /* so a query leaves it to a worker */
};

/* A zeroed operation of `size` bytes with one reference; NULL if the host has no memory. */
void *luacuda_operation_new(const OperationKind *kind, size_t size);
void luacuda_operation_release(Operation *operation);

/* Queues the operation on a stream of `context`, or adds it to the stream's capture. Takes over the caller's reference,
 * on failure too. May block if the queue is full, so make it the last thing that an exported function does. */
CUresult luacuda_submit(Context *context, CUstream handle, Operation *operation);

#endif
