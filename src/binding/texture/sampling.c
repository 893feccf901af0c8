/* Checks how a texture is to be sampled. Drivers ignore most options that do not apply, so those are refused here. */
#include "binding/texture/sampling.h"

#include "binding/texture/resource.h"

#include <string.h>

enum { AXES = 3 };

const Choice luacuda_filters[] = {{"point", CU_TR_FILTER_MODE_POINT}, {"linear", CU_TR_FILTER_MODE_LINEAR}, {NULL, 0}};

static const Choice address_modes[] = {{"clamp", CU_TR_ADDRESS_MODE_CLAMP},
                                       {"border", CU_TR_ADDRESS_MODE_BORDER},
                                       {"wrap", CU_TR_ADDRESS_MODE_WRAP},
                                       {"mirror", CU_TR_ADDRESS_MODE_MIRROR},
                                       {NULL, 0}};

static const Choice read_modes[] = {{"element", CU_TRSF_READ_AS_INTEGER}, {"normalized", 0}, {NULL, 0}};

static bool can_normalize(const Element *element) { return element->scalar <= SCALAR_I16; }

/* Whether a table is a sequence of exactly `count` values. */
static bool is_sequence(lua_State *L, int index, int count) {
  int keys = 0;
  for (lua_pushnil(L); keys <= count && lua_next(L, index); lua_pop(L, 1)) keys++;
  if (keys > count) lua_pop(L, 1);
  return keys == count && lua_rawlen(L, index) == (size_t)count;
}

/* Pushes the value for one axis or channel, of an option that is one value for all of them or a sequence. */
static Value push_part(lua_State *L, Value whole, int number) {
  if (lua_istable(L, whole.index))
    lua_rawgeti(L, whole.index, number + 1);
  else
    lua_pushvalue(L, whole.index);
  return (Value){lua_gettop(L), whole.arg, whole.name};
}

static void check_parts(lua_State *L, Value whole, int count, const char *part) {
  if (lua_istable(L, whole.index) && !is_sequence(L, whole.index, count))
    luacuda_argument_error(L, whole.arg, "%s must be one value, or a sequence of %d: one for each %s", whole.name,
                           count, part);
}

static void read_address_modes(lua_State *L, Value given, int rank, CUDA_TEXTURE_DESC *sampling) {
  check_parts(L, given, rank, "axis");
  for (int axis = 0; axis < rank; axis++) {
    int mode = luacuda_choice(L, push_part(L, given, axis), address_modes);
    bool repeats = mode == CU_TR_ADDRESS_MODE_WRAP || mode == CU_TR_ADDRESS_MODE_MIRROR;
    if (repeats && !(sampling->flags & CU_TRSF_NORMALIZED_COORDINATES))
      luacuda_argument_error(L, given.arg, "address '%s' needs {normalized = true}", lua_tostring(L, -1));
    sampling->addressMode[axis] = (CUaddress_mode)mode;
    lua_pop(L, 1);
  }
}

/* The hardware filters only what it returns as floats, so linear filtering changes the default for integers. */
static unsigned read_mode_flag(lua_State *L, Value given, const Element *element, bool filters) {
  int flag = filters && can_normalize(element) ? 0 : CU_TRSF_READ_AS_INTEGER;
  if (luacuda_given(L, given)) flag = luacuda_choice(L, given, read_modes);
  if (!flag && !can_normalize(element))
    luacuda_argument_error(L, given.arg, "read 'normalized' is for 8- and 16-bit integers, and the buffer holds %s",
                           element->name);
  if (luacuda_is_float(element->scalar)) return 0;
  if (flag && filters)
    luacuda_argument_error(L, given.arg, "filter 'linear' gives floats, so it cannot read %s as integers; %s",
                           element->name, can_normalize(element) ? "use {read = \"normalized\"}" : "store them as f32");
  return (unsigned)flag;
}

