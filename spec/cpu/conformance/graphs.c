/* Stream capture and graphs. */
#include "harness.h"

static CUstream capturing(unsigned flags, CUstreamCaptureMode mode) {
  CUstream stream = new_stream(flags);
  OK(cuStreamBeginCapture_v2(stream, mode));
  return stream;
}

static CUstream relaxed(void) { return capturing(CU_STREAM_NON_BLOCKING, CU_STREAM_CAPTURE_MODE_RELAXED); }

static CUstreamCaptureStatus status_of(CUstream stream) {
  CUstreamCaptureStatus status = 99;
  OK(cuStreamIsCapturing(stream, &status));
  return status;
}

static CUgraphExec instantiate(CUstream stream) {
  CUgraph graph = NULL;
  CUgraphExec exec = NULL;
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
  OK(cuGraphDestroy(graph));
  return exec;
}

static void ends_spoiled(CUstream stream, const char *cause) {
  CUgraph graph = (CUgraph)stream;
  CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  FAILS(STREAM_CAPTURE_INVALIDATED, cause, cuMemsetD8Async(0, 0, 0, stream));
  FAILS(STREAM_CAPTURE_INVALIDATED, cause, cuStreamEndCapture(stream, &graph));
  CHECK(graph == NULL && status_of(stream) == CU_STREAM_CAPTURE_STATUS_NONE);
  OK(cuStreamSynchronize(stream));
}

static void make_wait(CUstream waiter, CUstream awaited) {
  CUevent event = new_event(0);
  OK(cuEventRecord(event, awaited));
  OK(cuStreamWaitEvent(waiter, event, 0));
  OK(cuEventDestroy_v2(event));
}

static void CUDA_CB add_one(void *word) { ++*(unsigned *)word; }

CASE(captured_work_runs_only_when_launched_and_reads_its_sources_then) {
  CUdeviceptr word = new_word(0);
  unsigned *host = new_pinned(1);
  *host = 10;
  CUstream stream = relaxed();
  CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
  OK(cuLaunchHostFunc(stream, add_one, host));
  OK(cuMemcpyHtoDAsync_v2(word, host, 4, stream));
  CUgraphExec exec = instantiate(stream);
  OK(cuCtxSynchronize());
  CHECK(read_word(word) == 0 && *host == 10);
  OK(cuGraphLaunch(exec, stream));
  OK(cuGraphLaunch(exec, new_stream(CU_STREAM_NON_BLOCKING)));
  OK(cuGraphLaunch(exec, NULL));
  OK(cuGraphExecDestroy(exec));
  CHECK(read_word(word) == 13);
  FAILS(INVALID_VALUE, "executable graph has been destroyed", cuGraphLaunch(exec, NULL));
}

CASE(an_update_changes_later_launches_and_needs_the_same_structure) {
  CUdeviceptr first = new_word(0), second = new_word(0);
  CUstream stream = relaxed();
  OK(cuMemsetD32Async(first, 1, 1, stream));
  CUgraphExec exec = instantiate(stream);
  OK(cuGraphLaunch(exec, NULL));
  for (unsigned steps = 1; steps <= 2; steps++) {
    CUgraph graph = NULL;
    CUgraphNode node = NULL;
    CUgraphExecUpdateResult reason = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    stream = relaxed();
    for (unsigned i = 0; i < steps; i++) OK(cuMemsetD32Async(second, 1 + steps, 1, stream));
    OK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphExecUpdate(exec, graph, &node, &reason) ==
          (steps == 1 ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE));
    CHECK(reason == (steps == 1 ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED));
    OK(cuGraphDestroy(graph));
  }
  OK(cuGraphLaunch(exec, NULL));
  CHECK(read_word(first) == 1 && read_word(second) == 2);
}

