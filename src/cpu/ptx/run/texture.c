/* Runs the texture and surface instructions. Where a GPU would return meaningless bits, these fault and say why. */
#include "cpu/ptx/run/texture.h"

#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/run/observer.h"

/* Returns the sampler for a lane's handle, valid until the next call, or NULL after a fault. Looking up a handle takes
 * the driver's lock, so each worker caches the last few. */
static const Sampler *find(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, bool is_surface) {
  uint64_t handle = ptx_read(warp, in->slots[PTX_A], lane);
  PtxWorker *worker = warp->worker;
  size_t known = worker->textures_seen < PTX_TEXTURES ? worker->textures_seen : PTX_TEXTURES;
  for (size_t i = 0; i < known; i++)
    if (worker->textures[i].handle == handle && worker->textures[i].is_surface == is_surface)
      return &worker->textures[i].sampler;
  PtxTexture found = {.handle = handle, .is_surface = is_surface};
  const char *problem = worker->launch->device->texture(worker->launch->textures, handle, is_surface, &found.sampler);
  if (problem) {
    luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "the %s with the handle 0x%llx %s",
                      is_surface ? "surface" : "texture", (unsigned long long)handle, problem);
    return NULL;
  }
  found.sampler.log = worker->observer ? &worker->texel_log : NULL;
  PtxTexture *slot = &worker->textures[worker->textures_seen++ % PTX_TEXTURES];
  *slot = found;
  return &slot->sampler;
}

/* Like the function above, but also faults unless the texture has as many dimensions as the instruction has
 * coordinates. */
static const Sampler *find_fitting(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, bool is_surface) {
  const PtxTextureOperands *operands = in->extra;
  const Sampler *sampler = find(warp, in, lane, is_surface);
  if (!sampler || sampler->layout.rank == operands->rank) return sampler;
  luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a %dD access to a %dD %s", operands->rank,
                    sampler->layout.rank, is_surface ? "surface" : "texture");
  return NULL;
}

static const char *fetch_mistake(const PtxInstruction *in, const Sampler *sampler) {
  bool gives_floats = luacuda_sampler_gives_floats(sampler);
  if (gives_floats && !ptx_is_real(in->type)) return "a fetch of integers from a texture that gives floats";
  if (!gives_floats && ptx_is_real(in->type))
    return "a fetch of floats from a texture that gives integers; fetch its own type, or make it with normalized reads";
  if (sampler->layout.by_index && in->second_type == PTX_F32)
    return "a fetch by coordinate from 1D linear memory is not possible; fetch by index, with tex1Dfetch";
  return NULL;
}

static TexturePoint read_point(const PtxWarp *warp, const PtxInstruction *in, unsigned lane) {
  enum { SHIFT_BITS = 4 };
  const PtxTextureOperands *operands = in->extra;
  TexturePoint point = {0};
  for (int axis = 0; axis < operands->rank; axis++) {
    uint32_t bits = (uint32_t)ptx_read(warp, operands->coordinates[axis], lane);
    point.at[axis] = in->second_type == PTX_F32 ? (double)ptx_f32(bits) : (double)(int32_t)bits;
    point.shift[axis] = (int32_t)ptx_extend_bits(ptx_read(warp, operands->shifts[axis], lane), SHIFT_BITS, true);
  }
  return point;
}

static uint64_t to_half(uint32_t bits) { return luacuda_ptx_round_real(ptx_f32(bits), PTX_F16, PTX_NEAREST); }

static void write_texel(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, const uint32_t *texel) {
  const PtxTextureOperands *operands = in->extra;
  if (in->type == PTX_F16X2) {
    ptx_write(warp, operands->data[0], lane, to_half(texel[0]) | to_half(texel[1]) << 16);
    ptx_write(warp, operands->data[1], lane, to_half(texel[2]) | to_half(texel[3]) << 16);
  } else {
    for (int i = 0; i < TEXTURE_CHANNELS; i++)
      ptx_write(warp, operands->data[i], lane, in->type == PTX_F16 ? to_half(texel[i]) : texel[i]);
  }
  ptx_write(warp, in->slots[PTX_SECOND], lane, 1); /* no texture is sparse, so every texel is resident */
}

static bool observe(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const Sampler *sampler, size_t size) {
  return !sampler->log || warp->worker->observer->touch_texels(warp, in, lane, sampler, (unsigned)size);
}

