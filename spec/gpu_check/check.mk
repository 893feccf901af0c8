# `make gpu-check` tries everything on a GPU and writes a report. See docs/contributing/gpu-check.md.

## On a GPU

LUACUDA_KIT ?= $(CURDIR)/build/gpu-kit
REPORT ?= $(BUILD)/gpu-report.txt
STAGE_SECONDS ?= 540
# The make targets that the benchmarks stage runs.
GPU_CHECK_BENCHMARKS := bench-gpu

SETUP_GROUPS += $(if $(filter gpu-check,$(MAKECMDGOALS)),bench gpu)

gpu-kit: ## Packs what gpu-check needs on a machine with no network
	@$(TEST_ENV) $(LUA) spec/gpu_check/kit.lua $(call quote,$(LUACUDA_KIT)) $(call quote,$(BUSTED))

# The kit's Lua has other headers than the system's, so this build has a folder of its own.
gpu-check: ## Tries everything on a GPU and writes a report
	@export LUACUDA_KIT=$(call quote,$(LUACUDA_KIT)); [ ! -f "$$LUACUDA_KIT/env" ] || . "$$LUACUDA_KIT/env"; \
	command -v $(LUA) >/dev/null || { echo 'There is no $(LUA): run `make setup`, or bring what `make gpu-kit` packs.'; exit 1; }; \
	$(MAKE) --no-print-directory gpu-check-run BUILD=$(BUILD)/gpu-check REPORT=$(call quote,$(REPORT)) LUACUDA_DRIVER=nvidia CI=

INTERNAL_TARGETS += gpu-check-run
gpu-check-run:
	@mkdir -p $(BUILD)
	@$(TEST_ENV) JOBS=$(call quote,$(JOBS)) STAGE_SECONDS=$(call quote,$(STAGE_SECONDS)) \
	  BENCHMARKS=$(call quote,$(GPU_CHECK_BENCHMARKS)) $(LUA) spec/gpu_check/main.lua $(call quote,$(REPORT)) $(STAGES)

gpu-probes: override LUACUDA_DRIVER = nvidia
gpu-probes: all ## Asks the driver what the CPU driver assumes; PROBES='2 5' picks some
	@$(TEST_ENV) $(call quote,$(TEST_LUA)) spec/gpu_check/probes/init.lua $(PROBES)

# $(call rehearse,NAME,ARGUMENTS OF GPU-CHECK)
rehearse = $(MAKE) --no-print-directory gpu-kit LUACUDA_KIT=$(call quote,$(BUILD_PATH)/$1/kit) && \
  sh spec/gpu_check/rehearse.sh $(call quote,$(BUILD_PATH)/$1) $(call quote,$(LUACUDA_DEPS)) JOBS=$(JOBS) $2

gpu-rehearsal: ## Rehearses gpu-kit and gpu-check on the CPU driver
	@$(call rehearse,rehearsal,$(foreach name,STAGES SPEC EXAMPLES STAGE_SECONDS,$(name)=$(call quote,$($(name)))))

# These specs use each tool that has to be found, and each way of linking with the kit's Lua.
SHORT_REHEARSAL_SPECS := spec/driver/abi_spec.lua spec/driver/nvrtc_spec.lua spec/binding/embed/numpy_spec.lua \
  spec/binding/embed/hosts_spec.lua spec/examples/lua_kernels_spec.lua

gpu-rehearsal-short: ## Rehearses them with a few specs and one example
	@$(call rehearse,short-rehearsal,CFLAGS=-O0 STAGES='main specs' EXAMPLES=blur \
	  SPEC='$(SHORT_REHEARSAL_SPECS)')
