/* Runs a kernel's parallel loops, on a small pool of threads where there is a system. */
#define _GNU_SOURCE
#include "tvmreg_runtime.h"

enum { MOST_THREADS = TVMREG_HAS_SYSTEM ? 1024 : 1 };

static int alone(tvmreg_task *task, void *data) {
  tvmreg_team team = {0, 1};
  return task(0, &team, data);
}

#if !TVMREG_HAS_THREADS || !TVMREG_HAS_PARALLEL_LOOPS

int TVMREG(set_threads)(int count) {
  return count < 0 || count > MOST_THREADS ? TVMREG_BAD_COUNT : TVMREG_OK;
}

int TVMREG(launch)(tvmreg_task *task, void *data, int count) {
  (void)count;
  return alone(task, data);
}

void *TVMREG(task_scratch)(tvmreg_call *call, int64_t offset) {
  return call->scratch + offset;
}

#else
#include "tvmreg_system.h"

#if defined __ANDROID__ && defined __aarch64__
/* Else the compiler calls helpers that only the NDK's linker brings. */
#pragma clang attribute push(__attribute__((target("no-outline-atomics"))), apply_to = function)
#endif

#define GET(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define SET(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define ADD(variable, value) __atomic_add_fetch(&(variable), value, __ATOMIC_SEQ_CST)
#define REPLACE(variable, old, value) \
  __atomic_compare_exchange_n(&(variable), &(old), value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* A thread looks for work so often before it gives way to others, and so often before it sleeps. */
enum { EAGER_LOOKS = 4000, LOOKS = 14000 };
#define STACK_BYTES ((((size_t)TVMREG_TASK_BYTES >> 20) + 5) << 20)

/* Only the thread that owns the pool changes it. A caller that finds it taken works alone. */
static struct {
  int owner;   /* Its process, so that a forked child does not wait for a thread that it lacks. */
  int process; /* The one in which the helpers were started. */
  int count;   /* Of threads, with the caller. It is 0 until they are started. */
  int wanted;
  thread helpers[MOST_THREADS];
  monitor monitor;
  thread_key scratch;
  int has_key;
  /* A new `round` tells the helpers to run their parts of the task, or to end. */
  unsigned round;
  unsigned taken[MOST_THREADS]; /* The last round in which a thread took that part. */
  int is_ending;
  tvmreg_task *task;
  void *data;
  int unfinished, failures, sleepers;
} pool;

static int take_pool(void) {
  int process = this_process();
  if (__atomic_exchange_n(&pool.owner, process, __ATOMIC_ACQUIRE) == process) return 0;
  if (pool.process != process) {
    pool.process = process;
    pool.count = pool.sleepers = 0;
    start_monitor(&pool.monitor);
  }
  return 1;
}

static unsigned round_after(unsigned seen) {
  unsigned round;
  for (int look = 0; look < LOOKS; look++) {
    if ((round = GET(pool.round)) != seen) return round;
    if (look > EAGER_LOOKS) give_way();
  }
  enter(&pool.monitor);
  ADD(pool.sleepers, 1);
  while ((round = GET(pool.round)) == seen) sleep_in(&pool.monitor);
  ADD(pool.sleepers, -1);
  leave(&pool.monitor);
  return round;
}

/* Unless another thread has taken it. */
static void run_part(int number, unsigned round) {
  unsigned last = round - 1;
  tvmreg_team team;
  if (GET(pool.taken[number]) != last || !REPLACE(pool.taken[number], last, round)) return;
  team = (tvmreg_team){0, pool.count};
  if (pool.task(number, &team, pool.data)) ADD(pool.failures, 1);
  ADD(pool.unfinished, -1);
}

static THREAD_RESULT help(void *number) {
  /* The workspace has one task's scratch, for the caller. So its size holds for any count. */
  char scratch[TVMREG_TASK_BYTES + TVMREG_ALIGNMENT];
  set_own_value(pool.scratch, tvmreg_aligned(scratch));
  for (unsigned round = 0;;) {
    round = round_after(round);
    if (GET(pool.is_ending)) return 0;
    run_part((int)(intptr_t)number, round);
  }
}

static unsigned start_round(void) {
  unsigned round = ADD(pool.round, 1);
  if (GET(pool.sleepers)) {
    enter(&pool.monitor);
    wake_all(&pool.monitor);
    leave(&pool.monitor);
  }
  return round;
}

static void end_helpers(void) {
  SET(pool.is_ending, 1);
  start_round();
  for (; pool.count > 1; pool.count--) join_thread(pool.helpers[pool.count - 1]);
  pool.count = 0;
}

static int start_helpers(void) {
  int wanted = pool.wanted ? pool.wanted : usable_cores();
  if (!pool.has_key && make_key(&pool.scratch)) SET(pool.has_key, 1);
  SET(pool.round, 0);
  SET(pool.taken[0], 0);
  SET(pool.is_ending, 0);
  for (pool.count = 1; pool.count < wanted && pool.count < MOST_THREADS; pool.count++) {
    void *number = (void *)(intptr_t)pool.count;
    SET(pool.taken[pool.count], 0);
    if (!pool.has_key || !start_thread(&pool.helpers[pool.count], help, number, STACK_BYTES))
      return TVMREG_NO_THREADS;
  }
  return TVMREG_OK;
}

int TVMREG(set_threads)(int count) {
  int status = TVMREG_OK;
  if (count < 0 || count > MOST_THREADS) return TVMREG_BAD_COUNT;
  while (!take_pool()) give_way();
  if (!pool.count || count != pool.wanted || pool.count < count) {
    end_helpers();
    pool.wanted = count;
    status = start_helpers();
  }
  SET(pool.owner, 0);
  return status;
}

int TVMREG(launch)(tvmreg_task *task, void *data, int count) {
  unsigned round;
  int failed;
  (void)count;
  if (!take_pool()) return alone(task, data);
  if (!pool.count) start_helpers(); /* Fewer threads than wanted still give the result. */
  pool.task = task;
  pool.data = data;
  SET(pool.failures, 0);
  SET(pool.unfinished, pool.count);
  round = start_round();
  /* On a busy machine a helper may get no core for a long time, so the caller takes its part. */
  for (int number = 0; number < pool.count; number++) run_part(number, round);
  for (int look = 0; GET(pool.unfinished); look += look <= EAGER_LOOKS)
    if (look > EAGER_LOOKS) give_way();
  failed = GET(pool.failures);
  SET(pool.owner, 0);
  return failed ? -1 : 0;
}

void *TVMREG(task_scratch)(tvmreg_call *call, int64_t offset) {
  char *own = GET(pool.has_key) ? own_value(pool.scratch) : 0;
  return (own ? own : call->scratch) + offset;
}

#ifndef _WIN32
/* No thread may run the library's code once that is unloaded. */
__attribute__((destructor)) static void unload(void) {
  if (!take_pool()) return; /* The program ends in the midst of a run. */
  end_helpers();
  if (pool.has_key) {
    SET(pool.has_key, 0);
    pthread_key_delete(pool.scratch);
  }
  SET(pool.owner, 0);
}
#endif

#if defined __ANDROID__ && defined __aarch64__
#pragma clang attribute pop
#endif
#endif