/* Where a fetch gives integers, the driver takes their bits in place of a float. */
static void read_border_channel(lua_State *L, Value given, const Element *element, unsigned flags, float *channel) {
  if (flags & CU_TRSF_READ_AS_INTEGER) {
    uint32_t bits;
    if (!luacuda_store_scalar(L, given.index, element->scalar, &bits)) luacuda_bad_scalar(L, given, element->scalar);
    bits = (uint32_t)lua_tointeger(L, given.index);
    memcpy(channel, &bits, sizeof bits);
    return;
  }
  if (!luacuda_store_scalar(L, given.index, SCALAR_F32, channel)) luacuda_bad_scalar(L, given, SCALAR_F32);
  bool is_signed = element->scalar == SCALAR_I8 || element->scalar == SCALAR_I16;
  if (can_normalize(element) && !(*channel >= (is_signed ? -1.0F : 0.0F) && *channel <= 1))
    luacuda_bad_value(L, given, is_signed ? "from -1 to 1, as texels are read" : "from 0 to 1, as texels are read");
}

static void read_border(lua_State *L, Value given, const Element *element, CUDA_TEXTURE_DESC *sampling) {
  bool is_used = false;
  for (int axis = 0; axis < AXES; axis++) is_used |= sampling->addressMode[axis] == CU_TR_ADDRESS_MODE_BORDER;
  if (!is_used) luacuda_argument_error(L, given.arg, "border needs {address = \"border\"}");
  check_parts(L, given, (int)element->channels, "channel");
  for (int channel = 0; channel < (int)element->channels; channel++) {
    read_border_channel(L, push_part(L, given, channel), element, sampling->flags, &sampling->borderColor[channel]);
    lua_pop(L, 1);
  }
}

_Noreturn static void refuse_on_row(lua_State *L, Value option) {
  luacuda_argument_error(L, option.arg,
                         "%s does not apply to 1D linear memory, which kernels fetch by index (tex1Dfetch); "
                         "copy the buffer to one from ctx:alloc_array",
                         option.name);
}

CUDA_TEXTURE_DESC luacuda_read_sampling(lua_State *L, int arg, const Buffer *buffer, bool has_border) {
  enum { BORDER, FILTER, ADDRESS, NORMALIZED, READ };
  static const char *const names[] = {"border", "filter", "address", "normalized", "read", NULL};
  Options options = luacuda_read_options(L, arg, has_border ? names : names + 1);
  if (!has_border) options = (Options){options.first - 1, arg, names};
  Value filter = luacuda_option(options, FILTER), address = luacuda_option(options, ADDRESS),
        normalized = luacuda_option(options, NORMALIZED), border = luacuda_option(options, BORDER);
  const Element *element = buffer->shape.element;

  CUDA_TEXTURE_DESC sampling = {
      .addressMode = {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP}};
  if (luacuda_given(L, filter)) sampling.filterMode = (CUfilter_mode)luacuda_choice(L, filter, luacuda_filters);
  if (luacuda_flag(L, normalized, false)) sampling.flags = CU_TRSF_NORMALIZED_COORDINATES;
  bool filters = sampling.filterMode == CU_TR_FILTER_MODE_LINEAR;
  if (luacuda_is_plain_row(buffer) && (filters || sampling.flags || luacuda_given(L, address)))
    refuse_on_row(L, filters ? filter : sampling.flags ? normalized : address);
  if (luacuda_given(L, address)) read_address_modes(L, address, luacuda_texture_rank(buffer), &sampling);
  sampling.flags |= read_mode_flag(L, luacuda_option(options, READ), element, filters);
  if (has_border && luacuda_given(L, border)) read_border(L, border, element, &sampling);
  return sampling;
}

void luacuda_push_read_mode(lua_State *L, const Element *element, unsigned flags) {
  int mode = can_normalize(element) ? (int)(flags & CU_TRSF_READ_AS_INTEGER) : CU_TRSF_READ_AS_INTEGER;
  lua_pushstring(L, luacuda_choice_name(read_modes, mode));
}

void luacuda_push_address_modes(lua_State *L, const CUaddress_mode *modes, int count) {
  lua_createtable(L, count, 0);
  for (int axis = 0; axis < count; axis++) {
    lua_pushstring(L, luacuda_choice_name(address_modes, (int)modes[axis]));
    lua_rawseti(L, -2, axis + 1);
  }
}
