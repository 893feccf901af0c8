/* What the scalar video instructions compute. video.h describes them. */
#include "cpu/ptx/ops/video.h"

#include "cpu/ptx/ops/forms.h"

/* Wide enough for a product or a shift of two sources. */
__extension__ typedef __int128 Exact;

typedef struct {
  unsigned shift, bits;
} Part;

static Part part_of(unsigned selector) {
  static const Part parts[] = {{0, 32}, {0, 8}, {8, 8}, {16, 8}, {24, 8}, {0, 16}, {16, 16}};
  return parts[selector];
}

static Exact extract(uint64_t source, unsigned selector, PtxType type) {
  Part part = part_of(selector);
  return (int64_t)ptx_extend_bits(source >> part.shift, part.bits, ptx_is_signed(type));
}

static Exact min(Exact a, Exact b) { return a < b ? a : b; }
static Exact max(Exact a, Exact b) { return a < b ? b : a; }

static Exact saturate(Exact value, unsigned bits, bool is_signed) {
  Exact end = (Exact)1 << (bits - is_signed);
  return max(min(value, end - 1), is_signed ? -end : 0);
}

static Exact operate(const PtxInstruction *in, const PtxVideo *video, Exact a, Exact b, Exact c) {
  int amount = (int)(video->wraps ? b & 31 : min(b, 32));
  switch ((PtxVideoOperation)video->operation) {
  case PTX_VADD: return a + b;
  case PTX_VSUB: return a - b;
  case PTX_VABSDIFF: return max(a, b) - min(a, b);
  case PTX_VMIN: return min(a, b);
  case PTX_VMAX: return max(a, b);
  case PTX_VSHL: return a * ((Exact)1 << amount);
  case PTX_VSHR: return a >> amount;
  case PTX_VSET: return (in->variant & (a < b ? PTX_LESS : a > b ? PTX_GREATER : PTX_EQUAL)) != 0;
  default:
    return ((video->negates_product ? -a * b : a * b) + (video->negates_addend ? -c : c) + video->plus_one) >>
           video->scale;
  }
}

uint64_t luacuda_ptx_video(const PtxInstruction *in, PtxLane *x) {
  PtxVideo video;
  memcpy(&video, &in->offset, sizeof video);
  Exact c = extract(x->c, 0, in->type);
  Exact result = operate(in, &video, extract(x->a, video.selectors[PTX_A], in->slots[PTX_A].type),
                         extract(x->b, video.selectors[PTX_B], in->slots[PTX_B].type), c);
  Part part = part_of(video.selectors[PTX_RESULT]);
  if (in->flags & PTX_SAT) result = saturate(result, part.bits, ptx_is_signed(in->type));
  if (video.secondary == PTX_THEN_ADD) result += c;
  if (video.secondary == PTX_THEN_MIN) result = min(result, c);
  if (video.secondary == PTX_THEN_MAX) result = max(result, c);
  uint64_t field = ptx_low_bits(part.bits) << part.shift;
  return ((uint64_t)result << part.shift & field) | (x->c & ~field);
}
