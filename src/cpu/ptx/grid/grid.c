/* Runs a grid. A job is one launch in progress. The calling thread starts on its blocks in order. If the job lasts long
 * enough, the caller shares it, and helper threads from a pool take batches of blocks too. Each thread uses a runner,
 * which is a PtxWorker that the pool keeps between launches. If several blocks fail, the lowest one is reported.
 *
 * The blocks of a cooperative launch wait for one another, so none may keep a thread to itself. Each has its own
 * runner, and the threads give the runners turns of a few rounds, in the order of a queue. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/os/os.h"
#include "cpu/ptx/grid/block.h"

/* Waking a helper takes microseconds, so a launch gets helpers only after it has run alone for this long. */
enum { NANOSECONDS_ALONE = 30000, MAX_BATCH = 32, ROUNDS_PER_TURN = 4, CACHE_LINE = 64 };

typedef struct Job {
  const PtxLaunch *launch;
  uint64_t id, blocks, batch, started_at;
  _Atomic uint64_t failed_block; /* the lowest block that has failed, or `blocks` if none has */
  PtxReport *report;
  bool shared; /* set by the caller's thread before any helper sees the job */

  /* Every thread reads the above for each block, so what they write starts a cache line of its own. */
  _Alignas(CACHE_LINE) _Atomic uint64_t next_block;

  /* The rest is under the pool's lock. */
  struct Job *next;
  struct Runner *first_waiting, *last_waiting; /* a cooperative launch's queue */
  unsigned vacancies, helpers;                 /* how many more helpers may join, and how many are working */
} Job;

typedef struct Runner {
  PtxWorker worker;
  Job *job;
  uint64_t block; /* in a cooperative launch */
  struct Runner *next;
  void *allocation;
} Runner;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t wanted, left;
  Job *jobs;
  Runner *idle;
  unsigned helpers;
  uint64_t launches;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .wanted = PTHREAD_COND_INITIALIZER, .left = PTHREAD_COND_INITIALIZER};

static void share(Job *job);

static bool should_continue(PtxWorker *worker) {
  Job *job = ((Runner *)worker)->job;
  share(job);
  return atomic_load(&job->failed_block) == job->blocks;
}

/* The caller holds the pool's lock. */
static Runner *take_runner(void) {
  Runner *runner = pool.idle;
  if (runner) {
    pool.idle = runner->next;
    return runner;
  }
  void *allocation = calloc(1, sizeof *runner + _Alignof(Runner));
  if (!allocation) return NULL;
  runner = (Runner *)ptx_align((uintptr_t)allocation, _Alignof(Runner));
  runner->allocation = allocation;
  runner->worker.should_continue = should_continue;
  return runner;
}

/* The caller holds the pool's lock. */
static void return_runner(Runner *runner) {
  runner->next = pool.idle;
  pool.idle = runner;
}

/* Records a block's failure. A block that stopped only because another had failed has nothing to report. */
static void fail(Job *job, const PtxWorker *worker, uint64_t block) {
  pthread_mutex_lock(&pool.lock);
  if (worker->report.result != CUDA_SUCCESS && block < atomic_load(&job->failed_block)) {
    *job->report = worker->report;
    atomic_store(&job->failed_block, block);
  }
  pthread_mutex_unlock(&pool.lock);
}

static void run_blocks(Job *job, PtxWorker *worker) {
  for (;;) {
    uint64_t first = atomic_fetch_add(&job->next_block, job->batch);
    for (uint64_t block = first; block < first + job->batch; block++) {
      if (block >= atomic_load(&job->failed_block)) return;
      if (block) share(job);
      luacuda_ptx_start_block(worker, block);
      if (luacuda_ptx_run_block(worker, UINT64_MAX)) continue;
      fail(job, worker, block);
      return;
    }
  }
}

static bool start_runner(Job *job, Runner *runner, unsigned multiprocessor) {
  runner->job = job;
  runner->worker.grid_id = job->id;
  runner->worker.scalars[PTX_SMID] = multiprocessor;
  if (luacuda_ptx_start_worker(&runner->worker, job->launch)) return true;
  fail(job, &runner->worker, 0);
  return false;
}

static void report_no_memory(PtxReport *report) {
  report->result = CUDA_ERROR_LAUNCH_FAILED;
  snprintf(report->text, sizeof report->text, "the host has no memory to run a kernel");
}

/* Puts `previous`, if there is one, at the end of the queue, and takes the first runner from it. */
static Runner *next_in_turn(Job *job, Runner *previous) {
  pthread_mutex_lock(&pool.lock);
  if (previous) {
    previous->next = NULL;
    *(job->first_waiting ? &job->last_waiting->next : &job->first_waiting) = previous;
    job->last_waiting = previous;
  }
  Runner *runner = job->first_waiting;
  if (runner) job->first_waiting = runner->next;
  pthread_mutex_unlock(&pool.lock);
  return runner;
}

