/* A stand-in for libcuda.so.1 with an H100 and a Jetson Orin. The variable FAULT breaks it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *names[] = {"NVIDIA H100", "Orin \xff"};
/* By CUdevice_attribute. */
static const int attributes[][98] = {
    {[1] = 1024, [8] = 49152, [12] = 65536, [38] = 52428800, [75] = 9, [76] = 0, [97] = 232448},
    {[1] = 1024, [8] = 49152, [12] = 65536, [38] = 4194304, [75] = 8, [76] = 7, [97] = 166912},
};

static int is(const char *fault) { return getenv("FAULT") && !strcmp(getenv("FAULT"), fault); }

__attribute__((destructor)) static void unload(void) { raise(SIGKILL); }

int cuInit(unsigned flags) {
  puts("{\"devices\": []} is noise");
  fflush(stdout);
  if (is("crash")) raise(SIGKILL);
  if (is("exit")) _exit(0);
  if (is("hang")) sleep(600);
  return getenv("FAULT") ? atoi(getenv("FAULT")) : 0;
}
int cuGetErrorString(int status, const char **words) {
  *words = status == 803 ? "unsupported display driver" : NULL;
  return !*words;
}
int cuDriverGetVersion(int *version) { return *version = 12080, 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
/* A handle need not equal its ordinal. */
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal + 7, 0; }
int cuDeviceGetName(char *name, int size, int device) {
  return snprintf(name, size, "%s", names[device - 7]), 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return *value = attributes[device - 7][attribute], 0;
}
