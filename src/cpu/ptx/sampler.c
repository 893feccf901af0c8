/* Addresses, converts and filters texels. A double holds every value that a texel can have, so all work is in those. */
#include "cpu/ptx/sampler.h"

#include <math.h>
#include <string.h>

/* The hardware keeps 8 bits of a coordinate's fraction. */
enum { WEIGHT_STEPS = 256 };

/* Coordinates are clamped to this many texels, beyond which the result no longer changes. */
#define FAR_OUTSIDE 4294967296.0

typedef struct {
  double channels[TEXTURE_CHANNELS];
} Texel;

/* The two texels around a coordinate along one axis, each -1 if it is border. */
typedef struct {
  int64_t index[2];
  double weight; /* of the second */
} Neighbours;

static bool is_signed(CUarray_format format) {
  return format == CU_AD_FORMAT_SIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT16 ||
         format == CU_AD_FORMAT_SIGNED_INT32;
}

/* The integer that a fetch turns into 1.0, or 0 if it leaves values as they are. */
static double full_scale(const Sampler *sampler) {
  if (sampler->sampling.flags & CU_TRSF_READ_AS_INTEGER) return 0;
  switch (sampler->layout.format) {
  case CU_AD_FORMAT_UNSIGNED_INT8: return UINT8_MAX;
  case CU_AD_FORMAT_SIGNED_INT8: return INT8_MAX;
  case CU_AD_FORMAT_UNSIGNED_INT16: return UINT16_MAX;
  case CU_AD_FORMAT_SIGNED_INT16: return INT16_MAX;
  default: return 0;
  }
}

bool luacuda_sampler_gives_floats(const Sampler *sampler) {
  CUarray_format format = sampler->layout.format;
  return format == CU_AD_FORMAT_FLOAT || format == CU_AD_FORMAT_HALF || full_scale(sampler) != 0;
}

static double half_value(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                : exponent     ? ldexp(1024 + fraction, exponent - 25)
                               : ldexp(fraction, -24);
  return bits >> 15 ? -size : size;
}

static double channel_value(CUarray_format format, const unsigned char *texel, size_t channel) {
  union {
    uint16_t u16;
    int16_t i16;
    uint32_t u32;
    int32_t i32;
    float f32;
  } as;
  switch (format) {
  case CU_AD_FORMAT_UNSIGNED_INT8: return texel[channel];
  case CU_AD_FORMAT_SIGNED_INT8: return (int8_t)texel[channel];
  case CU_AD_FORMAT_UNSIGNED_INT16:
  case CU_AD_FORMAT_SIGNED_INT16:
  case CU_AD_FORMAT_HALF:
    memcpy(&as, texel + 2 * channel, 2);
    return format == CU_AD_FORMAT_HALF ? half_value(as.u16) : is_signed(format) ? (double)as.i16 : (double)as.u16;
  default:
    memcpy(&as, texel + 4 * channel, 4);
    return format == CU_AD_FORMAT_FLOAT ? (double)as.f32 : is_signed(format) ? (double)as.i32 : (double)as.u32;
  }
}

/* The border colour is stored as the bits that a fetch returns, so it holds integers if the texture gives integers. */
static Texel border(const Sampler *sampler) {
  CUarray_format format = luacuda_sampler_gives_floats(sampler) ? CU_AD_FORMAT_FLOAT
                          : is_signed(sampler->layout.format)   ? CU_AD_FORMAT_SIGNED_INT32
                                                                : CU_AD_FORMAT_UNSIGNED_INT32;
  Texel texel = {{0}};
  for (unsigned channel = 0; channel < sampler->layout.channels && !sampler->layout.by_index; channel++)
    texel.channels[channel] = channel_value(format, (const unsigned char *)sampler->sampling.borderColor, channel);
  return texel;
}

static bool is_border(const int64_t index[TEXTURE_AXES]) { return (index[0] | index[1] | index[2]) < 0; }

static const unsigned char *touch(const Sampler *sampler, const int64_t index[TEXTURE_AXES]) {
  unsigned char *bytes = sampler_texel(sampler, index);
  if (sampler->log) sampler->log->texels[sampler->log->count++] = bytes;
  return bytes;
}

static Texel read_texel(const Sampler *sampler, const int64_t index[TEXTURE_AXES]) {
  if (is_border(index)) return border(sampler);
  const unsigned char *bytes = touch(sampler, index);
  double scale = full_scale(sampler);
  Texel texel = {{0}};
  for (unsigned channel = 0; channel < sampler->layout.channels; channel++) {
    double value = channel_value(sampler->layout.format, bytes, channel);
    texel.channels[channel] = scale == 0 ? value : value < -scale ? -1 : value / scale;
  }
  return texel;
}

static void to_bits(const Sampler *sampler, Texel texel, uint32_t result[TEXTURE_CHANNELS]) {
  bool floats = luacuda_sampler_gives_floats(sampler);
  for (int channel = 0; channel < TEXTURE_CHANNELS; channel++) {
    float number = (float)texel.channels[channel];
    if (floats)
      memcpy(&result[channel], &number, sizeof number);
    else
      result[channel] = (uint32_t)(int64_t)floor(texel.channels[channel] + 0.5);
  }
}

/* Floats are returned bit for bit. Programs store other data in them, and a conversion would alter some NaNs. */
static void read_bits(const Sampler *sampler, const int64_t index[TEXTURE_AXES], uint32_t result[TEXTURE_CHANNELS]) {
  if (sampler->layout.format != CU_AD_FORMAT_FLOAT || is_border(index)) {
    to_bits(sampler, read_texel(sampler, index), result);
    return;
  }
  memset(result, 0, TEXTURE_CHANNELS * sizeof *result);
  memcpy(result, touch(sampler, index), sampler->layout.element_size);
}

