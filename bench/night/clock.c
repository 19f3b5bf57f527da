// Preloaded, it puts a process's clocks and timers ahead by the nanoseconds in the file that
// $NIGHT_CLOCK names. libfaketime cannot wake a sleeper when its clock jumps.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
// How long a sleeper may take to notice a jump. It is less than PAUSE in clock.py.
#define SLICE (25 * MS)
#define REAL(name) \
  ({ static __typeof__(name) *real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })

static const volatile int64_t *ahead = &(int64_t){0};

__attribute__((constructor)) static void attach(void) {
  const char *path = getenv("NIGHT_CLOCK");
  int file = path ? open(path, O_RDONLY) : -1;
  ahead = mmap(NULL, sizeof *ahead, PROT_READ, MAP_SHARED, file, 0);
  if (ahead == MAP_FAILED) abort();
  close(file);
}

static int64_t nanos(const struct timespec *time) {
  return time->tv_sec > INT32_MAX * INT64_C(2) ? INT64_MAX / 2
                                               : time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec spec(int64_t time) {
  return time < 0 ? (struct timespec){0} : (struct timespec){time / SECOND, time % SECOND};
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  int failed = REAL(clock_gettime)(clock, time);
  int is_cpu = clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
  if (!failed && !is_cpu) *time = spec(nanos(time) + *ahead);
  return failed;
}

static int64_t now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return nanos(&time);
}

int gettimeofday(struct timeval *time, void *zone) {
  (void)zone;
  int64_t at = now(CLOCK_REALTIME);
  *time = (struct timeval){at / SECOND, at % SECOND / 1000};
  return 0;
}

time_t time(time_t *out) {
  time_t at = now(CLOCK_REALTIME) / SECOND;
  return out ? *out = at : at;
}

// The next real wait on the way to `end`, or 0 once that has come.
static int64_t slice(clockid_t clock, int64_t end) {
  int64_t left = end - now(clock);
  return left < 0 ? 0 : left < SLICE ? left : SLICE;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                    struct timespec *left) {
  int64_t end = nanos(time) + (flags & TIMER_ABSTIME ? 0 : now(clock));
  for (int64_t wait; (wait = slice(clock, end));) {
    struct timespec part = spec(wait);
    int error = REAL(clock_nanosleep)(clock, 0, &part, NULL);
    if (error && left) *left = spec(end - now(clock));
    if (error) return error;
  }
  return 0;
}

int nanosleep(const struct timespec *time, struct timespec *left) {
  int error = clock_nanosleep(CLOCK_MONOTONIC, 0, time, left);
  return error ? (errno = error, -1) : 0;
}

unsigned sleep(unsigned seconds) {
  struct timespec left = {seconds, 0};
  return nanosleep(&left, &left) ? left.tv_sec : 0;
}

int epoll_pwait(int poll, struct epoll_event *events, int most, int ms, const sigset_t *mask) {
  if (ms <= 0) return REAL(epoll_pwait)(poll, events, most, ms, mask);
  for (int64_t end = now(CLOCK_MONOTONIC) + ms * MS;;) {
    int64_t wait = slice(CLOCK_MONOTONIC, end);
    int ready = REAL(epoll_pwait)(poll, events, most, (wait + MS - 1) / MS, mask);
    if (ready || !wait) return ready;
  }
}

int epoll_wait(int poll, struct epoll_event *events, int most, int ms) {
  return epoll_pwait(poll, events, most, ms, NULL);
}

// Only the mock's form, a wait for input.
int select(int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *limit) {
  if (!limit || !in) return REAL(select)(count, in, out, odd, limit);
  fd_set asked = *in;
  for (int64_t end = now(CLOCK_MONOTONIC) + limit->tv_sec * SECOND + limit->tv_usec * 1000;;) {
    int64_t wait = slice(CLOCK_MONOTONIC, end);
    *in = asked;
    int ready = REAL(select)(count, in, out, odd, &(struct timeval){0, wait / 1000});
    if (ready || !wait) return ready;
  }
}

// The kernel would take these two deadlines to be hours away.
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *end) {
  struct timespec real_end = spec(nanos(end) - *ahead);
  return REAL(pthread_cond_timedwait)(condition, mutex, &real_end);
}

long syscall(long number, ...) {
  long with[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; i++) with[i] = va_arg(list, long);
  va_end(list);
  struct timespec real_end;
  if (number == SYS_futex && (with[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && with[3]) {
    real_end = spec(nanos((struct timespec *)with[3]) - *ahead);
    with[3] = (long)&real_end;
  }
  return REAL(syscall)(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

// Without a kernel timer, timeout(1) uses alarm().
int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
  return event ? REAL(timer_create)(clock, event, timer) : (errno = ENOSYS, -1);
}

static void *ring(void *seconds) {
  sleep((uintptr_t)seconds);
  kill(getpid(), SIGALRM);
  return NULL;
}

// It cannot be called off, which timeout(1) never asks for.
unsigned alarm(unsigned seconds) {
  sigset_t all, before;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (seconds) pthread_create(&thread, NULL, ring, (void *)(uintptr_t)seconds);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return 0;
}
