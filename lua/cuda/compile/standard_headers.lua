-- Stand-ins for the C headers that kernels commonly include. NVRTC has none of them, though it has the device's
-- functions from them built in, so only types and constants are left to supply.

---@param macros table<string, string>
---@return string
local function defining(macros)
  local lines = {}
  for name, value in pairs(macros) do
    lines[#lines + 1] = ("#ifndef %s\n#define %s %s\n#endif\n"):format(name, name, value)
  end
  table.sort(lines)
  return table.concat(lines)
end

---@param names string
---@return string
local function in_std(names) return "namespace std {" .. names:gsub("%S+", "using ::%0;") .. "}\n" end

local WIDTHS = { 8, 16, 32, 64 }
local INTEGER_NAMES = "int@_t uint@_t int_least@_t uint_least@_t int_fast@_t uint_fast@_t "
local NULL = defining { NULL = "__null" }

---The 64-bit types are long long, as in the toolkit's own headers under NVRTC.
local function stdint()
  local text = "typedef long long intptr_t, intmax_t; typedef unsigned long long uintptr_t, uintmax_t;\n"
    .. "#define INTMAX_C(n) n##LL\n#define UINTMAX_C(n) n##ULL\n"
    .. "#if L'\\0' - 1 < 0\n"
    .. defining { WCHAR_MIN = "INT32_MIN", WCHAR_MAX = "INT32_MAX" }
    .. "#elif defined __LP64__\n"
    .. defining { WCHAR_MIN = "0U", WCHAR_MAX = "UINT32_MAX" }
    .. "#else\n"
    .. defining { WCHAR_MIN = "0", WCHAR_MAX = "UINT16_MAX" }
    .. "#endif\n"
  local macros = { SIZE_MAX = "UINT64_MAX", WINT_MIN = "0U", WINT_MAX = "UINT32_MAX" }
  for name, bits in pairs { INTPTR = 64, INTMAX = 64, PTRDIFF = 64, SIG_ATOMIC = 32 } do
    macros[name .. "_MIN"], macros[name .. "_MAX"] = ("INT%d_MIN"):format(bits), ("INT%d_MAX"):format(bits)
    if name:find("^INT") then macros[("U%s_MAX"):format(name)] = "UINT64_MAX" end
  end
  for i, type in ipairs { "char", "short", "int", "long long" } do
    local bits, long = WIDTHS[i], WIDTHS[i] == 64 and "LL" or ""
    local unsigned = bits >= 32 and "U" .. long or ""
    for name in INTEGER_NAMES:gsub("@", bits):gmatch("%S+") do
      text = text .. ("typedef %s %s %s;\n"):format(name:find("^u") and "unsigned" or "signed", type, name)
    end
    text = text .. ("#define INT%d_C(n) n%s\n"):format(bits, long == "" and "" or "##" .. long)
    text = text .. ("#define UINT%d_C(n) n%s\n"):format(bits, unsigned == "" and "" or "##" .. unsigned)
    for _, kind in ipairs { "INT", "INT_LEAST", "INT_FAST" } do
      local name = kind .. bits
      macros[name .. "_MAX"] = ("%d%s"):format((1 << bits - 1) - 1, long)
      macros[name .. "_MIN"] = ("(-%s_MAX - 1)"):format(name)
      macros[("U%s_MAX"):format(name)] = (bits == 64 and "0x%X%s" or "%d%s"):format((1 << bits) - 1, unsigned)
    end
  end
  return text .. defining(macros)
end

---The conversions for printf and scanf. A device's printf has no "hh" or "h", and needs none for a promoted value.
local function conversions()
  local macros, lengths = {}, { [8] = "hh", [16] = "h", [32] = "", [64] = "ll" }
  local function add(suffix, bits)
    for letter in ("diouxX"):gmatch(".") do
      macros["PRI" .. letter .. suffix] = ('"%s%s"'):format(bits == 64 and "ll" or "", letter)
      if letter ~= "X" then macros["SCN" .. letter .. suffix] = ('"%s%s"'):format(lengths[bits], letter) end
    end
  end
  for _, bits in ipairs(WIDTHS) do
    for _, kind in ipairs { "", "LEAST", "FAST" } do
      add(kind .. bits, bits)
    end
  end
  add("MAX", 64)
  add("PTR", 64)
  return defining(macros)
end

local function integer_names()
  local names = "intptr_t uintptr_t intmax_t uintmax_t "
  for _, bits in ipairs(WIDTHS) do
    names = names .. INTEGER_NAMES:gsub("@", bits)
  end
  return names
end

---On a device, long double has the range and precision of double.
local function float()
  local macros = { FLT_RADIX = "2", FLT_ROUNDS = "1", FLT_EVAL_METHOD = "0", DECIMAL_DIG = "17" }
  for name, values in pairs {
    DECIMAL_DIG = { "9", "17" },
    DIG = { "6", "15" },
    EPSILON = { "1.1920928955078125e-7f", "2.220446049250313e-16" },
    HAS_SUBNORM = { "1", "1" },
    MANT_DIG = { "24", "53" },
    MAX = { "3.4028234663852886e38f", "1.7976931348623157e308" },
    MAX_10_EXP = { "38", "308" },
    MAX_EXP = { "128", "1024" },
    MIN = { "1.1754943508222875e-38f", "2.2250738585072014e-308" },
    MIN_10_EXP = { "(-37)", "(-307)" },
    MIN_EXP = { "(-125)", "(-1021)" },
    TRUE_MIN = { "1.401298464324817e-45f", "4.9406564584124654e-324" },
  } do
    macros["FLT_" .. name], macros["DBL_" .. name], macros["LDBL_" .. name] = values[1], values[2], values[2]
  end
  return defining(macros)
end

---Also defines each M_ constant as a float, with an "f" after its name, as glibc does.
---@param macros table<string, string>
local function with_floats(macros)
  local floats = {}
  for name, value in pairs(macros) do
    if name:find("^M_") then floats[name .. "f"] = value .. "f" end
  end
  return defining(macros) .. defining(floats)
end

local MATH_FUNCTIONS = [[
  acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim floor fma fmax
  fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nearbyint
  nextafter pow remainder remquo rint round scalbn sin sinh sqrt tan tanh tgamma trunc
]]

-- NVRTC gives char and long the ranges that they have on the host.
local LIMITS_OF_THE_HOST = "#if '\\xFF' < 0\n"
  .. defining { CHAR_MIN = "SCHAR_MIN", CHAR_MAX = "SCHAR_MAX" }
  .. "#else\n"
  .. defining { CHAR_MIN = "0", CHAR_MAX = "UCHAR_MAX" }
  .. "#endif\n#ifdef __LP64__\n"
  .. defining { LONG_MAX = "9223372036854775807L" }
  .. "#else\n"
  .. defining { LONG_MAX = "2147483647L" }
  .. "#endif\n"

---@type table<string, string>
local headers = {
  ["assert.h"] = "",
  ["stdbool.h"] = defining { __bool_true_false_are_defined = "1" },
  ["stdalign.h"] = defining { __alignas_is_defined = "1", __alignof_is_defined = "1" },
  ["iso646.h"] = "",
  ["memory.h"] = NULL,
  ["malloc.h"] = NULL,
  ["sys/types.h"] = "typedef unsigned char u_char; typedef unsigned short ushort, u_short;\n"
    .. "typedef unsigned uint, u_int; typedef unsigned long ulong, u_long; typedef ptrdiff_t ssize_t;\n",
  -- __INTADDR__ is how NVRTC's front end makes an address a constant expression.
  ["stddef.h"] = NULL
    .. "typedef decltype(nullptr) nullptr_t; typedef long double max_align_t;\n"
    .. "#ifndef offsetof\n#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))\n#endif\n",
  ["stdio.h"] = NULL .. defining {
    EOF = "(-1)",
    BUFSIZ = "8192",
    FILENAME_MAX = "4096",
    FOPEN_MAX = "16",
    L_tmpnam = "20",
    TMP_MAX = "238328",
    SEEK_SET = "0",
    SEEK_CUR = "1",
    SEEK_END = "2",
    _IOFBF = "0",
    _IOLBF = "1",
    _IONBF = "2",
  },
  ["stdlib.h"] = NULL
    .. defining { EXIT_SUCCESS = "0", EXIT_FAILURE = "1", RAND_MAX = "2147483647", MB_CUR_MAX = "((size_t)1)" },
  ["string.h"] = NULL,
  ["stdint.h"] = stdint(),
  ["math.h"] = "typedef float float_t; typedef double double_t;\n" .. with_floats {
    M_E = "2.718281828459045",
    M_LOG2E = "1.4426950408889634",
    M_LOG10E = "0.4342944819032518",
    M_LN2 = "0.6931471805599453",
    M_LN10 = "2.302585092994046",
    M_PI = "3.141592653589793",
    M_PI_2 = "1.5707963267948966",
    M_PI_4 = "0.7853981633974483",
    M_1_PI = "0.3183098861837907",
    M_2_PI = "0.6366197723675814",
    M_2_SQRTPI = "1.1283791670955126",
    M_SQRT2 = "1.4142135623730951",
    M_SQRT1_2 = "0.7071067811865476",
    HUGE_VAL = "((double)INFINITY)",
    HUGE_VALF = "INFINITY",
    HUGE_VALL = "HUGE_VAL",
    MAXFLOAT = "3.4028234663852886e38f",
    FP_NAN = "0",
    FP_INFINITE = "1",
    FP_ZERO = "2",
    FP_SUBNORMAL = "3",
    FP_NORMAL = "4",
    FP_ILOGB0 = "(-2147483647 - 1)",
    FP_ILOGBNAN = "(-2147483647 - 1)",
    MATH_ERRNO = "1",
    MATH_ERREXCEPT = "2",
    math_errhandling = "0",
    INFINITY = "(1.0f / 0.0f)",
    NAN = "(0.0f / 0.0f)",
  },
  ["float.h"] = float(),
  ["limits.h"] = LIMITS_OF_THE_HOST .. defining {
    CHAR_BIT = "8",
    SCHAR_MAX = "127",
    SCHAR_MIN = "(-128)",
    UCHAR_MAX = "255",
    SHRT_MAX = "32767",
    SHRT_MIN = "(-32768)",
    USHRT_MAX = "65535",
    INT_MAX = "2147483647",
    INT_MIN = "(-INT_MAX - 1)",
    UINT_MAX = "4294967295U",
    MB_LEN_MAX = "16",
    SSIZE_MAX = "LLONG_MAX",
    LONG_MIN = "(-LONG_MAX - 1)",
    ULONG_MAX = "(LONG_MAX * 2UL + 1UL)",
    LLONG_MAX = "9223372036854775807LL",
    LLONG_MIN = "(-LLONG_MAX - 1)",
    ULLONG_MAX = "18446744073709551615ULL",
  },
  -- What a kernel wants of these is built in.
  ["cuda.h"] = defining { CUDA_VERSION = "(__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)" },
  ["cuda_runtime.h"] = "",
  ["cuda_runtime_api.h"] = "",
  ["device_functions.h"] = "",
  ["device_launch_parameters.h"] = "",
  ["vector_functions.h"] = "",
  ["vector_types.h"] = "",
}
headers["inttypes.h"] = headers["stdint.h"] .. conversions()

local IN_STD = {
  assert = "",
  float = "",
  inttypes = integer_names(),
  limits = "",
  math = MATH_FUNCTIONS .. MATH_FUNCTIONS:gsub("%S+", "%0f") .. "abs isfinite isinf isnan signbit float_t double_t",
  stdbool = "",
  stddef = "size_t ptrdiff_t nullptr_t max_align_t",
  stdint = integer_names(),
  stdio = "printf size_t",
  stdlib = "abs free labs llabs malloc size_t",
  string = "memcpy memset size_t",
}
for name, members in pairs(IN_STD) do
  headers["c" .. name] = headers[name .. ".h"] .. in_std(members)
end

return headers
