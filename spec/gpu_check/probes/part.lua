-- The process of one part of a probe. The arguments are those of probe.run.
require("spec.gpu_check.probes.probe").run(...)
