-- What to use in place of each standard header that NVRTC lacks and that has no stand-in, by the header's name.

---@type table<string, string>
local substitutes = {}

---@param names string
---@param advice string in which @ stands for the name
local function add(names, advice)
  for name in names:gmatch("%S+") do
    substitutes[name] = advice:gsub("@", name)
  end
end

add(
  [[array atomic barrier bit bitset ccomplex chrono complex concepts ctime expected functional initializer_list
    inplace_vector iterator latch limits linalg mdspan memory numbers numeric optional ranges ratio semaphore
    source_location span tuple type_traits utility variant version]],
  "include <cuda/std/@>, whose names are in the namespace cuda::std"
)
add("algorithm", "min and max are built in, and some versions of the toolkit have <cuda/std/algorithm>")
add("complex.h tgmath.h", "include <cuda/std/complex> or <cuComplex.h>")
add("stdatomic.h", "include <cuda/std/atomic>, or call the built-in atomicAdd and its relatives")
add("time.h", "clock and clock64 are built in, and <cuda/std/chrono> has clocks")
add("iostream ostream iomanip format print", "a kernel prints with printf, which is built in")
add("random", "include <curand_kernel.h>")
add("vector valarray", "pass a buffer, or include <cuda/std/array> or <cuda/std/span>")
add("string string_view", "pass a buffer of char")
add("mutex shared_mutex condition_variable", "include <cuda/std/atomic> or <cuda/std/semaphore>")
add("new", "new, delete and placement new are built in")
add(
  [[any cctype cerrno cfenv charconv clocale codecvt compare coroutine csetjmp csignal cstdarg ctype.h cuchar cwchar
    cwctype deque errno.h exception execution fenv.h filesystem forward_list fstream future ios iosfwd istream list
    locale locale.h map memory_resource pthread.h queue regex scoped_allocator set setjmp.h signal.h sstream stack
    stdarg.h stdexcept streambuf system_error thread threads.h typeindex typeinfo uchar.h unistd.h unordered_map
    unordered_set wchar.h wctype.h]],
  "it is for host code, so put it and the code that needs it inside #ifndef __CUDACC_RTC__"
)

return substitutes
