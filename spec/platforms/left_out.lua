-- The specs that cannot run on another platform, under the reason that they are pending there.
return {
  aarch64 = {},
  windows = {
    ["Windows has no fork"] = {
      "the child gets errors that name it, and its finalizers skip the driver",
      "the child may start the driver if the parent has not",
      "does not hang the loader",
      "the child is kept from a cuInit that had failed in the parent, but may take the CPU driver",
    },
    ["it expects POSIX's spelling of a library's name or path; platform_spec.lua covers Windows"] = {
      "takes a path, and a bare file name in the current folder",
      "names the library and the symbol that it lacks",
      "does not fall back from a libcuda that is there but broken",
      "does not fall back from a libcuda whose dependency is missing",
    },
    ["its driver exports its dependency's symbols, as only ELF does"] = {
      "fails on a driver that gives wrong results",
      "asks for a signature, and holds it against the driver's sizes",
      "takes a signature on trust from a driver that gives no sizes, but not a struct without its alignment",
      "needs no signature for a C++ kernel",
      "knows the C++ kernels of a cubin by their plain names",
    },
    ["it needs POSIX's file names, links, modes, pipes or ulimit"] = {
      "takes an odd path as it stands, and replaces the file there",
      "leaves the old file whole, and no other, when the disk fills",
      "reads from a pipe",
      "collects when no descriptor is left",
      "saves through a chain of links, whether or not their target exists",
      "keeps the mode of the file that it replaces",
      "writes into a FIFO, and leaves it one",
    },
    ["its expected values come from the C library, and mingw-w64's are not exact enough"] = {
      "agrees with C on f32",
      "agrees with C on f64",
      "of portable passes the specs of the instructions that have vector code", -- these run the two above
      "of scalar passes the specs of the instructions that have vector code",
      "gives sin in f32 within 4 ulps, special and huge arguments included",
      "gives cos in f32 within 4 ulps, special and huge arguments included",
      "gives sin in f64 within 4 ulps, special and huge arguments included",
      "gives cos in f64 within 4 ulps, special and huge arguments included",
      "gives x ^ y in f64 within 4 ulps, special and huge arguments included",
    },
  },
}