PtxFlow luacuda_ptx_step_fetch(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PTX_EACH(lane, mask) {
    const Sampler *sampler = find_fitting(warp, in, lane, false);
    if (!sampler) return PTX_FAULT;
    const char *mistake = fetch_mistake(in, sampler);
    if (mistake) return luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "%s", mistake);
    TexturePoint point = read_point(warp, in, lane);
    uint32_t texel[TEXTURE_CHANNELS];
    if (in->variant != PTX_TEX_SAMPLES)
      luacuda_sample_gather(sampler, &point, in->variant, texel);
    else if (in->second_type == PTX_F32)
      luacuda_sample(sampler, &point, texel);
    else
      luacuda_sample_texel(sampler, &point, texel);
    write_texel(warp, in, lane, texel);
    if (!observe(warp, in, lane, sampler, sampler->layout.element_size)) return PTX_FAULT;
  }
  return PTX_NEXT;
}

/* Sets `bytes` to the host address that a lane reads or writes, or to NULL for an out-of-bounds access that is to be
 * ignored. */
static PtxFlow reach_surface(PtxWarp *warp, const PtxInstruction *in, unsigned lane, unsigned char **bytes) {
  const PtxTextureOperands *operands = in->extra;
  const Sampler *sampler = find_fitting(warp, in, lane, true);
  if (!sampler) return PTX_FAULT;
  const TexelLayout *layout = &sampler->layout;
  int size = in->count * (int)ptx_bytes(in->type), row = (int)layout->pitch, at[TEXTURE_AXES], nearest[TEXTURE_AXES];
  int last[TEXTURE_AXES] = {(row / size - 1) * size, (int)layout->size[1] - 1, (int)layout->size[2] - 1};
  bool inside = true;
  for (int axis = 0; axis < TEXTURE_AXES; axis++) {
    at[axis] = (int32_t)ptx_read(warp, operands->coordinates[axis], lane);
    nearest[axis] = at[axis] < 0 ? 0 : at[axis] > last[axis] ? last[axis] : at[axis];
    inside = inside && at[axis] >= 0 && at[axis] <= last[axis];
  }
  if (at[0] % size != 0)
    return luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_MISALIGNED_ADDRESS,
                             "a surface access of %d bytes at x = %d; x counts bytes, not elements", size, at[0]);
  if (!inside && in->variant == PTX_BOUNDARY_TRAP)
    return luacuda_ptx_fault(warp, in, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
                             "an access of %d bytes at (%d, %d, %d), outside a surface of %d bytes x %d x %d", size,
                             at[0], at[1], at[2], row, last[1] + 1, last[2] + 1);
  *bytes = NULL;
  if (inside || (in->variant == PTX_BOUNDARY_CLAMP && row >= size))
    *bytes = sampler_texel(sampler, (int64_t[]){0, nearest[1], nearest[2]}) + nearest[0];
  if (sampler->log) *sampler->log = (TexelLog){{*bytes}, *bytes != NULL};
  return observe(warp, in, lane, sampler, (size_t)size) ? PTX_NEXT : PTX_FAULT;
}

PtxFlow luacuda_ptx_step_surface_load(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxTextureOperands *operands = in->extra;
  size_t size = ptx_bytes(in->type);
  PTX_EACH(lane, mask) {
    unsigned char *bytes = NULL;
    if (reach_surface(warp, in, lane, &bytes) == PTX_FAULT) return PTX_FAULT;
    for (size_t i = 0; i < in->count; i++) {
      uint64_t value = 0;
      if (bytes) memcpy(&value, bytes + i * size, size);
      ptx_write(warp, operands->data[i], lane, value);
    }
  }
  return PTX_NEXT;
}

PtxFlow luacuda_ptx_step_surface_store(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxTextureOperands *operands = in->extra;
  size_t size = ptx_bytes(in->type);
  PTX_EACH(lane, mask) {
    unsigned char *bytes = NULL;
    if (reach_surface(warp, in, lane, &bytes) == PTX_FAULT) return PTX_FAULT;
    for (size_t i = 0; bytes && i < in->count; i++) {
      uint64_t value = ptx_read(warp, operands->data[i], lane);
      memcpy(bytes + i * size, &value, size);
    }
  }
  return PTX_NEXT;
}

static PtxFlow query(const PtxWarp *warp, const PtxInstruction *in, uint32_t mask, bool is_surface) {
  PTX_EACH(lane, mask) {
    const Sampler *sampler = find(warp, in, lane, is_surface);
    if (!sampler) return PTX_FAULT;
    bool normalized = sampler->sampling.flags & CU_TRSF_NORMALIZED_COORDINATES;
    ptx_write(warp, in->slots[PTX_RESULT], lane,
              in->variant == PTX_QUERY_NORMALIZED ? normalized : (uint64_t)sampler->layout.size[in->variant]);
  }
  return PTX_NEXT;
}

PtxFlow luacuda_ptx_step_texture_query(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  return query(warp, in, mask, false);
}

PtxFlow luacuda_ptx_step_surface_query(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  return query(warp, in, mask, true);
}
