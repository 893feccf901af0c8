/* Words the reports of races and of undefined values.
 *
 * A read that races with a later write often finds the memory unset, and the race is then the better report. So a use
 * of an undefined value does not end the launch at once. It is kept as the task's finding, and the launch runs on for a
 * limited number of steps, during which a race takes its place. */
#include "cpu/ptx/check/checker.h"
#include "cpu/ptx/run/memory_check.h"

#include <pthread.h>
#include <stdio.h>

enum { LINE_SIZE = 300, PLACE_SIZE = 300 };

static void keep_finding(PtxWorker *worker, PtxFinding finding) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  PtxTask *task = worker->launch->task;
  pthread_mutex_lock(&lock);
  if (finding > task->finding) {
    *task->report = worker->report;
    task->finding = finding;
  }
  pthread_mutex_unlock(&lock);
}

void luacuda_check_report_exhaustion(PtxReport *report) {
  report->result = CUDA_ERROR_LAUNCH_FAILED;
  snprintf(report->text, sizeof report->text, "the host has no memory left for the checks of LUACUDA_CPU_CHECK");
}

static void describe_line(const PtxProgram *program, const PtxInstruction *in, char text[LINE_SIZE]) {
  const PtxFunction *owner = NULL;
  for (size_t i = 0; i < program->functions.count; i++) {
    const PtxFunction *function = program->functions.items[i];
    uintptr_t start = (uintptr_t)function->code;
    if (start <= (uintptr_t)in && (!owner || start > (uintptr_t)owner->code)) owner = function;
  }
  text[0] = '\0';
  if (owner) luacuda_ptx_describe_line(owner, in, text, LINE_SIZE);
}

static const char *access_name(const PtxInstruction *in, bool writes) {
  return in && in->role == PTX_ATOMIC ? "atomic update" : writes ? "write" : "read";
}

static void split_index(uint64_t index, const uint32_t extents[3], unsigned parts[3]) {
  for (int axis = 0; axis < 3; index /= extents[axis++]) parts[axis] = (unsigned)(index % extents[axis]);
}

void luacuda_check_describe_race(const PtxRace *race, bool names_task, char *text, size_t size) {
  const PtxAuthor *author = &race->author;
  const PtxTask *task = author->task;
  if (!author->in) {
    snprintf(text, size, "the %s by a %s", access_name(NULL, race->writes), task->name);
    return;
  }
  unsigned block[3];
  unsigned thread[3];
  char line[LINE_SIZE];
  char name[PTX_SHOWN_NAME];
  char kernel[PTX_SHOWN_NAME + 20] = "";
  split_index(author_block(author) - task->first_block, task->grid, block);
  split_index(author->warp % PTX_MAX_WARPS * PTX_WARP_SIZE + race->lane, task->block, thread);
  describe_line(task->program, author->in, line);
  if (names_task) snprintf(kernel, sizeof kernel, "kernel '%s', ", luacuda_ptx_written_name(task->kernel, name));
  snprintf(text, size, "the %s by %sblock (%u, %u, %u), thread (%u, %u, %u), at %s",
           access_name(author->in, race->writes), kernel, block[0], block[1], block[2], thread[0], thread[1], thread[2],
           line);
}

PtxFlow luacuda_check_report_race(PtxWarp *warp, const PtxInstruction *in, const PtxRace *race, uint64_t address) {
  if (luacuda_check_is_exhausted()) {
    luacuda_check_report_exhaustion(&warp->worker->report);
  } else {
    bool is_between_streams = race->author.task != warp->worker->launch->task;
    char other[PTX_SHOWN_NAME + LINE_SIZE + 160];
    char place[PLACE_SIZE] = "in a texture or a surface";
    luacuda_check_describe_race(race, is_between_streams, other, sizeof other);
    if (address) luacuda_ptx_describe_address(warp, address, place, sizeof place);
    bool lacks_fence =
        !is_between_streams && luacuda_threads_lacks_fence(&warp->worker->checker->threads, &race->author, race->lane,
                                                           warp->index, race->own_lane);
    luacuda_ptx_fault(warp, in, race->own_lane, CUDA_ERROR_LAUNCH_FAILED, "%s %s: nothing orders %s and this %s%s",
                      is_between_streams ? "race between streams" : "data race", place, other,
                      access_name(in, race->own_writes),
                      lacks_fence ? ", which needs a fence between it and the read of the flag or lock" : "");
  }
  keep_finding(warp->worker, PTX_FOUND_RACE);
  luacuda_task_release(race->author.task);
  return PTX_FAULT;
}

void luacuda_check_report_use(PtxWarp *warp, const PtxInstruction *in, unsigned lane, PtxUnknown unknown,
                              const char *use) {
  const PtxLaunch *launch = warp->worker->launch;
  if (launch->task->finding) return;
  bool is_shuffle = unknown.origin && unknown.origin->step == luacuda_ptx_step_collective;
  char line[LINE_SIZE] = "a call";
  char place[PLACE_SIZE + 1] = "";
  if (unknown.origin) describe_line(launch->program, unknown.origin, line);
  if (unknown.source && !is_shuffle) {
    place[0] = ' ';
    luacuda_ptx_describe_address(warp, unknown.source, place + 1, PLACE_SIZE);
  }
  if (is_shuffle)
    luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_LAUNCH_FAILED,
                      "a value from an absent lane is used %s: the shuffle at %s read lane %u, which does not exist, "
                      "has exited or is not in the member mask",
                      use, line, (unsigned)unknown.source);
  else if (unknown.cause == PTX_ABSENT_LANE)
    luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_LAUNCH_FAILED,
                      "a value from an absent lane is used %s: %s read the stored result of such a shuffle%s", use,
                      line, place);
  else
    luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_LAUNCH_FAILED,
                      "uninitialized memory is used %s: %s read bytes%s that %s", use, line, place,
                      "were never written, or that came from such bytes");
  keep_finding(warp->worker, PTX_FOUND_USE);
}
