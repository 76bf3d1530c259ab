/* A stand-in for libamdhip64.so with an MI210 and a Radeon. The variable FAULT is its status. */
#include <stdlib.h>
#include <string.h>

/* What offsetof and sizeof give for hipDeviceProp_t with the header of HIP 5.2, on 64-bit Linux. */
enum { SHARED_MEMORY = 264, THREADS = 280, ARCH = 396, SIZE = 792 };

int hipGetDeviceCount(int *count) {
  *count = 2;
  return getenv("FAULT") ? atoi(getenv("FAULT")) : 0;
}

int hipGetDeviceProperties(char *properties, int device) {
  memset(properties, 'x', SIZE);
  strcpy(properties, device ? "AMD Radeon RX 6600" : "AMD Instinct MI210");
  strcpy(properties + ARCH, device ? "gfx1032" : "gfx90a:sramecc+:xnack-");
  *(size_t *)(properties + SHARED_MEMORY) = device ? 32768 : 65536;
  *(int *)(properties + THREADS) = device ? 512 : 1024;
  return 0;
}
