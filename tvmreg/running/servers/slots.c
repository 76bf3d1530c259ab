/* What the kernels of vm need of TVM's runtime while they are timed. The threads are crt's. */
enum { MOST_BLOCKS = 256 };
static __thread struct { void *memory; uint64_t size; int is_used; } blocks[MOST_BLOCKS];

/* Like TVM's own, it keeps each block for the next call. */
static void *take_block(int device, int id, uint64_t size, int code, int bits) {
  for (int i = 0; i < MOST_BLOCKS; i++) {
    if (blocks[i].is_used) continue;
    if (blocks[i].size < size || !blocks[i].memory) free(blocks[i].memory), blocks[i].memory = allocate(blocks[i].size = size);
    blocks[i].is_used = 1;
    return blocks[i].memory;
  }
  return 0;
}

static int leave_block(int device, int id, void *memory) {
  for (int i = 0; i < MOST_BLOCKS; i++)
    if (blocks[i].memory == memory) return blocks[i].is_used = 0;
  return -1;
}

static int refuse(void) { return -1; }
void TVMFFIErrorSetRaisedFromCStrParts(void) {}
void TVMFFIErrorSetRaisedFromCStr(void) {}
int TVMBackendAnyListSetPackedArg(void) { return -1; }
int TVMBackendAnyListMoveFromPackedReturn(void) { return -1; }
int TVMBackendAnyListResetItem(void) { return -1; }

static void fill(const char *name, void *function) {
  void **slot = symbol(name);
  if (slot) *slot = function;
}

static void fill_slots(void) {
  fill("__TVMFFIFunctionCall", refuse);
  fill("__TVMFFIEnvModLookupFromImports", refuse);
  fill("__TVMFFIHandleInitOnce", refuse);
  fill("__TVMFFIErrorSetRaisedFromCStr", TVMFFIErrorSetRaisedFromCStr);
  fill("__TVMBackendAllocWorkspace", take_block);
  fill("__TVMBackendFreeWorkspace", leave_block);
  fill("__TVMBackendParallelLaunch", TVMREG(launch));
}
