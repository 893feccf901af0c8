-- Small PTX modules, and cubins and fatbins made of them by NVIDIA's tools.
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local scratch = require "spec.support.scratch"

local images = {}

--- A whole module around `body`.
function images.ptx(body) return ".version 7.0\n.target sm_75\n.address_size 64\n" .. body end

images.saxpy = images.ptx [[
.visible .entry saxpy(.param .u32 n, .param .f32 a, .param .u64 x, .param .u64 y) {
  .reg .pred %p; .reg .b32 %r<4>; .reg .f32 %f<3>; .reg .b64 %d<3>;
  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
  mad.lo.u32 %r0, %r0, %r1, %r2;
  ld.param.u32 %r3, [n];
  setp.ge.s32 %p, %r0, %r3;
  @%p ret;
  ld.param.f32 %f0, [a]; ld.param.u64 %d0, [x]; ld.param.u64 %d1, [y];
  mul.wide.u32 %d2, %r0, 4; add.u64 %d0, %d0, %d2; add.u64 %d1, %d1, %d2;
  ld.f32 %f1, [%d0]; ld.f32 %f2, [%d1];
  fma.rn.f32 %f2, %f0, %f1, %f2;
  st.f32 [%d1], %f2;
  ret;
}
]]

--- What a module's saxpy makes of y = {10, 20, 30}: {12, 24, 36} if it works.
function images.run_saxpy(mod, signature)
  local x, y = mod.context:alloc("f32", 3):write { 1, 2, 3 }, mod.context:alloc("f32", 3):write { 10, 20, 30 }
  mod:kernel("saxpy", signature):launch({ threads = 3 }, 3, 2, x, y)
  return y:totable()
end

--- `flags` is a list of more words for ptxas.
function images.cubin(ptx, flags)
  local path = scratch.path("out.cubin")
  process.output { needs.ptxas(), "-arch=sm_75", scratch.file("in.ptx", ptx), "-o", path, table.unpack(flags or {}) }
  return scratch.read(path)
end

--- Holds the PTX, uncompressed unless `options.compress`, and a cubin too with `options.cubin`.
function images.fatbin(ptx, options)
  if options and options.compress then needs.decompressors() end
  options = options or {}
  local dir = scratch.dir()
  local command =
    { needs.fatbinary(), "--create=out.fatbin", "-64", "--compress=" .. tostring(options.compress == true) }
  if options.cubin then
    scratch.write(dir .. "/in.cubin", images.cubin(ptx))
    command[#command + 1] = "--image3=kind=elf,sm=75,file=in.cubin"
  end
  scratch.write(dir .. "/in.ptx", ptx)
  command[#command + 1] = "--image3=kind=ptx,sm=75,file=in.ptx"
  process.output(command, { cwd = dir })
  return scratch.read(dir .. "/out.fatbin")
end

return images
