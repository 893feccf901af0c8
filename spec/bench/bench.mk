# The benchmarks. docs/performance.md says what each part measures.

## Benchmarks

BENCH = $(TEST_ENV) $(call quote,$(TEST_LUA))
bench_setup = LUACUDA_DEPS=$(call quote,$(LUACUDA_DEPS)) sh .ci/setup $1

# The parts run one at a time, whatever -j says, because they would disturb each other.
bench: bench-peers all ## Runs all the benchmarks
	@$(BENCH) spec/bench/machine.lua
	@$(MAKE) --no-print-directory -j1 bench-calls bench-transfers bench-files bench-compile bench-growth bench-arrays
	@echo; echo "The CPU driver's kernels"; $(MAKE) --no-print-directory -j1 bench-cpu-driver bench-strict
	@if $(BENCH) -e 'os.exit((require "cuda".available()))'; then \
	  $(call bench_setup,gpu) && $(MAKE) --no-print-directory -j1 bench-gpu; \
	else echo; $(MAKE) --no-print-directory -j1 bench-lua-kernels LUACUDA_DRIVER=cpu && \
	  echo 'There is no GPU, so `make bench-gpu` was left out.'; fi

bench-peers: ## Installs the peers that the benchmarks compare with
	@$(call bench_setup,build test bench)

bench-calls bench-gpu-rehearsal bench-cpu-driver: bench-peers
bench-cpu-driver: export LUACUDA_NUMBA_PYTHON ?= $(LUACUDA_DEPS)/peers/bin/python

bench-calls: ## Times single calls, beside the peers
bench-transfers: ## Measures the time and memory of moving data between Lua values and buffers
bench-files: ## Compares loading images with the decoding libraries alone
bench-compile: ## Measures what NVRTC's child process adds to a compile
bench-growth: ## Measures how time and memory grow with the size of a job
bench-arrays: ## Times the operations on whole buffers, beside NumPy
bench-cpu-driver: ## Times the CPU driver's kernels against loops in C
bench-strict: ## Measures the time and memory that the CPU driver's strict mode costs
bench-lua-kernels: ## Measures kernels written in Lua

bench-calls bench-transfers bench-files bench-compile bench-growth bench-arrays bench-profile: override LUACUDA_DRIVER = cpu
bench-calls bench-transfers bench-files bench-compile bench-growth bench-arrays bench-cpu-driver bench-strict \
  bench-lua-kernels: all
	@$(BENCH) spec/bench/$(subst -,_,$(@:bench-%=%)).lua

# bench-gpu installs nothing. It uses the peers that the machine already has.
bench-gpu bench-gpu-rehearsal: override LUACUDA_DRIVER = nvidia
bench-gpu: all ## Runs the benchmarks that need a GPU
	@$(BENCH) spec/bench/gpu.lua

bench-gpu-rehearsal: all $(H100_STAND_IN) ## Checks on the CPU driver that the programs of bench-gpu run
	@LD_LIBRARY_PATH=$(call quote,$(BUILD_PATH)/h100)"$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" $(BENCH) spec/bench/gpu.lua

bench-mpi: all ## Measures messages between two ranks, beside C
	@$(BENCH) spec/bench/mpi.lua

bench-profile: all ## Shows where the instructions of one call go, such as CASE=alloc
	@$(BENCH) spec/bench/profile.lua $(call quote,$(or $(CASE),launch))
