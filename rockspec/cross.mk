# Cross-builds for aarch64 and Windows, and runs the specs on them under qemu-user and Wine. See docs/topics/platforms.md.
#
# Each target makes this Makefile again with PLATFORM set, another compiler and a BUILD folder of its own.

## Other platforms

PLATFORMS := aarch64 windows
CROSS_SOURCES := build/deps/sources

aarch64_CC := aarch64-linux-gnu-gcc
windows_CC := x86_64-w64-mingw32-gcc-posix

SETUP_GROUPS += $(if $(filter $(PLATFORMS) $(PLATFORMS:%=test-%) cross-check,$(MAKECMDGOALS)),cross) \
  $(if $(filter test-windows,$(MAKECMDGOALS)),wine)

# $(call cross,PLATFORM): the arguments of the inner make.
cross = --no-print-directory PLATFORM=$1 BUILD=$(BUILD)/$1 CC=$($1_CC) \
  LUA_INCDIR=$(CROSS_SOURCES)/lua/src $($1_SETTINGS)

# -static takes in winpthreads and libgcc, so the DLLs need only Lua's and the system's.
windows_SETTINGS = CORE=$(BUILD)/windows/lib/cuda/core.dll CPU_DRIVER=$(BUILD)/windows/lib/cuda/libluacuda_cpu.dll \
  CPU_AS_LIBCUDA= LINK_SHARED='$$(CC) -shared -static -pthread $$(CFLAGS) $$(LDFLAGS)' \
  NVRTC_PROGRAM=$(BUILD)/windows/lib/cuda/luacuda_nvrtc.exe LINK_PROGRAM='$$(CC) -static -pthread $$(CFLAGS) $$(LDFLAGS)' \
  SYSTEM_LIBS='$$(LUA_DLL) -lws2_32'

$(CROSS_SOURCES)/fetched: | $(filter setup,$(MAKECMDGOALS))
	@sh rockspec/fetch-sources $(@D) && touch $@

aarch64: ## Cross-builds for aarch64
windows: ## Cross-builds for Windows
test-aarch64: ## Runs the core specs on aarch64, under qemu-user
test-windows: ## Runs the core specs on Windows, under Wine
INTERNAL_TARGETS += cross-test

$(PLATFORMS): $(CROSS_SOURCES)/fetched
	@$(MAKE) $(call cross,$@) all

$(PLATFORMS:%=test-%): test-%: $(CROSS_SOURCES)/fetched
	@$(MAKE) $(call cross,$*) cross-test

# Wine is too large to install for each CI run, so Windows is only built. It is built without assertions, so that CI
# also sees the warnings of such a build.
CROSS_CHECK = --no-print-directory BUILD=$(BUILD)/cross-check CFLAGS=-O0 WERROR=1

cross-check: $(CROSS_SOURCES)/fetched ## Builds both without optimising, and runs a few specs on aarch64
	@$(MAKE) $(CROSS_CHECK) windows ASSERT=
	@$(MAKE) $(CROSS_CHECK) test-aarch64 ASSERT=1 \
	  SPEC='spec/driver/platform_spec.lua spec/binding/buffer/element_spec.lua spec/cpu/ptx/atomic_spec.lua'

ifneq ($(filter $(PLATFORMS),$(PLATFORM)),)
LUA_DLL ?= $(if $(filter windows,$(PLATFORM)),$(BUILD)/bin/lua54.dll)
LUA_LIBRARY_SOURCES = $(filter-out %/lua.c %/luac.c,$(wildcard $(LUA_INCDIR)/*.c))
EMULATED_LUA := $(BUILD)/bin/$(if $(filter windows,$(PLATFORM)),lua.exe,lua.elf)
CORE_SPECS := $(filter-out %/embed %/support,$(wildcard spec/binding/*)) \
  spec/cli/luacuda_spec.lua spec/cuda/file spec/cuda/legacy_spec.lua spec/examples/demo_spec.lua spec/cuda/gpu \
  spec/driver/loader_spec.lua spec/driver/platform_spec.lua spec/cpu/engine $(wildcard spec/cpu/ptx/*_spec.lua)

$(BUILD)/bin/emulated-lua: $(EMULATED_LUA)
	@printf '#!/bin/sh\nexec "%s" "%s" "$$@"\n' $(call quote,$(CURDIR)/spec/platforms/emulate) \
	  $(call quote,$(BUILD_PATH)/bin/$(<F)) >$@ && chmod +x $@

$(BUILD)/bin/lfs.so: $(LUA_DLL)
	@mkdir -p $(@D)
	$(call say,CC $@)$(CC) -O1 -shared -fPIC $(LUA_CFLAGS) $(CROSS_SOURCES)/lfs/src/lfs.c -o $@ $(LUA_DLL)

# Busted is the host's. The specs that hand PTX to ptxas say nothing about the platform, and those of the
# driver's footprint would measure the emulator.
cross-test: override LUA_PATH := $(CURDIR)/spec/platforms/lua/?.lua;$(shell $(LUA) -E -e 'print(package.path)')
cross-test: override LUA_CPATH := $(BUILD_PATH)/lib/?.dll;$(BUILD_PATH)/bin/?.so
cross-test: TEST_LUA = $(BUILD_PATH)/bin/emulated-lua
cross-test: NVRTC_FOR_TESTS =
cross-test: all $(BUILD)/bin/emulated-lua $(BUILD)/bin/lfs.so
	@rm -rf $(BUILD)/scratch
	@$(call run_specs,$(if $(filter spec,$(SPEC)),$(CORE_SPECS),$(SPEC)), \
	  --helper=spec/platforms/helper.lua --filter-out=ptxas --filter-out=footprint,$(CROSS_TEST_ENV))
endif

ifeq ($(PLATFORM),aarch64)
CORE_SPECS += spec/cpu/conformance_spec.lua

cross-test: $(BUILD)/cpu/conformance

$(EMULATED_LUA):
	@mkdir -p $(@D)
	$(call say,CC $@)$(CC) -O2 -DLUA_USE_LINUX -Wl,-E $(LUA_LIBRARY_SOURCES) $(LUA_INCDIR)/lua.c -o $@ -lm -ldl
endif

ifeq ($(PLATFORM),windows)
CROSS_TEST_ENV = LUACUDA_TEST_CC=spec/platforms/windows/cc LUACUDA_TEST_LUA_LIBS=

$(CORE) $(CPU_DRIVER): $(LUA_DLL)
$(NVRTC_PROGRAM): | $(LUA_DLL)

all: $(BUILD)/cpu/nvcuda.dll

$(BUILD)/cpu/nvcuda.dll: $(CPU_DRIVER)
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/bin/lua54.dll: spec/platforms/windows/shell.c
	@mkdir -p $(@D)
	$(call say,CC $@)$(CC) -O1 -DLUA_BUILD_AS_DLL -Dsystem=host_system -Dtmpnam=host_tmpnam \
	  -shared -static $(LUA_LIBRARY_SOURCES) $< -o $@

$(EMULATED_LUA): spec/platforms/windows/lua.exe.manifest $(LUA_DLL)
	@cp $< $(@D)
	$(call say,CC $@)$(CC) -O1 -DLUA_BUILD_AS_DLL $(LUA_INCDIR)/lua.c -o $@ $(LUA_DLL)
endif
