/* Stands in for the functions of tvm.contrib.sort, which Relax's sort, argsort and topk call. */
#include "tvmreg_runtime.h"

#if TVMREG_SORTS

/* A type is DLPack's code times 256, plus its bits. */
enum { INT = 0, UINT = 1, FLOAT = 2, BFLOAT = 4 };

typedef struct {
  const char *data;
  size_t step; /* In bytes, from one element of the row to the next. */
  int type, ascending;
} row;

static uint64_t bits_at(const void *element, int bits) {
  if (bits == 8) return *(const uint8_t *)element;
  if (bits == 16) return *(const uint16_t *)element;
  return bits == 32 ? *(const uint32_t *)element : *(const uint64_t *)element;
}

/* A number that has the order of the elements. NaN is the largest, as in NumPy. */
static uint64_t key(const row *of, int64_t place) {
  int code = of->type >> 8, bits = of->type & 255;
  uint64_t value = bits_at(of->data + (size_t)place * of->step, bits), sign = (uint64_t)1 << (bits - 1);
  uint64_t size = value & (sign - 1);
  int digits = bits == 64 ? 52 : bits == 32 ? 23 : code == BFLOAT ? 7 : 10;
  if (code != FLOAT && code != BFLOAT) return code == INT ? value ^ sign : value;
  if (size > (sign - 1) >> digits << digits) return UINT64_MAX;
  return value & sign ? sign - size : sign + size;
}

/* Equal elements keep their order. */
static int precedes(const row *of, int64_t first, int64_t second) {
  uint64_t a = key(of, first), b = key(of, second);
  return a == b ? first < second : (a < b) == of->ascending;
}

/* The heap's root is the element that comes last. `place` sinks from `hole`. */
static void sink(const row *of, int64_t *heap, int64_t size, int64_t hole, int64_t place) {
  for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
    child += child + 1 < size && precedes(of, heap[child], heap[child + 1]);
    if (!precedes(of, place, heap[child])) break;
    heap[hole] = heap[child];
  }
  heap[hole] = place;
}

static void find_first(const row *of, int64_t length, int64_t *order, int64_t kept) {
  for (int64_t place = kept - 1; place >= 0; place--) sink(of, order, kept, place, place);
  for (int64_t place = kept; place < length && kept; place++)
    if (precedes(of, place, order[0])) sink(of, order, kept, 0, place);
  for (int64_t size = kept - 1; size > 0; size--) {
    int64_t last = order[size];
    order[size] = order[0];
    sink(of, order, size, 0, last);
  }
}

static void put_index(void *indices, size_t at, int type, int64_t index) {
  if (type == (INT << 8 | 32)) ((int32_t *)indices)[at] = (int32_t)index;
  else if (type == (INT << 8 | 64)) ((int64_t *)indices)[at] = index;
  else if (type == (FLOAT << 8 | 32)) ((float *)indices)[at] = (float)index;
  else ((double *)indices)[at] = (double)index;
}

/* The data has the shape [rows, length, stride], and the results [rows, kept, stride]. Either of
   them may be NULL. `order` has room for `kept` numbers. */
int TVMREG(sort)(const void *data, void *values, void *indices, int64_t *order, int64_t rows,
                 int64_t length, int64_t stride, int64_t kept, int type, int index_type,
                 int ascending) {
  size_t width = (size_t)(type & 255) / 8;
  for (int64_t outer = 0; outer < rows; outer++)
    for (int64_t inner = 0; inner < stride; inner++) {
      const char *first = (const char *)data + (size_t)(outer * length * stride + inner) * width;
      row of = {first, (size_t)stride * width, type, ascending};
      find_first(&of, length, order, kept);
      for (int64_t i = 0; i < kept; i++) {
        size_t at = (size_t)((outer * kept + i) * stride + inner);
        if (values) __builtin_memcpy((char *)values + at * width, first + (size_t)order[i] * of.step, width);
        if (indices) put_index(indices, at, index_type, order[i]);
      }
    }
  return 0;
}

#endif