/* Only normalised coordinates can repeat. The default mode of a zeroed descriptor is wrap, which then means clamp. */
static CUaddress_mode address_mode(const Sampler *sampler, int axis) {
  if (sampler->layout.by_index) return CU_TR_ADDRESS_MODE_BORDER;
  CUaddress_mode mode = sampler->sampling.addressMode[axis];
  bool may_repeat = sampler->sampling.flags & CU_TRSF_NORMALIZED_COORDINATES;
  return may_repeat || mode == CU_TR_ADDRESS_MODE_BORDER ? mode : CU_TR_ADDRESS_MODE_CLAMP;
}

static int64_t floor_modulo(int64_t value, int64_t period) { return (value % period + period) % period; }

/* The texel that stands for `index`, or -1 for the border. */
static int64_t address(const Sampler *sampler, int axis, int64_t index) {
  int64_t size = sampler->layout.size[axis];
  if (index >= 0 && index < size) return index;
  switch (address_mode(sampler, axis)) {
  case CU_TR_ADDRESS_MODE_BORDER: return -1;
  case CU_TR_ADDRESS_MODE_WRAP: return floor_modulo(index, size);
  case CU_TR_ADDRESS_MODE_MIRROR:
    index = floor_modulo(index, 2 * size);
    return index < size ? index : 2 * size - 1 - index;
  default: return index < 0 ? 0 : size - 1;
  }
}

/* A coordinate in texels, small enough to become an integer. */
static double in_texels(const Sampler *sampler, const TexturePoint *point, int axis) {
  double at = point->at[axis];
  if (sampler->sampling.flags & CU_TRSF_NORMALIZED_COORDINATES) {
    CUaddress_mode mode = address_mode(sampler, axis);
    if (mode == CU_TR_ADDRESS_MODE_WRAP || mode == CU_TR_ADDRESS_MODE_MIRROR) at = fmod(at, 2);
    at *= (double)sampler->layout.size[axis];
  }
  at = isnan(at) ? 0 : at < -FAR_OUTSIDE ? -FAR_OUTSIDE : at > FAR_OUTSIDE ? FAR_OUTSIDE : at;
  return at + point->shift[axis];
}

/* Texel i has its centre at i + 0.5. */
static Neighbours neighbours(const Sampler *sampler, const TexturePoint *point, int axis) {
  double rounded = floor((in_texels(sampler, point, axis) - 0.5) * WEIGHT_STEPS + 0.5) / WEIGHT_STEPS;
  double first = floor(rounded);
  return (Neighbours){{address(sampler, axis, (int64_t)first), address(sampler, axis, (int64_t)first + 1)},
                      rounded - first};
}

/* A texel of weight zero is skipped, so that an infinite neighbour does not turn the result into NaN. */
static Texel blend(const Sampler *sampler, const TexturePoint *point) {
  int rank = sampler->layout.rank;
  Neighbours around[TEXTURE_AXES];
  for (int axis = 0; axis < rank; axis++) around[axis] = neighbours(sampler, point, axis);
  Texel sum = {{0}};
  for (int corner = 0; corner < 1 << rank; corner++) {
    int64_t index[TEXTURE_AXES] = {0};
    double weight = 1;
    for (int axis = 0; axis < rank; axis++) {
      int side = corner >> axis & 1;
      index[axis] = around[axis].index[side];
      weight *= side ? around[axis].weight : 1 - around[axis].weight;
    }
    if (weight == 0) continue;
    Texel texel = read_texel(sampler, index);
    for (int channel = 0; channel < TEXTURE_CHANNELS; channel++)
      sum.channels[channel] += weight * texel.channels[channel];
  }
  return sum;
}

void luacuda_sample(const Sampler *sampler, const TexturePoint *point, uint32_t result[TEXTURE_CHANNELS]) {
  if (sampler->sampling.filterMode == CU_TR_FILTER_MODE_LINEAR) {
    to_bits(sampler, blend(sampler, point), result);
    return;
  }
  int64_t index[TEXTURE_AXES] = {0};
  for (int axis = 0; axis < sampler->layout.rank; axis++)
    index[axis] = address(sampler, axis, (int64_t)floor(in_texels(sampler, point, axis)));
  read_bits(sampler, index, result);
}

void luacuda_sample_texel(const Sampler *sampler, const TexturePoint *point, uint32_t result[TEXTURE_CHANNELS]) {
  int64_t index[TEXTURE_AXES] = {0};
  for (int axis = 0; axis < sampler->layout.rank; axis++)
    index[axis] = address(sampler, axis, (int64_t)point->at[axis] + point->shift[axis]);
  read_bits(sampler, index, result);
}

void luacuda_sample_gather(const Sampler *sampler, const TexturePoint *point, unsigned channel,
                           uint32_t result[TEXTURE_CHANNELS]) {
  static const int sides[4][2] = {{0, 1}, {1, 1}, {1, 0}, {0, 0}};
  Neighbours across = neighbours(sampler, point, 0), down = neighbours(sampler, point, 1);
  for (int corner = 0; corner < 4; corner++) {
    int64_t index[TEXTURE_AXES] = {across.index[sides[corner][0]], down.index[sides[corner][1]], 0};
    uint32_t texel[TEXTURE_CHANNELS];
    read_bits(sampler, index, texel);
    result[corner] = texel[channel];
  }
}
