-- The targets in GPU_CHECK_BENCHMARKS, one at a time, since they would disturb each other.
return function(report)
  for target in os.getenv("BENCHMARKS"):gmatch("%S+") do
    report:follow("make " .. target, { "make", "-s", "say=@", target })
  end
end