/* The frames are freed, since the pool would otherwise keep those of every block of the grid. */
static void retire(Runner *runner) {
  luacuda_ptx_finish_worker(&runner->worker);
  luacuda_ptx_free_registers(&runner->worker);
  pthread_mutex_lock(&pool.lock);
  return_runner(runner);
  pthread_mutex_unlock(&pool.lock);
}

/* Gives each block of a cooperative launch a runner, before any other thread sees the job. */
static void queue_blocks(Job *job) {
  for (uint64_t block = job->blocks; block-- > 0;) {
    pthread_mutex_lock(&pool.lock);
    Runner *runner = take_runner();
    pthread_mutex_unlock(&pool.lock);
    if (!runner) {
      report_no_memory(job->report);
      atomic_store(&job->failed_block, 0);
      return;
    }
    runner->block = block;
    runner->next = job->first_waiting;
    job->first_waiting = runner;
    if (!runner->next) job->last_waiting = runner;
    if (!start_runner(job, runner, (unsigned)(block % job->launch->threads))) return;
    luacuda_ptx_start_block(&runner->worker, block);
  }
}

/* Returns whether the block needs another turn. */
static bool run_turn(Job *job, Runner *runner) {
  PtxWorker *worker = &runner->worker;
  if (atomic_load(&job->failed_block) != job->blocks) return false;
  share(job);
  if (luacuda_ptx_run_block(worker, ROUNDS_PER_TURN)) return worker->live_warps != 0;
  fail(job, worker, runner->block);
  return false;
}

/* A thread that finds the queue empty can leave, since each remaining block then has a thread. */
static void take_turns(Job *job) {
  for (Runner *runner = NULL; (runner = next_in_turn(job, runner));) {
    if (run_turn(job, runner)) continue;
    retire(runner);
    runner = NULL;
  }
}

static void work(Job *job, Runner *runner, unsigned thread_index) {
  /* The host program may have changed the rounding mode, or enabled flushing to zero or floating-point traps. */
  Arithmetic hosts = luacuda_os_default_arithmetic();
  if (job->launch->workspace) {
    take_turns(job);
  } else {
    if (start_runner(job, runner, thread_index)) run_blocks(job, &runner->worker);
    luacuda_ptx_finish_worker(&runner->worker);
  }
  luacuda_os_restore_arithmetic(&hosts);
}

static void *help(void *unused) {
  pthread_mutex_lock(&pool.lock);
  for (;;) {
    Job *job = pool.jobs;
    while (job && !job->vacancies) job = job->next;
    Runner *runner = job ? take_runner() : NULL;
    if (!runner) {
      pthread_cond_wait(&pool.wanted, &pool.lock);
      continue;
    }
    unsigned thread_index = job->vacancies--;
    job->helpers++;
    pthread_mutex_unlock(&pool.lock);
    work(job, runner, thread_index);
    pthread_mutex_lock(&pool.lock);
    return_runner(runner);
    if (--job->helpers == 0) pthread_cond_broadcast(&pool.left);
  }
  return unused;
}

/* If no thread can be started, the caller does all the work. */
static void share(Job *job) {
  uint64_t threads = job->launch->threads < job->blocks ? job->launch->threads : job->blocks;
  if (job->shared || threads < 2 || luacuda_os_now() - job->started_at < NANOSECONDS_ALONE) return;
  pthread_mutex_lock(&pool.lock);
  job->shared = true;
  job->vacancies = (unsigned)threads - 1;
  job->next = pool.jobs;
  pool.jobs = job;
  while (pool.helpers < job->vacancies && luacuda_os_start_thread(help, NULL)) pool.helpers++;
  pthread_cond_broadcast(&pool.wanted);
  pthread_mutex_unlock(&pool.lock);
}

/* The caller holds the pool's lock. */
static void withdraw(Job *job) {
  Job **link = &pool.jobs;
  while (*link != job) link = &(*link)->next;
  *link = job->next;
  while (job->helpers) pthread_cond_wait(&pool.left, &pool.lock);
}

bool luacuda_ptx_run(const PtxLaunch *launch, PtxReport *report) {
  uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  uint64_t batch = blocks / launch->threads / MAX_BATCH;
  Job job = {.launch = launch, .blocks = blocks, .failed_block = blocks, .report = report};
  job.batch = batch < 1 ? 1 : batch > MAX_BATCH ? MAX_BATCH : batch;
  pthread_mutex_lock(&pool.lock);
  job.id = ++pool.launches;
  Runner *runner = take_runner();
  pthread_mutex_unlock(&pool.lock);
  if (!runner) {
    report_no_memory(report);
    return false;
  }
  if (launch->workspace) queue_blocks(&job);
  if (blocks > 1) job.started_at = luacuda_os_now();
  work(&job, runner, 0);
  pthread_mutex_lock(&pool.lock);
  if (job.shared) withdraw(&job);
  return_runner(runner);
  pthread_mutex_unlock(&pool.lock);
  return atomic_load(&job.failed_block) == blocks;
}
