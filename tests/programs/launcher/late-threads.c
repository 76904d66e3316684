// Preloaded, this holds each of clang's threads back until clang has closed its plugins, as a busy
// machine may.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *Start(void *);
struct Thread {
  Start *start;
  void *argument;
};

static sem_t exiting;
static int held;

static void *start_late(void *given) {
  struct Thread *thread = given;
  while (sem_wait(&exiting) != 0) {
  }
  return thread->start(thread->argument);
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, Start *start, void *argument) {
  __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
  if (strncmp(program_invocation_short_name, "clang", 5) != 0)
    return create(id, attributes, start, argument);
  struct Thread *thread = malloc(sizeof *thread);
  *thread = (struct Thread){start, argument};
  held++;
  return create(id, attributes, start_late, thread);
}

__attribute__((constructor)) static void hold(void) { sem_init(&exiting, 0, 0); }

__attribute__((destructor)) static void release(void) {
  for (; held; held--) {
    sem_post(&exiting);
    usleep(200000);
  }
}
