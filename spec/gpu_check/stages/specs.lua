-- The specs. The runner stops a little before the stage must, so that it can name the files that it did not finish.
return function(report)
  local deadline = "LUACUDA_TEST_DEADLINE=" .. report.deadline - 10
  local timeout = "SPEC_TIMEOUT=" .. math.max(1, (report.deadline - os.time()) // 2)
  report:follow("the specs", { "env", deadline, "make", "-s", "say=@", "test", timeout })
end
