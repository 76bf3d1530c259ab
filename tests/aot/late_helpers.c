/* The pool's helpers get no core until a first run has ended. Link with --wrap=pthread_create. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "m.h"

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static void *(*helper)(void *);
static int helpers;

static void *late(void *number) {
  pthread_mutex_lock(&gate), pthread_mutex_unlock(&gate);
  return helper(number);
}

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *number) {
  helper = run, helpers++;
  return __real_pthread_create(thread, how, late, number);
}

int main(void) {
  static float image[MODEL_IMAGE_SIZE], scores[2][MODEL_SCORES_SIZE];
  void *workspace = malloc(MODEL_WORKSPACE_BYTES);
  if (!fread(image, sizeof image, 1, fopen("image.bin", "rb"))) return 1;
  pthread_mutex_lock(&gate);
  if (model_set_threads(3) || helpers != 2 || model_run(image, scores[0], workspace)) return 2;
  pthread_mutex_unlock(&gate);
  if (model_run(image, scores[1], workspace)) return 3;
  return !fwrite(scores, sizeof scores, 1, fopen("scores.bin", "wb"));
}
