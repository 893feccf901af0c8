# Runs the specs, either on the ordinary build or on one with sanitizers or coverage.

## Testing

BUSTED ?= $(shell command -v busted)
SPEC ?= spec
# The seconds that one spec file may take.
SPEC_TIMEOUT ?= 900

# A sanitizer's runtime must be in the program from its start, and preloading it would reach every tool that a spec runs.
TEST_LUA = $(if $(SANITIZE),$(BUILD_PATH)/bin/lua,$(LUA))
RUNNABLE = all $(if $(SANITIZE),$(BUILD)/bin/lua)

$(BUILD)/bin/lua: spec/support/interpreter.c $(BUILD)/obj/flags
	@mkdir -p $(@D)
	$(call say,CC $<)$(CC) $(ALL_CFLAGS) $(LUA_CFLAGS) $(LDFLAGS) $< -o $@ $(LUA_LIBS)

# The program whose cases spec/cpu/conformance_spec.lua runs. It links the CPU driver, whatever LUACUDA_DRIVER says.
CONFORMANCE_OBJS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard spec/cpu/conformance/*.c))

$(CONFORMANCE_OBJS): $(BUILD)/obj/%.o: %.c $(BUILD)/obj/flags
	@mkdir -p $(@D)
	$(call say,CC $<)$(CC) $(ALL_CFLAGS) -O0 -MMD -MP -c $< -o $@

$(BUILD)/cpu/conformance: $(CONFORMANCE_OBJS) $(CPU_DRIVER)
	@mkdir -p $(@D)
	$(call say,LINK $@)$(CC) -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS) $(CONFORMANCE_OBJS) -o $@ \
	  -L$(dir $(CPU_DRIVER)) -lluacuda_cpu -Wl,-rpath,'$$ORIGIN/../lib/cuda' -ldl

-include $(CONFORMANCE_OBJS:.o=.d)

# A driver that poses as an H100. It is never sanitized, since it holds no state and programs that are not ours load it.
H100_STAND_IN := $(BUILD)/h100/libcuda.so.1

$(H100_STAND_IN): spec/gpu_check/h100.c $(CPU_DRIVER)
	@mkdir -p $(@D)
	$(call say,CC $<)$(CC) -std=c11 -Isrc -shared -fPIC $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@ \
	  -Wl,-soname,libcuda.so.1,-Bsymbolic,-z,nodelete,--no-as-needed,-rpath,'$$ORIGIN/../lib/cuda' \
	  -L$(dir $(CPU_DRIVER)) -l:$(notdir $(CPU_DRIVER)) -ldl

# GCC 12's runtime misreads the size of a module's thread-local block at one address in 256, and its leak check then
# crashes. intercept_tls_get_addr=0 leaves those blocks to be scanned as the dynamic linker's own allocations.
SANITIZER_ENV = ASAN_OPTIONS=exitcode=86:allocator_may_return_null=1:protect_shadow_gap=0:intercept_tls_get_addr=0 \
  UBSAN_OPTIONS=exitcode=86:print_stacktrace=1 TSAN_OPTIONS=exitcode=86:allocator_may_return_null=1 \
  LSAN_OPTIONS=$(call quote,print_suppressions=0:suppressions="$(CURDIR)/spec/support/leaks.supp")

# This is empty where the specs' own modules cannot load. The library then searches for NVRTC as usual.
NVRTC_FOR_TESTS = $(shell $(LUA_ENV) LUACUDA_DEPS=$(call quote,$(LUACUDA_DEPS)) LUACUDA_TEST_BUILD=$(call quote,$(BUILD_PATH)) \
  $(LUA) -e 'print(require "spec.support.tools".nvrtc() or "") require "spec.support.scratch".remove_all()' 2>/dev/null)
# $(call setting,NAME,VALUE): NAME=VALUE for `env`, or nothing when there is no value.
setting = $(if $2,$1=$(call quote,$2))
NVRTC_SETTING = $(if $(LUACUDA_NVRTC),,$(call setting,LUACUDA_NVRTC,$(NVRTC_FOR_TESTS)))

# spec/support/build.lua reads the LUACUDA_TEST_ variables.
TEST_ENV = $(LUA_ENV) $(if $(SANITIZE),$(SANITIZER_ENV)) \
  LUACUDA_DRIVER=$(call quote,$(or $(LUACUDA_DRIVER),cpu)) \
  LUACUDA_DEPS=$(call quote,$(LUACUDA_DEPS)) \
  $(NVRTC_SETTING) \
  LUACUDA_CACHE_DIR=$(call quote,$(BUILD_PATH)/cache) \
  LUACUDA_TEST_BUILD=$(call quote,$(BUILD_PATH)) \
  LUACUDA_TEST_LUA=$(call quote,$(TEST_LUA)) \
  LUACUDA_TEST_CC=$(call quote,$(CC)) \
  LUACUDA_TEST_CXX=$(call quote,$(CXX)) \
  LUACUDA_TEST_CFLAGS=$(call quote,$(ASSERT_FLAGS) $(WARNINGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)) \
  LUACUDA_TEST_SANITIZE=$(call quote,$(SANITIZE)) \
  LUACUDA_TEST_LUA_CFLAGS=$(call quote,$(LUA_CFLAGS)) \
  LUACUDA_TEST_LUA_LIBS=$(call quote,$(LUA_LIBS))

INTERNAL_TARGETS += test-programs coverage-report

# All that must be built before the specs run. Only the embedding specs need the staged install.
test-programs: $(RUNNABLE) $(BUILD)/cpu/conformance $(H100_STAND_IN)
ifneq ($(filter spec spec/binding,$(patsubst ./%,%,$(SPEC:/=)))$(findstring embed,$(SPEC)),)
test-programs: $(STAGE)/installed
endif

# $(call run_specs,FILES AND FOLDERS,BUSTED'S FLAGS,FURTHER VARIABLES). The runner itself is never sanitized or emulated.
run_specs = [ -n '$(BUSTED)' ] || { echo 'busted is not installed: run `make setup`, or set BUSTED to its Lua script'; exit 1; }; \
  env -u LUA_PATH_5_4 -u LUA_PATH_5_5 LUA_PATH='./?.lua' $(LUA) spec/runner/main.lua $(call quote,$(BUILD_PATH)) $(call quote,$(JOBS)) $(call quote,$(SPEC_TIMEOUT)) $1 -- \
  $(TEST_ENV) $3 $(call quote,$(TEST_LUA)) $(call quote,$(BUSTED)) $2 $(BUSTED_FLAGS)

# These slow specs only hand ptxas the text that earlier specs compiled, so no checker has anything of ours to watch.
WITHOUT_PTXAS_ONLY := '--filter-out=becomes? PTX that ptxas accepts$$'

# A spec that makes a mistake on purpose has the tag #mistake, and is left out when the CPU driver would report it.
override BUSTED_FLAGS += $(if $(LUACUDA_CPU_CHECK),--exclude-tags=mistake)

test: test-programs ## Runs the specs, or those in SPEC=...
	@$(call run_specs,$(SPEC),$(if $(SANITIZE)$(LUACUDA_CPU_CHECK),$(WITHOUT_PTXAS_ONLY)))

# These are not named *_spec.lua, since `make test` needs no MPI.
test-mpi: all ## Runs the specs of cuda.mpi on MPICH and Open MPI, or on the setups in MPI=...
	@$(call run_specs,spec/mpi/jobs.lua)

# CI's form builds in a folder of its own, without optimization to save time.
INTERNAL_TARGETS += ci-mpi
ci-mpi:
	@$(MAKE) --no-print-directory test-mpi BUILD=$(BUILD)/mpi CFLAGS=-O0

test-mpi-all: ## Runs them also over TCP and on a CUDA-aware MPI, with a message of over 2 GiB
	@LUACUDA_DEPS=$(call quote,$(LUACUDA_DEPS)) sh .ci/setup mpi cuda-aware-mpi
	@MPI='$(or $(MPI),mpich mpich-tcp openmpi openmpi-tcp cuda-aware)' HUGE=1 $(MAKE) --no-print-directory test-mpi

# These run no work on the CPU driver, or choose its checks for themselves.
WITHOUT_WORK := spec/driver/% spec/layers/% spec/runner/% spec/support/% spec/cpu/check/% spec/cpu/lookup_spec.lua \
  spec/cpu/conformance_spec.lua spec/cpu/platform_math_spec.lua spec/docs/make_spec.lua \
  spec/docs/reference_spec.lua spec/docs/typos_spec.lua

test-strict: ## Runs the specs and the examples with LUACUDA_CPU_CHECK=strict, on the build of `make test`
	@LUACUDA_CPU_CHECK=strict $(MAKE) --no-print-directory test \
	  SPEC='$(filter-out $(WITHOUT_WORK),$(filter %_spec.lua,$(SPEC)) $(call find,$(SPEC),%_spec.lua))'

LUA55 = $(LUACUDA_DEPS)/lua55
# The version of Lua plays no part in these, except that the server needs cqueues, which Debian has for 5.4 only.
WITHOUT_LUA55 := spec/cpu/% spec/driver/% spec/clients/% spec/layers/% spec/runner/% spec/support/% spec/bench/% \
  spec/gpu_check/% spec/docs/make_spec.lua spec/docs/typos_spec.lua spec/examples/server_spec.lua \
  spec/cuda/compile_host_spec.lua spec/cuda/compile_text_spec.lua spec/cuda/array/totals_spec.lua \
  spec/binding/embed/threads_spec.lua spec/binding/lifetime/long_queue_spec.lua

# LuaFileSystem 1.8 works on Lua 5.5, but refuses versions that it does not know.
$(BUILD)/lua55/bin/lfs.so: build/deps/sources/fetched
	@mkdir -p $(@D)
	$(call say,CC $@)sed 's/NUM <= 504/NUM <= 505/' $(<D)/lfs/src/lfs.c | \
	  $(CC) -shared -fPIC -I$(call quote,$(LUA55)/include) -I$(<D)/lfs/src -x c - -o $@

# It links the CPU driver from the objects of the ordinary build, and compiles the binding without optimization.
test-lua55: all $(BUILD)/lua55/bin/lfs.so ## Runs the specs in which Lua plays a part on Lua 5.5
	@LUA_PATH=$(call quote,$(LUA55)/busted/?.lua;$(LUA55)/busted/?/init.lua;./?/init.lua) \
	  LUA_CPATH=$(call quote,$(BUILD_PATH)/lua55/bin/?.so;$(LUA55)/busted/?.so) \
	  $(MAKE) --no-print-directory test BUILD=$(BUILD)/lua55 CFLAGS=-O0 CPU_OBJS='$(CPU_OBJS)' \
	  LUA=$(call quote,$(LUA55)/bin/lua) LUA_INCDIR=$(call quote,$(LUA55)/include) LUA_LIBDIR=$(call quote,$(LUA55)/lib) \
	  BUSTED_FLAGS='$$(WITHOUT_PTXAS_ONLY) $(BUSTED_FLAGS)' \
	  SPEC='$(filter %_spec.lua,$(SPEC)) $(filter-out $(WITHOUT_LUA55),$(call find,$(SPEC),%_spec.lua))'

test-ptx-paths: ## Runs only the specs of the interpreter's portable and scalar paths
	@$(MAKE) --no-print-directory test SPEC=spec/cpu/engine/settings_spec.lua BUSTED_FLAGS=--filter=LUACUDA_CPU_SIMD

# $(call sanitized,FOLDER,SANITIZERS): the arguments of an inner make. A report needs only the line tables of -g1.
sanitized = --no-print-directory BUILD=$(BUILD)/$1 SANITIZE=$2 ASSERT=1 CFLAGS='-O1 -g1'
WITH_ASAN = $(call sanitized,asan,address$(comma)undefined)
comma := ,

sanitize: ## Runs the specs and their child processes under AddressSanitizer and UBSan
	@$(MAKE) $(WITH_ASAN) test

thread-sanitize: ## Runs the specs of threads under ThreadSanitizer
	@$(MAKE) $(call sanitized,tsan,thread) test SPEC=spec/binding/embed/threads_spec.lua

COVERAGE = $(BUILD)/coverage
GCOV ?= gcov

coverage: ## Measures line coverage, and fails under 95% of src/binding or 90% of src/cpu
	@[ ! -d $(COVERAGE) ] || find $(COVERAGE) -name '*.gcda' -delete
	@$(MAKE) --no-print-directory test BUILD=$(COVERAGE) ASSERT=1 CFLAGS='-O0 -g --coverage -fprofile-update=atomic'
	@$(MAKE) --no-print-directory coverage-report

coverage-report:
	@$(GCOV) --stdout $(patsubst $(BUILD)/%,$(COVERAGE)/%,$(sort $(CORE_OBJS) $(CPU_OBJS))) 2>/dev/null | \
	  $(LUA) spec/support/coverage.lua $(COVERAGE)/missed.txt src/binding=95 src/cpu=90

run: $(RUNNABLE) ## Runs ARGS='script.lua 1 2' on this build, by default on the CPU driver
	@$(TEST_ENV) $(call quote,$(TEST_LUA)) $(ARGS)
