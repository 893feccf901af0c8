/* Turns numbers of any type into a picture of 8 bits.
 *
 * An element has one or three values, which are mapped from a range to levels of 0 to 255, and may have an alpha. One
 * value is drawn through a palette, and three are red, green and blue. */
#include "binding/base/table.h"
#include "binding/file/codec.h"

#include <math.h>
#include <string.h>

enum { WHITE = 255, PALETTE_BYTES = 3 * 256 };

/* Magenta, which none of the colour maps has. */
static const unsigned char NAN_COLOR[] = {255, 0, 255, 255};

typedef struct Numbers {
  const unsigned char *bytes;
  const Element *element;
  size_t count;
  bool has_alpha, is_rgb;
} Numbers;

typedef struct Pixel {
  double values[3], alpha;
  bool is_nan;
} Pixel;

typedef struct Range {
  double min, max;
} Range;

static double read_scalar(lua_State *L, Scalar scalar, const unsigned char *bytes) {
  luacuda_push_scalar(L, scalar, bytes);
  double value = scalar == SCALAR_U64 ? (double)(uint64_t)lua_tointeger(L, -1) : lua_tonumber(L, -1);
  lua_pop(L, 1);
  return value;
}

/* Several channels that are not drawn as colours are a vector, whose length is the value. */
static Pixel read_pixel(lua_State *L, const Numbers *numbers, size_t index) {
  const Element *element = numbers->element;
  size_t count = element->channels - numbers->has_alpha;
  Pixel pixel = {{0, 0, 0}, 0, false};
  for (size_t channel = 0; channel < element->channels; channel++) {
    double value =
        read_scalar(L, element->scalar, numbers->bytes + index * element->size + channel * element->scalar_size);
    pixel.is_nan |= isnan(value) != 0;
    if (channel == count)
      pixel.alpha = value;
    else if (numbers->is_rgb || count == 1)
      pixel.values[channel] = value;
    else
      pixel.values[0] = hypot(pixel.values[0], value);
  }
  return pixel;
}

static void include(Range *range, double value) {
  if (isfinite(value) && value < range->min) range->min = value;
  if (isfinite(value) && value > range->max) range->max = value;
}

typedef struct Survey {
  Range values, alpha; /* of the finite numbers */
  bool has_nan;
} Survey;

static Survey survey_numbers(lua_State *L, const Numbers *numbers) {
  Survey survey = {{INFINITY, -INFINITY}, {INFINITY, -INFINITY}, false};
  for (size_t i = 0; i < numbers->count; i++) {
    Pixel pixel = read_pixel(L, numbers, i);
    for (int value = 0; value < (numbers->is_rgb ? 3 : 1); value++) include(&survey.values, pixel.values[value]);
    include(&survey.alpha, pixel.alpha);
    survey.has_nan |= pixel.is_nan;
  }
  if (survey.values.min > survey.values.max) survey.values = (Range){0, 0};
  return survey;
}

/* A range of one value draws that value in the middle. */
static unsigned char level(double value, Range range) {
  if (value < range.min) return 0;
  if (value > range.max) return WHITE;
  if (range.min == range.max) return WHITE / 2 + 1;
  double scale = isinf(range.max - range.min) ? 0.5 : 1;
  double fraction = (scale * value - scale * range.min) / (scale * range.max - scale * range.min);
  return (unsigned char)lround(WHITE * fraction);
}

/* Other types have no agreed value for opaque. A fourth channel that is never positive is padding, so it hides nothing.
 */
static Range alpha_range(Scalar scalar, Range found) {
  if (scalar == SCALAR_U8 || scalar == SCALAR_U16) return (Range){0, scalar == SCALAR_U8 ? UINT8_MAX : UINT16_MAX};
  return found.max > 0 ? (Range){0, fmax(found.max, 1)} : (Range){-INFINITY, -INFINITY};
}

/* core.render(bytes, type, width, height, min?, max?, palette?) -> bytes, channels. With no palette, it is grey. */
static int render(lua_State *L) {
  enum { MIN_ARG = 5, MAX_ARG, PALETTE_ARG };
  size_t palette_size = PALETTE_BYTES;
  const char *palette = luaL_optlstring(L, PALETTE_ARG, NULL, &palette_size);
  luaL_argcheck(L, !palette || palette_size == PALETTE_BYTES, PALETTE_ARG, "256 colours expected");
  Shape shape;
  const unsigned char *bytes = luacuda_arg_pixels(L, &shape);
  const Element *element = shape.element;
  bool is_image = element->scalar == SCALAR_U8 || element->scalar == SCALAR_U16;
  Numbers numbers = {bytes, element, shape.width * shape.height,
                     .has_alpha = element->channels == 4 || (element->channels == 2 && is_image),
                     .is_rgb = element->channels >= 3 && !palette};

  Survey survey = survey_numbers(L, &numbers);
  Range range = {luaL_optnumber(L, MIN_ARG, survey.values.min), luaL_optnumber(L, MAX_ARG, survey.values.max)};
  if (range.min > range.max) range.min = range.max = lua_isnoneornil(L, MIN_ARG) ? range.max : range.min;
  Range opacity = alpha_range(element->scalar, survey.alpha);
  size_t colors = numbers.is_rgb || palette || survey.has_nan ? 3 : 1, channels = colors + numbers.has_alpha;

  luaL_Buffer picture;
  unsigned char *out = (unsigned char *)luaL_buffinitsize(L, &picture, numbers.count * channels);
  for (size_t i = 0; i < numbers.count; i++, out += channels) {
    Pixel pixel = read_pixel(L, &numbers, i);
    if (pixel.is_nan) {
      memcpy(out, NAN_COLOR, channels);
      continue;
    }
    for (size_t color = 0; color < colors; color++) {
      size_t shade = level(pixel.values[numbers.is_rgb ? color : 0], range);
      out[color] = palette ? (unsigned char)palette[3 * shade + color] : (unsigned char)shade;
    }
    if (numbers.has_alpha) out[colors] = level(pixel.alpha, opacity);
  }
  luaL_pushresultsize(&picture, numbers.count * channels);
  lua_pushinteger(L, (lua_Integer)channels);
  return 2;
}

void luacuda_register_pictures(lua_State *L) { luacuda_set_function(L, "render", render); }
