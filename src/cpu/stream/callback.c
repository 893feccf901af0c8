/* Host functions in a stream. They run on a driver thread, from which they may not call the driver. */
#include "cpu/stream/stream.h"

typedef struct {
  Operation operation;
  CUstreamCallback callback; /* one of these two is set */
  CUhostFn function;
  CUstream stream;
  void *data;
} Callback;

static CUresult run_callback(const Operation *operation, Execution *execution) {
  const Callback *call = (const Callback *)operation;
  Thread *thread = luacuda_thread();
  if (execution->status != CUDA_SUCCESS) luacuda_explain("%s", execution->context->fault_text);
  thread->in_callback = true;
  if (call->callback)
    call->callback(call->stream, execution->status, call->data);
  else
    call->function(call->data);
  thread->in_callback = false;
  return CUDA_SUCCESS;
}

static const OperationKind callback_kind = {
    .run = run_callback, .uncapturable = "a stream callback", .after_fault = true, .on_driver_thread = true};
static const OperationKind function_kind = {.run = run_callback, .on_driver_thread = true};

static CUresult submit(Callback call) {
  ENTER_CONTEXT(context);
  if (!call.callback && !call.function) return FAIL(CUDA_ERROR_INVALID_VALUE, "the function is NULL");
  Stream *stream = NULL;
  TRY(luacuda_stream_for_work(context, call.stream, &stream));
  Callback *queued = luacuda_operation_new(call.callback ? &callback_kind : &function_kind, sizeof *queued);
  if (!queued) return FAIL_HOST_MEMORY();
  call.operation = queued->operation;
  *queued = call;
  TRY(luacuda_stream_add(stream, &queued->operation));
  /* This must report success. On failure the caller would free `data`, but the function is already queued and will
   * receive it. */
  (void)luacuda_queue_throttle(stream);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags) {
  if (flags != 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be 0, not %u", flags);
  return submit((Callback){.callback = callback, .stream = stream, .data = data});
}

CUresult CUDAAPI cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
  return submit((Callback){.function = function, .stream = stream, .data = data});
}
