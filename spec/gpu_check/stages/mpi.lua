-- The specs of cuda.mpi. They need LuaRocks and Debian's MPI libraries, so this stage runs only when it is named.
return function(report)
  local deadline = "LUACUDA_TEST_DEADLINE=" .. report.deadline - 10
  report:follow("the specs of cuda.mpi", { "env", deadline, "make", "-s", "say=@", "test-mpi" })
end
