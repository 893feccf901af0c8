# The long runs that look for crashes. docs/building.md says what makes each of them fail.

## Looking for crashes

# Each spec/fuzz/NAME.c is a libFuzzer target, which is linked with the binding's parsers and with FUZZ_SOURCES_NAME.
# spec/fuzz/NAME_seeds.lua returns its first inputs.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60
FUZZ_NAMES := $(basename $(notdir $(wildcard spec/fuzz/*.c)))
FUZZ_PARSERS := $(wildcard src/binding/image/*.c)
FUZZ_CFLAGS := -g -O1 -DLUACUDA_ASSERTIONS -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_SOURCES_cpu_module = $(patsubst $(BUILD)/obj/%.o,src/%.c,$(CPU_OBJS))
FUZZ_SOURCES_cpu_kernel = $(call find,src/cpu/ptx src/cpu/os,%.c)

# A mutated module can ask for gigabytes of globals, which a small device refuses at once.
fuzz-cpu_module: export LUACUDA_CPU_MEMORY = 16M

.PRECIOUS: $(BUILD)/fuzz/%/target

fuzz: $(addprefix fuzz-,$(FUZZ_NAMES)) ## Runs each libFuzzer target for FUZZ_SECONDS; fuzz-NAME runs one

$(BUILD)/fuzz/%/target: spec/fuzz/%.c FORCE
	@mkdir -p $(@D)
	$(call say,CC $<)$(FUZZ_CC) $(BASE_CFLAGS) $(WARNINGS) $(FUZZ_CFLAGS) $< $(FUZZ_PARSERS) $(FUZZ_SOURCES_$*) -o $@ $(SYSTEM_LIBS)

fuzz-%: $(BUILD)/fuzz/%/target FORCE
	@mkdir -p $(<D)/corpus
	@$(TEST_ENV) $(LUA) spec/fuzz/write_seeds.lua $* $(<D)/corpus
	$< $(<D)/corpus -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$(<D)/ -verbosity=0 -print_final_stats=1

MUTATE_SECONDS ?= 600

mutate: $(RUNNABLE) ## Loads damaged files of each kind for MUTATE_SECONDS
	@for kind in arrays zip exif png; do \
	  $(TEST_ENV) $(call quote,$(TEST_LUA)) spec/fuzz/mutate.lua $(MUTATE_SECONDS) '$(SEED)' $$kind || exit 1; \
	done

mutate-differential: $(RUNNABLE) ## Compares random Lua functions as kernels with the interpreter
	@$(TEST_ENV) $(call quote,$(TEST_LUA)) spec/fuzz/soak.lua differential $(MUTATE_SECONDS) $(SEED)

sweep: ## Fails each driver call and each Lua allocation in turn
	@SWEEP=full $(MAKE) --no-print-directory test SPEC=spec/robustness/sweep_spec.lua SPEC_TIMEOUT=7200

monkey: ## Makes a million random calls under sanitizers
	@$(MAKE) $(WITH_ASAN) monkey-run

# Ten runs, with seeds from SEED + 1 on.
INTERNAL_TARGETS += monkey-run
monkey-run: test-programs
	@for run in 1 2 3 4 5 6 7 8 9 10; do \
	  $(TEST_ENV) LUACUDA_DRIVER=cpu LUACUDA_CPU_DEVICES=2 LUACUDA_CPU_MEMORY=64M \
	    $(call quote,$(TEST_LUA)) spec/robustness/monkey.lua $$(($(or $(SEED),0) + run)) 100000 || exit 1; \
	done

# LUA_INIT reaches the specs' child processes too. A collector that never pauses is slow, so there the files of the CPU
# driver and the benchmarks, which do much in plain Lua, are left out.
STRESSED_SPECS = $(filter-out spec/cpu/% spec/bench/%,$(call find,spec,%_spec.lua))

gc-stress: ## Runs the specs with the collector at its most aggressive
	@LUA_INIT_5_4='collectgarbage("generational", 1, 1)' $(MAKE) --no-print-directory test
	@LUA_INIT_5_4='collectgarbage("incremental", 100, 1000, 1)' \
	  $(MAKE) --no-print-directory test SPEC='$(STRESSED_SPECS)' SPEC_TIMEOUT=7200