/* A branch changes a word from 1 to 2 and the first stream copies it, waiting before or only after the copy. */
static unsigned branch_hand_over(bool wait_first) {
  CUdeviceptr word = new_word(1);
  CUdeviceptr seen = new_word(0);
  CUstream branch = new_stream(CU_STREAM_NON_BLOCKING);
  CUstream stream = relaxed();
  make_wait(branch, stream);
  CHECK(status_of(branch) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
  OK(cuMemsetD32Async(word, 2, 1, branch));
  if (wait_first) make_wait(stream, branch);
  OK(cuMemcpyDtoDAsync_v2(seen, word, 4, stream));
  make_wait(stream, branch);
  OK(cuGraphLaunch(instantiate(stream), NULL));
  CHECK(status_of(branch) == CU_STREAM_CAPTURE_STATUS_NONE && read_word(word) == 2);
  return read_word(seen);
}

CASE(a_capture_spans_streams_through_events_and_shows_a_forgotten_wait) {
  CHECK(branch_hand_over(true) == 2 && branch_hand_over(false) == 1);
}

CASE(a_branch_must_be_joined_and_cannot_end_the_capture) {
  CUdeviceptr word = new_word(0);
  CUstream branch = new_stream(0);
  CUstream stream = relaxed();
  CUgraph graph = NULL;
  make_wait(branch, stream);
  OK(cuMemsetD32Async(word, 1, 1, branch));
  OK(cuStreamDestroy_v2(branch));
  FAILS(STREAM_CAPTURE_UNJOINED, "does not wait", cuStreamEndCapture(stream, &graph));
  branch = new_stream(0);
  stream = relaxed();
  make_wait(branch, stream);
  FAILS(STREAM_CAPTURE_UNMATCHED, "did not begin it", cuStreamEndCapture(branch, &graph));
  ends_spoiled(stream, "did not begin it");
}

CASE(a_capture_begins_once_and_never_on_the_legacy_stream) {
  CUstream stream = new_stream(0);
  FAILS(STREAM_CAPTURE_UNSUPPORTED, "legacy", cuStreamBeginCapture_v2(NULL, 0));
  FAILS(INVALID_VALUE, "mode", cuStreamBeginCapture_v2(stream, 3));
  FAILS(ILLEGAL_STATE, "not being captured", cuStreamEndCapture(stream, &(CUgraph){0}));
  OK(cuStreamBeginCapture_v2(stream, 0));
  FAILS(ILLEGAL_STATE, "already", cuStreamBeginCapture_v2(stream, 0));
  OK(cuStreamDestroy_v2(stream));
  CHECK(read_word(new_word(1)) == 1);
  OK(cuGraphLaunch(instantiate(relaxed()), NULL));
  relaxed();
  OK(cuCtxDestroy_v2(current()));
}

static void CUDA_CB never_called(CUstream stream, CUresult status, void *data) {
  (void)stream, (void)status, (void)data;
  abort();
}

CASE(waiting_asking_and_uncapturable_work_spoil_a_capture) {
  CUgraphExec exec = instantiate(relaxed());
  CUstream stream = NULL;
#define SPOILS(cause, call)                                                                                            \
  stream = relaxed();                                                                                                  \
  FAILS(STREAM_CAPTURE_UNSUPPORTED, cause, call);                                                                      \
  ends_spoiled(stream, cause)
  SPOILS("waiting for the stream", cuStreamSynchronize(stream));
  SPOILS("querying the stream", cuStreamQuery(stream));
  SPOILS("waiting for the context", cuCtxSynchronize());
  SPOILS("a stream callback", cuStreamAddCallback(stream, never_called, NULL, 0));
  SPOILS("stream-ordered allocation", cuMemAllocAsync(&(CUdeviceptr){0}, 4, stream));
  SPOILS("launching a graph", cuGraphLaunch(exec, stream));
}

CASE(the_legacy_stream_is_off_limits_while_a_blocking_stream_captures) {
  CUdeviceptr word = new_word(1);
  CUstream stream = relaxed();
  CHECK(read_word(word) == 1);
  instantiate(stream);
  stream = capturing(0, CU_STREAM_CAPTURE_MODE_RELAXED);
  FAILS(STREAM_CAPTURE_IMPLICIT, "legacy", cuStreamIsCapturing(NULL, &(CUstreamCaptureStatus){0}));
  CHECK(status_of(stream) == CU_STREAM_CAPTURE_STATUS_ACTIVE);
  FAILS(STREAM_CAPTURE_IMPLICIT, "legacy", cuMemsetD32_v2(word, 2, 1));
  ends_spoiled(stream, "legacy");
}

CASE(events_do_not_cross_the_edge_of_a_capture) {
  CUevent event = new_event(0);
  CUstream stream = relaxed();
  OK(cuStreamWaitEvent(stream, event, 0));
  OK(cuEventRecord(event, NULL));
  FAILS(STREAM_CAPTURE_ISOLATION, "outside", cuStreamWaitEvent(stream, event, 0));
  ends_spoiled(stream, "outside");
  stream = relaxed();
  OK(cuEventRecord(event, stream));
  FAILS(CAPTURED_EVENT, "captured event", cuEventQuery(event));
  ends_spoiled(stream, "captured event");
  FAILS(CAPTURED_EVENT, "has ended", cuStreamWaitEvent(stream, event, 0));
  stream = relaxed();
  CUstream other = relaxed();
  OK(cuEventRecord(event, other));
  FAILS(STREAM_CAPTURE_MERGE, "another capture", cuStreamWaitEvent(stream, event, 0));
  ends_spoiled(stream, "another capture");
  ends_spoiled(other, "another capture");
  stream = relaxed();
  OK(cuEventRecord(event, stream));
  FAILS(STREAM_CAPTURE_IMPLICIT, "legacy", cuStreamWaitEvent(NULL, event, 0));
  ends_spoiled(stream, "legacy");
  OK(cuEventRecord(event, NULL));
  OK(cuEventSynchronize(event));
  OK(cuEventRecord(event, relaxed()));
  new_context(0);
  FAILS(STREAM_CAPTURE_UNSUPPORTED, "another context", cuStreamWaitEvent(new_stream(0), event, 0));
}

static void *allocate_elsewhere(void *context) {
  OK(cuCtxPushCurrent_v2(context));
  new_memory(4);
  return NULL;
}

static void *fail_to_end(void *stream) {
  FAILS(STREAM_CAPTURE_WRONG_THREAD, "another thread", cuStreamEndCapture(stream, &(CUgraph){0}));
  return NULL;
}

static void *end_elsewhere(void *stream) {
  OK(cuStreamEndCapture(stream, &(CUgraph){0}));
  return NULL;
}

CASE(only_a_relaxed_capture_allows_allocation_and_another_thread_to_end_it) {
  CUstream stream = relaxed();
  CUdeviceptr address = new_memory(4);
  on_other_thread(end_elsewhere, stream);
  stream = capturing(CU_STREAM_NON_BLOCKING, CU_STREAM_CAPTURE_MODE_GLOBAL);
  FAILS(STREAM_CAPTURE_UNSUPPORTED, "freeing memory", cuMemFree_v2(address));
  ends_spoiled(stream, "freeing memory");
  stream = capturing(CU_STREAM_NON_BLOCKING, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  on_other_thread(allocate_elsewhere, current());
  FAILS(STREAM_CAPTURE_UNSUPPORTED, "allocating memory", cuMemAlloc_v2(&address, 4));
  on_other_thread(fail_to_end, stream);
  OK(cuMemFree_v2(address));
}

CASE(a_graph_whose_memory_was_freed_faults) {
  CUdeviceptr word = new_word(0);
  CUstream stream = relaxed();
  OK(cuMemsetD32Async(word, 1, 1, stream));
  CUgraphExec exec = instantiate(stream);
  OK(cuMemFree_v2(word));
  OK(cuGraphLaunch(exec, stream));
  FAILS(ILLEGAL_ADDRESS, "which has been freed", cuStreamSynchronize(stream));
}
