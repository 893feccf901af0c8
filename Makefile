# Builds, tests and checks luacuda. Sources are found by wildcard, and all that is made goes under $(BUILD).
# docs/building.md describes the variables.
#
# `make help` prints the comments that start with ##. Such a comment at the end of a rule's first line describes the
# target and makes it phony. A target that only other targets use goes in INTERNAL_TARGETS instead.

BUILD ?= build
PREFIX ?= /usr/local
LUA ?= lua5.4
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)
LUACUDA_DEPS ?= $(CURDIR)/build/deps

# ASSERT=1 compiles the library's assertions in. They abort and they take time, so nothing that is installed or timed
# has them. The name is too common to be read from the environment.
ASSERT =
ifneq ($(filter install install-modules archive bench%,$(MAKECMDGOALS)),)
override ASSERT =
endif
ASSERT_FLAGS = $(if $(filter-out 0,$(ASSERT)),-DLUACUDA_ASSERTIONS)

# These are expanded late, because in `make setup demo` Lua's headers arrive after this file has been read.
LUA_VERSION = $(or $(shell $(LUA) -e 'io.write(_VERSION:sub(5))' 2>/dev/null),5.4)
# The pkg-config name of that Lua, which hosts link too. Empty for a host that brings its own.
LUA_PC ?= $(LUA_PACKAGE)
LUA_PACKAGE = $(foreach version,$(LUA_VERSION),$(shell for name in lua$(version) lua-$(version) lua$(subst .,,$(version)) lua; \
  do pkg-config --modversion $$name 2>/dev/null | grep -q '^$(version)' && echo $$name && break; done))
LUA_CFLAGS = $(if $(LUA_INCDIR),-I'$(LUA_INCDIR)',$(shell pkg-config --cflags $(LUA_PACKAGE) 2>/dev/null))
LUA_LIBS = $(if $(LUA_LIBDIR),$(LUA_LIBS_IN_LIBDIR),$(shell pkg-config --libs $(LUA_PACKAGE) 2>/dev/null || echo -llua -lm))
# The library there may be an archive, and then a program must export Lua's functions to the modules that it loads.
LUA_LIBS_IN_LIBDIR = -L$(call quote,$(LUA_LIBDIR)) -Wl,-rpath,$(call quote,$(LUA_LIBDIR)) -Wl,-E -l$(shell \
  ls $(call quote,$(LUA_LIBDIR)) | sed -nE 's/^lib(lua-?$(subst .,\.?,$(LUA_VERSION)))\.(a|so)$$/\1/p' | grep -m1 . || echo lua) -lm -ldl

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# The CPU driver must round as PTX says, so the compiler may not fuse a multiply and an add on its own.
# A launch consists mostly of calls into Lua, so -fno-plt makes it measurably faster.
BASE_CFLAGS := -std=c11 -Isrc -fPIC -fno-plt -fvisibility=hidden -ffp-contract=off -pthread
ALL_CFLAGS = $(BASE_CFLAGS) $(ASSERT_FLAGS) $(WARNINGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
# Both libraries hold state of the whole process, so they stay loaded after lua_close. -Bsymbolic keeps the CPU
# driver's calls to itself away from a real libcuda in the same process.
LINK_SHARED = $(CC) -shared -pthread -Wl,-z,nodelete -Wl,-Bsymbolic $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)
LINK_PROGRAM = $(CC) -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)
SYSTEM_LIBS := -lm -ldl

