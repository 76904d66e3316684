/* Replaces the C library's allocator with one whose addresses are the same in
   every build, and calls `allocated` at every EVERY-th request. */
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

/* `HEAP` in src/judge/observe.rs is the same range. */
static char *const start = (char *)0x200000000000;
static const size_t capacity = (size_t)1 << 32;

static size_t used, requests, trail;
static int has_begun;

/* `trail` is a hash of all sizes so far, which shows that two runs are in step. */
__attribute__((noinline, optnone)) void allocated(size_t trail) {}

void *aligned_alloc(size_t alignment, size_t size) {
  if (used == 0)
    mmap(start, capacity, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (has_begun) {
    trail = (trail ^ size) * 0x100000001b3;
    if (++requests % EVERY == 0)
      allocated(trail);
  }
  size_t offset = (used + sizeof size + alignment - 1) & -alignment;
  if (size > capacity - offset)
    return NULL;
  used = offset + size;
  memcpy(start + offset - sizeof size, &size, sizeof size);
  return start + offset;
}

/* No memory is used twice, so all of it starts as zeros. */
void *malloc(size_t size) { return aligned_alloc(16, size); }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }
int posix_memalign(void **block, size_t alignment, size_t size) { return !(*block = aligned_alloc(alignment, size)); }
void free(void *block) {}

size_t malloc_usable_size(void *block) {
  size_t size = 0;
  if (block)
    memcpy(&size, (char *)block - sizeof size, sizeof size);
  return size;
}

void *realloc(void *old, size_t size) {
  size_t kept = malloc_usable_size(old);
  void *block = malloc(size);
  return block && old ? memcpy(block, old, kept < size ? kept : size) : block;
}

/* What the C library has taken by now depends on the program's path. */
__attribute__((constructor(101))) static void before_constructors(void) {
  malloc(1);
  used = 1 << 24;
}

static _Unwind_Reason_Code ignore(struct _Unwind_Context *frame, void *data) { return _URC_NO_REASON; }

/* On its first use, the unwinder allocates by the number of functions. */
__attribute__((constructor)) static void after_constructors(void) {
  _Unwind_Backtrace(ignore, NULL);
  used = 1 << 26;
  has_begun = 1;
}
