/* What the pool of threads needs of an operating system. */
#ifndef TVMREG_SYSTEM_H
#define TVMREG_SYSTEM_H

#ifdef _WIN32
#include <windows.h>

typedef HANDLE thread;
typedef DWORD thread_key;
typedef struct {
  SRWLOCK lock;
  CONDITION_VARIABLE changed;
} monitor;
#define THREAD_RESULT DWORD WINAPI

static void start_monitor(monitor *m) {
  InitializeSRWLock(&m->lock);
  InitializeConditionVariable(&m->changed);
}
static void enter(monitor *m) { AcquireSRWLockExclusive(&m->lock); }
static void leave(monitor *m) { ReleaseSRWLockExclusive(&m->lock); }
static void sleep_in(monitor *m) { SleepConditionVariableSRW(&m->changed, &m->lock, INFINITE, 0); }
static void wake_all(monitor *m) { WakeAllConditionVariable(&m->changed); }
static void give_way(void) { SwitchToThread(); }
static int this_process(void) { return 1; }
static int make_key(thread_key *key) { return (*key = TlsAlloc()) != TLS_OUT_OF_INDEXES; }
static void *own_value(thread_key key) { return TlsGetValue(key); }
static void set_own_value(thread_key key, void *value) { TlsSetValue(key, value); }

static int start_thread(thread *started, LPTHREAD_START_ROUTINE run, void *given, size_t stack) {
  /* Unloading a DLL cannot wait for its threads, so one that has any stays loaded. */
  HMODULE module;
  DWORD pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
  GetModuleHandleExA(pin, (LPCSTR)(uintptr_t)run, &module);
  *started = CreateThread(0, stack, run, given, STACK_SIZE_PARAM_IS_A_RESERVATION, 0);
  return *started != 0;
}

static void join_thread(thread ended) {
  WaitForSingleObject(ended, INFINITE);
  CloseHandle(ended);
}

static int usable_cores(void) {
  DWORD_PTR own, all;
  return GetProcessAffinityMask(GetCurrentProcess(), &own, &all) ? __builtin_popcountll(own) : 1;
}

#else
#if __STDC_HOSTED__
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#else
/* zig has no headers for Android and iOS. These types have room for those of both. */
typedef void *pthread_t;
#ifdef __APPLE__
typedef unsigned long pthread_key_t;
#define _SC_NPROCESSORS_ONLN 58
#else
typedef int pthread_key_t;
#endif
typedef struct { int64_t room[8]; } pthread_mutex_t, pthread_cond_t, pthread_attr_t;
typedef struct { unsigned long bits[128 / sizeof(long)]; } cpu_set_t;
#define O_RDONLY 0
int pthread_mutex_init(pthread_mutex_t *, const void *), pthread_cond_init(pthread_cond_t *, const void *);
int pthread_mutex_lock(pthread_mutex_t *), pthread_mutex_unlock(pthread_mutex_t *);
int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *), pthread_cond_broadcast(pthread_cond_t *);
int pthread_attr_init(pthread_attr_t *), pthread_attr_destroy(pthread_attr_t *);
int pthread_attr_setstacksize(pthread_attr_t *, size_t), pthread_join(pthread_t, void **);
int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int pthread_key_create(pthread_key_t *, void (*)(void *)), pthread_key_delete(pthread_key_t);
int pthread_setspecific(pthread_key_t, const void *);
void *pthread_getspecific(pthread_key_t);
int sched_yield(void), sched_getaffinity(int, size_t, cpu_set_t *), getpid(void);
int open(const char *, int, ...), close(int);
long read(int, void *, size_t), sysconf(int);
#endif

typedef pthread_t thread;
typedef pthread_key_t thread_key;
typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
} monitor;
#define THREAD_RESULT void *

static void start_monitor(monitor *m) {
  pthread_mutex_init(&m->lock, 0);
  pthread_cond_init(&m->changed, 0);
}
static void enter(monitor *m) { pthread_mutex_lock(&m->lock); }
static void leave(monitor *m) { pthread_mutex_unlock(&m->lock); }
static void sleep_in(monitor *m) { pthread_cond_wait(&m->changed, &m->lock); }
static void wake_all(monitor *m) { pthread_cond_broadcast(&m->changed); }
static void give_way(void) { sched_yield(); }
static int this_process(void) { return getpid(); }
static int make_key(thread_key *key) { return !pthread_key_create(key, 0); }
static void *own_value(thread_key key) { return pthread_getspecific(key); }
static void set_own_value(thread_key key, void *value) { pthread_setspecific(key, value); }
static void join_thread(thread ended) { pthread_join(ended, 0); }

static int start_thread(thread *started, void *(*run)(void *), void *given, size_t stack) {
  pthread_attr_t settings;
  int failed = pthread_attr_init(&settings);
  if (failed) return 0;
  failed = pthread_attr_setstacksize(&settings, stack) || pthread_create(started, &settings, run, given);
  pthread_attr_destroy(&settings);
  return !failed;
}

#ifdef __linux__
/* The number that is the file's first or second word, or 0. */
static long number_in(const char *path, int word) {
  char text[48] = {0}, *at = text;
  long number = 0;
  int file = open(path, O_RDONLY);
  if (file < 0) return 0;
  if (read(file, text, sizeof text - 1) < 0) text[0] = 0;
  close(file);
  while (word && *at) word -= *at++ == ' ';
  for (; *at >= '0' && *at <= '9' && number < 100000000; at++) number = 10 * number + (*at - '0');
  return number;
}

/* By the affinity, and by the quota of the container in either version of cgroups. */
static int usable_cores(void) {
  cpu_set_t allowed;
  long quota = number_in("/sys/fs/cgroup/cpu.max", 0), period = number_in("/sys/fs/cgroup/cpu.max", 1);
  int count = 0;
  if (sched_getaffinity(0, sizeof allowed, &allowed)) return 1;
  for (size_t bit = 0; bit < 8 * sizeof allowed; bit++)
    count += ((unsigned char *)&allowed)[bit / 8] >> bit % 8 & 1;
  if (!period) {
    quota = number_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
    period = number_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
  }
  while (quota && period && count > 1 && (int64_t)(count - 1) * period >= quota) count--;
  return count;
}
#else
static int usable_cores(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }
#endif
#endif

#endif