# $(call find,FOLDERS,PATTERNS): the matching files at any depth.
find = $(sort $(foreach entry,$(wildcard $(addsuffix /*,$1)),$(filter $2,$(entry)) $(call find,$(entry),$2)))
objects = $(patsubst src/%.c,$(BUILD)/obj/%.o,$(call find,$1,%.c))
# $(call quote,TEXT): TEXT as one word for the shell.
quote = '$(subst ','\'',$1)'

CORE_OBJS := $(call objects,src/driver src/binding)
# The CPU driver has its own copy of the library loader, with which it finds libzstd and liblz4.
LIBRARY_LOADER := library compression os/posix os/windows os/files os/files_posix os/files_windows
CPU_OBJS := $(call objects,src/cpu) $(LIBRARY_LOADER:%=$(BUILD)/obj/driver/%.o)
NVRTC_PROGRAM_PARTS := library nvrtc os/posix os/windows os/files os/files_posix os/files_windows os/process_posix \
  os/process_windows
NVRTC_OBJS := $(call objects,src/nvrtc) $(NVRTC_PROGRAM_PARTS:%=$(BUILD)/obj/driver/%.o)
CORE := $(BUILD)/lib/cuda/core.so
CPU_DRIVER := $(BUILD)/lib/cuda/libluacuda_cpu.so
NVRTC_PROGRAM := $(BUILD)/lib/cuda/luacuda_nvrtc
CPU_AS_LIBCUDA := $(BUILD)/cpu/libcuda.so.1
COMMAND := $(BUILD)/bin/luacuda
# cuda.mpi is a rock of its own.
LUA_SOURCES := $(filter-out lua/cuda/mpi/%,$(call find,lua,%.lua))

INTERNAL_TARGETS := FORCE
.DELETE_ON_ERROR:

## Building

all: $(CORE) $(CPU_DRIVER) $(NVRTC_PROGRAM) $(CPU_AS_LIBCUDA) $(COMMAND) ## Builds the C module, the CPU driver and the programs (the default)

# $(call record,TEXT): rewrites the target only when TEXT has changed, so that what depends on it is made again.
record = mkdir -p $(@D) && text=$(call quote,$1) && { [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || echo "$$text" >$@; }

$(BUILD)/obj/flags: FORCE | $(filter setup,$(MAKECMDGOALS))
	@sh rockspec/check-lua $(call quote,$(LUA)) $(CC) $(CPPFLAGS) $(CFLAGS) $(LUA_CFLAGS)
	@$(call record,$(CC) $(ALL_CFLAGS) $(LUA_CFLAGS) $(LDFLAGS))

$(BUILD)/obj/list: FORCE
	@$(call record,$(CORE_OBJS) $(CPU_OBJS))

$(BUILD)/obj/%.o: src/%.c $(BUILD)/obj/flags
	@mkdir -p $(@D)
	$(call say,CC $<)$(CC) $(ALL_CFLAGS) $(LUA_CFLAGS) -MMD -MP -c $< -o $@

$(CORE): $(CORE_OBJS)
$(CPU_DRIVER): $(CPU_OBJS)
$(CORE) $(CPU_DRIVER): $(BUILD)/obj/list
	@mkdir -p $(@D)
	$(call say,LINK $@)$(LINK_SHARED) $(filter %.o,$^) -o $@ $(SYSTEM_LIBS)

$(NVRTC_PROGRAM): $(NVRTC_OBJS)
	@mkdir -p $(@D)
	$(call say,LINK $@)$(LINK_PROGRAM) $^ -o $@ $(SYSTEM_LIBS)

$(CPU_AS_LIBCUDA): | $(CPU_DRIVER)
	@mkdir -p $(@D)
	@ln -sf ../lib/cuda/$(notdir $(CPU_DRIVER)) $@

$(COMMAND): FORCE
	@mkdir -p $(@D)
	@sh rockspec/launcher $(call quote,$(LUA)) src/cli/luacuda.lua lua $(BUILD)/lib >$@.$$$$ && chmod +x $@.$$$$ && mv $@.$$$$ $@

# $(call say,TEXT) before a command prints TEXT in its place, unless V=1.
say = $(if $(V),,@echo '  $1';)

# The groups of .ci/setup that the other goals on the command line need. With no other goal, those that the specs need.
SETUP_GROUPS = build $(if $(filter-out setup all demo,$(MAKECMDGOALS))$(filter 1,$(words $(MAKECMDGOALS))),test) \
  $(if $(filter format lint%,$(MAKECMDGOALS)),lint) $(if $(filter test-lua55 check-install,$(MAKECMDGOALS)),lua55)

setup: ## Installs what the other targets on the command line need, or else what the specs need
	@LUACUDA_DEPS=$(call quote,$(LUACUDA_DEPS)) sh .ci/setup $(SETUP_GROUPS)

clean: ## Removes what was built, and keeps what setup downloaded
	rm -rf $(filter-out build/deps,$(wildcard $(BUILD)/*))

# The environment in which `require "cuda"` finds this build. Its paths are absolute, so they work from any folder.
BUILD_PATH = $(if $(filter /%,$(BUILD)),,$(CURDIR)/)$(BUILD)
LUA_ENV = env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 -u LUA_PATH_5_5 -u LUA_CPATH_5_5 \
  LUA_PATH=$(call quote,$(CURDIR)/lua/?.lua;$(CURDIR)/lua/?/init.lua;$(CURDIR)/?.lua;$(or $(LUA_PATH),;)) \
  LUA_CPATH=$(call quote,$(BUILD_PATH)/lib/?.so;$(or $(LUA_CPATH),;))

demo: all ## Runs the demo, on IMAGE=photo.jpg if given
	@$(LUA_ENV) $(LUA) examples/demo.lua $(call quote,$(BUILD)) $(if $(IMAGE),$(call quote,$(IMAGE)))

# The targets that .ci/run makes, two at a time and longest first. One that compiles needs a BUILD folder of its own.
CI_STEPS := sanitize lint-c test check-install check-hosts gpu-rehearsal-short thread-sanitize cross-check ci-mpi \
  test-strict test-lua55 lint-types lint-format lint-lua lint-layers

ci-steps: ## Lists the targets that .ci/run makes
	@echo $(CI_STEPS)

FRAGMENTS := rockspec/install.mk spec/test.mk spec/fuzz/fuzz.mk spec/bench/bench.mk spec/gpu_check/check.mk \
  rockspec/cross.mk .ci/lint.mk
HELP_PATTERN := ^[a-z0-9-]+:.* \#\#

help: ## Lists the targets
	@awk -F ':.* ## ' '/^## / { print "\n" substr($$0, 4) } /$(HELP_PATTERN) / { printf "  %-21s %s\n", $$1, $$2 }' \
	  Makefile $(FRAGMENTS)

include $(FRAGMENTS)
-include $(CORE_OBJS:.o=.d) $(CPU_OBJS:.o=.d) $(NVRTC_OBJS:.o=.d)

.PHONY: $(INTERNAL_TARGETS) $(shell awk -F : '/$(HELP_PATTERN) / { print $$1 }' Makefile $(FRAGMENTS))
