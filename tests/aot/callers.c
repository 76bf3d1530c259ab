/* Two callers run two models at once, with every pointer as awkward as the header allows. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "first.h"
#include "second.h"

enum { GUARD = 4096 };
static float image[FIRST_IMAGE_SIZE], expected[2][FIRST_SCORES_SIZE];

static void require(int holds, const char *what) {
  if (!holds) fprintf(stderr, "not so: %s\n", what), exit(1);
}

static char *guarded(size_t size, size_t offset) {
  return (char *)memset(malloc(size + offset + 2 * GUARD), 0xFF, size + offset + 2 * GUARD) + GUARD + offset;
}

static void release(char *memory, size_t size, size_t offset) {
  for (size_t i = 1; i <= GUARD; i++)
    require(memory[-(long)i] == (char)0xFF && memory[size + i - 1] == (char)0xFF, "the guards are whole");
  free(memory - GUARD - offset);
}

static void *call(void *number) {
  for (size_t round = 0; round < 12; round++) {
    int which = (round / 2 + (size_t)number * (round % 2)) % 2;
    size_t size = which ? SECOND_WORKSPACE_BYTES : FIRST_WORKSPACE_BYTES, offset = 4 + round * 8;
    float *x = (float *)guarded(sizeof image, offset), *y = (float *)guarded(FIRST_SCORES_BYTES, offset);
    char *workspace = guarded(size, round);
    memcpy(x, image, sizeof image);
    if (round % 4 == 0) require(!first_set_threads(round / 2), "the threads start");
    require(!(which ? second_run : first_run)(x, y, workspace), "the status is 0");
    for (int i = 0; i < FIRST_SCORES_SIZE; i++)
      require(fabsf(y[i] - expected[which][i]) <= 1e-4f * expected[which][i], "the result is right");
    release((char *)x, sizeof image, offset), release((char *)y, FIRST_SCORES_BYTES, offset);
    release(workspace, size, round);
  }
  return 0;
}

int main(void) {
  pthread_t other;
  FILE *file = fopen("data.bin", "rb");
  require(fread(image, sizeof image, 1, file) && fread(expected, sizeof expected, 1, file), "there is data");
  fclose(file);
  require(!second_set_threads(3), "the threads start");
  pthread_create(&other, 0, call, (void *)1);
  call(0);
  pthread_join(other, 0);
  require(!strcmp(first_error(first_run(image, 0, 0)), "a pointer is NULL"), "NULL is refused");
  require(first_set_threads(-1), "a negative count is refused");
  puts("fine");
}
