// What <luacuda/pitched.cuh> holds in a compile with `checked = true`. The library makes a string of this file, which
// is not installed.
//
// A thread whose index is out of bounds fills in the launch's fault record and exits, as a thread of a Lua kernel does.
// src/binding/order/fault_record.h defines the record and the ticket, and lua/cuda/gpu/ptx/faults.lua explains the
// steps. A launch puts both in each pitched<T> that it passes.

// clang-format off
LUACUDA_PITCHED_TEXT(
static __device__ unsigned long long luacuda_failed_launches[64];

namespace luacuda {
namespace checks {
struct record {
  unsigned state, unused, kind, line, block[3], thread[3];
  long long index, extent;
  char file[256], subject[256];
  unsigned long long ticket;
  volatile unsigned long long *flag;
};

// An index, with the place in the source where it was given.
struct index {
  long long value;
  const char *file;
  unsigned line;
  template <class T> __device__ index(T given, const char *in = __builtin_FILE(), unsigned at = __builtin_LINE())
      : value(static_cast<long long>(given)), file(in), line(at) {}
};

static __device__ inline void fill(record *to, const char *file, int parameter) {
  to->block[0] = blockIdx.x, to->block[1] = blockIdx.y, to->block[2] = blockIdx.z;
  to->thread[0] = threadIdx.x, to->thread[1] = threadIdx.y, to->thread[2] = threadIdx.z;
  int length = 0, end = 0;
  while (file[length]) length++;
  for (int i = length > 255 ? length - 255 : 0; i <= length; i++) to->file[end++] = file[i];
  for (end = 0; end < 10; end++) to->subject[end] = "parameter "[end];
  for (int unit = 1000; unit > 0; unit /= 10)
    if (parameter >= unit) to->subject[end++] = (char)('0' + parameter / unit % 10);
  to->subject[end] = 0;
}

static __device__ __noinline__ inline void fail(record *to, unsigned long long ticket, int parameter, unsigned kind,
                                         long long value, int extent, const char *file, unsigned line) {
  if (!to) __trap(); // the kernel has made this pitched<T> itself
  unsigned long long *failed = &luacuda_failed_launches[(ticket >> 20) % 64];
  bool known = *(volatile unsigned long long *)failed == ticket || atomicExch(failed, ticket) == ticket;
  if (!known || (long long)ticket < 0) {
    volatile unsigned long long *flag = to->flag;
    if (*(volatile unsigned *)&to->state == 0 && atomicCAS(&to->state, 0U, 1U) == 0) {
      to->kind = kind, to->line = line, to->index = value, to->extent = extent, to->ticket = ticket;
      fill(to, file, parameter);
      __threadfence_system();
      *(volatile unsigned *)&to->state = 2;
    } else if (flag[1 + (ticket >> 20) % 4096] != ticket) {
      flag[1 + (ticket >> 20) % 4096] = ticket;
    }
    __threadfence_system();
    *(volatile unsigned *)flag = 1;
  }
  asm volatile("exit;" ::: "memory");
}

template <class element_type> struct row;
}

template <class element_type> struct pitched {
  element_type *data = nullptr; // with every member initialized, a __constant__ one needs no code to construct it
  size_t pitch = 0;
  size_t slice_pitch = 0;
  int width = 0, height = 0, depth = 0;
  int luacuda_parameter = 0;
  checks::record *luacuda_record = nullptr;
  unsigned long long luacuda_ticket = 0;

  __device__ long long luacuda_check(long long value, const checks::index &place, unsigned kind, int extent) const {
    if (value < 0 || value >= extent)
      checks::fail(luacuda_record, luacuda_ticket, luacuda_parameter, kind, value, extent, place.file, place.line);
    return value;
  }
  __device__ element_type *luacuda_row(long long y, long long z, const checks::index &place) const {
    luacuda_check(y, place, 2, height);
    luacuda_check(z, place, 3, depth);
    return (element_type *)((char *)data + z * (long long)slice_pitch + y * (long long)pitch);
  }
  __device__ element_type *row(checks::index y, long long z = 0) const { return luacuda_row(y.value, z, y); }
  __device__ checks::row<element_type> operator[](checks::index y) const { return {*this, row(y), y}; }
  __device__ element_type &operator()(checks::index x, long long y = 0, long long z = 0) const {
    luacuda_check(x.value, x, 1, width);
    return luacuda_row(y, z, x)[x.value];
  }
  __device__ bool contains(int x, int y = 0, int z = 0) const {
    return x >= 0 && x < width && y >= 0 && y < height && z >= 0 && z < depth;
  }
};

// What image[y] gives: it checks the x of image[y][x], and otherwise serves as a pointer.
template <class element_type> struct checks::row {
  pitched<element_type> whole;
  element_type *start;
  index place;

  template <class T> __device__ element_type &operator[](T x) const {
    return start[whole.luacuda_check(static_cast<long long>(x), place, 1, whole.width)];
  }
  __device__ operator element_type *() const { return start; }
  __device__ element_type *operator->() const { return start; }
  template <class T> __device__ explicit operator T *() const { return (T *)start; }
};
}
)
// clang-format on
