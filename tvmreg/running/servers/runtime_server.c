/* Loads a library, and runs its kernels for tvmreg, which talks to it on stdin and stdout.

   It stands in for TVM's runtime. Workspaces and threads are its own. For any other function the
   library calls back to tvmreg, which has the real runtime. bridge/running/remote.py is the other
   side, and describes the messages. */
#include <pthread.h>

enum { NONE, INTEGER, HANDLE = 4, TENSOR = 7, TEXT = 8 };
enum { GUARD = 256, GUARD_BYTE = 0xA5, THREADS = 3 };

/* DLTensor and TVMFFIAny. */
typedef struct {
  void *data;
  int32_t device[2], ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t offset;
} Tensor;
typedef struct {
  int32_t type, length;
  union { int64_t number; void *pointer; };
} Any;
typedef int Function(void *, Any *, int32_t, Any *);

/* A tensor of tvmreg's. It lives while `slot` refers to it, and `before` shows what changed. */
typedef struct Copy {
  Tensor tensor;
  Any *slot;
  int64_t id, size;
  int is_item;
  uint8_t *block, *before;
  struct Copy *next;
} Copy;

static Copy *copies;
static char message[2048];
static pthread_mutex_t talking;

static char *get_text(void) {
  int64_t size = get_number();
  char *text = allocate(size + 1);
  get(text, size);
  text[size] = 0;
  return text;
}

static int64_t size_of(const Tensor *tensor) {
  int64_t count = 1;
  for (int i = 0; i < tensor->ndim; i++) count *= tensor->shape[i];
  return (count * tensor->bits * tensor->lanes + 7) / 8;
}

static void release(Any *slot) {
  for (Copy **link = &copies; *link; link = &(*link)->next) {
    Copy *copy = *link;
    if (copy->slot != slot) continue;
    *link = copy->next;
    free(copy->block), free(copy->before), free(copy->tensor.shape), free(copy);
    return;
  }
}

static void get_tensor(Any *slot, int is_item) {
  Copy *copy = allocate(sizeof *copy);
  *copy = (Copy){{.device = {1, 0}}, slot, slot->number, .is_item = is_item, .next = copies};
  Tensor *tensor = &copy->tensor;
  get(&tensor->ndim, 8); /* The data type follows it. */
  tensor->shape = allocate(16 * tensor->ndim);
  tensor->strides = tensor->shape + tensor->ndim;
  get(tensor->shape, 8 * tensor->ndim);
  int64_t stride = 1;
  for (int i = tensor->ndim - 1; i >= 0; stride *= tensor->shape[i--]) tensor->strides[i] = stride;
  copy->size = size_of(tensor);
  copy->block = memset(allocate(copy->size + 2 * GUARD), GUARD_BYTE, GUARD);
  tensor->data = copy->block + GUARD;
  memset(copy->block + GUARD + copy->size, GUARD_BYTE, GUARD);
  get(tensor->data, copy->size);
  copy->before = memcpy(allocate(copy->size), tensor->data, copy->size);
  copies = copy;
  slot->number = 0;
  slot->pointer = tensor;
}

static void get_value(Any *slot, int is_item) {
  release(slot);
  get(slot, sizeof *slot);
  if (slot->type == TENSOR) get_tensor(slot, is_item);
  if (slot->type == TEXT) slot->pointer = get_text();
}

/* An item of the runtime's lists goes back as itself. Any other tensor goes with its content. */
static Tensor *put_value(Any value) {
  Tensor *tensor = value.type == TENSOR ? value.pointer : 0;
  for (Copy *copy = copies; copy && tensor; copy = copy->next)
    if (tensor == &copy->tensor && copy->is_item) value = (Any){HANDLE, 0, {copy->id}}, tensor = 0;
  if (value.type == HANDLE) value.number = (uintptr_t)value.pointer;
  put(&value, sizeof value);
  if (value.type == TEXT) put_text(value.pointer);
  if (tensor) {
    put(&tensor->ndim, 8);
    put(tensor->shape, 8 * tensor->ndim);
    put((char *)tensor->data + tensor->offset, size_of(tensor));
  }
  return tensor;
}

/* Every message starts with what the library has written since the last. */
static void start_message(int sort) {
  for (Copy *copy = copies; copy; copy = copy->next) {
    for (int i = 0; i < GUARD; i++)
      if (copy->block[i] != GUARD_BYTE || copy->block[GUARD + copy->size + i] != GUARD_BYTE)
        put_number(OVERRUN), _exit(0);
    if (!memcmp(copy->before, copy->tensor.data, copy->size)) continue;
    memcpy(copy->before, copy->tensor.data, copy->size);
    put_number(CHANGED), put_number(copy->id), put(copy->before, copy->size);
  }
  put_number(sort);
}

static void answer_call(void) {
  char *name = get_text();
  int32_t count = get_number();
  Any *args = allocate(count * sizeof(Any)), result = {0};
  for (int i = 0; i < count; i++) get_value(&args[i], 0);
  Function *function = (Function *)symbol(name);
  strcpy(message, function ? "it failed without a message" : "the library lacks it");
  if (!function || function(0, args, count, &result))
    start_message(ERROR), put_text(message);
  else
    start_message(RETURN), put_value(result);
  for (int i = 0; i < count; i++) release(&args[i]);
  free(args), free(name);
}

/* Before it answers, the runtime may call the library again. */
static int call_back(const char *name, Any *args, int32_t count, Any *result, int is_item) {
  Tensor **sent = allocate(count * sizeof *sent);
  pthread_mutex_lock(&talking);
  start_message(CALL), put_text(name), put_number(count);
  for (int i = 0; i < count; i++) sent[i] = put_value(args[i]);
  while (get_number() == CALL) answer_call();
  for (int i = 0; i < count; i++)
    if (sent[i]) get((char *)sent[i]->data + sent[i]->offset, size_of(sent[i]));
  get_value(result, is_item);
  pthread_mutex_unlock(&talking);
  free(sent);
  return 0;
}

/* What follows is the runtime, as TVM's code calls it. */

void TVMFFIErrorSetRaisedFromCStrParts(const char *kind, const char **parts, int32_t count) {
  message[0] = 0;
  for (int i = 0; i < count; i++)
    if (parts[i]) strncat(message, parts[i], sizeof message - 1 - strlen(message));
}

void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *text) {
  TVMFFIErrorSetRaisedFromCStrParts(kind, &text, 1);
}

/* A function's handle is its name. */
int TVMFFIEnvModLookupFromImports(void *module, const char *name, void **handle) {
  *handle = (void *)name;
  return 0;
}

int TVMFFIHandleInitOnce(void **handle, int (*look_up)(void **)) {
  return *handle ? 0 : look_up(handle);
}

int TVMFFIFunctionCall(void *name, Any *args, int32_t count, Any *result) {
  return call_back(name, args, count, result, 0);
}

int TVMBackendAnyListSetPackedArg(void *list, int index, Any *args, int offset) {
  Any place[] = {{HANDLE, .pointer = list}, {INTEGER, .number = index}};
  return call_back("get item", place, 2, &args[offset], 1);
}

int TVMBackendAnyListMoveFromPackedReturn(void *list, int index, Any *args, int offset) {
  Any place[] = {{HANDLE, .pointer = list}, {INTEGER, .number = index}, args[offset]}, result;
  return call_back("set item", place, 3, &result, 0);
}

int TVMBackendAnyListResetItem(void *list, int index) {
  return TVMBackendAnyListMoveFromPackedReturn(list, index, &(Any){NONE}, 0);
}

void *TVMBackendAllocWorkspace(int device, int id, uint64_t size, int code, int bits) {
  return allocate(size);
}

int TVMBackendFreeWorkspace(int device, int id, void *memory) {
  free(memory);
  return 0;
}

typedef struct { pthread_barrier_t *barrier; int32_t count; } Group;
typedef int Lambda(int, Group *, void *);
typedef struct { Lambda *lambda; int number, status; Group *group; void *data; pthread_t thread; } Task;

static void *run_task(void *given) {
  Task *task = given;
  task->status = task->lambda(task->number, task->group, task->data);
  return 0;
}

/* Three threads split most loops unevenly, which shows more faults than two or four. */
int TVMBackendParallelLaunch(Lambda *lambda, void *data, int count) {
  pthread_barrier_t barrier;
  Group group = {&barrier, count ? count : THREADS};
  Task *tasks = allocate(group.count * sizeof(Task));
  int status = 0;
  pthread_barrier_init(&barrier, 0, group.count);
  for (int i = 0; i < group.count; i++) {
    tasks[i] = (Task){lambda, i, 0, &group, data};
    if (pthread_create(&tasks[i].thread, 0, run_task, &tasks[i])) _exit(3);
  }
  for (int i = 0; i < group.count; i++) pthread_join(tasks[i].thread, 0), status |= tasks[i].status;
  pthread_barrier_destroy(&barrier);
  free(tasks);
  return status;
}

int TVMBackendParallelBarrier(int number, Group *group) {
  pthread_barrier_wait(group->barrier);
  return 0;
}

/* The runtime's loader fills these slots of a library. */
#define FILL(function) \
  if ((slot = symbol("__" #function))) *slot = (void *)function

static void fill_slots(void) {
  void **slot;
  FILL(TVMFFIFunctionCall);
  FILL(TVMFFIErrorSetRaisedFromCStr);
  FILL(TVMFFIEnvModLookupFromImports);
  FILL(TVMFFIHandleInitOnce);
  FILL(TVMBackendAllocWorkspace);
  FILL(TVMBackendFreeWorkspace);
  FILL(TVMBackendParallelLaunch);
  FILL(TVMBackendParallelBarrier);
}

int main(int count, char **words) {
  pthread_mutexattr_t nesting;
  pthread_mutexattr_init(&nesting);
  pthread_mutexattr_settype(&nesting, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&talking, &nesting);
  open_line();
  if (!has_opened(words[count - 1])) return 0;
  fill_slots();
  put_number(RETURN), put_value((Any){NONE});
  while (get_number() == CALL) answer_call();
}
