# Installs the modules and what a C host needs, packs the rock, and builds the example hosts.

## Installing

LUAROCKS ?= luarocks --lua-version $(LUA_VERSION)
LUA_MODULE_DIR ?= $(DESTDIR)$(PREFIX)/share/lua/$(LUA_VERSION)
C_MODULE_DIR ?= $(DESTDIR)$(PREFIX)/lib/lua/$(LUA_VERSION)
ROCKSPEC := luacuda-scm-1.rockspec
VERSION := $(shell sed -nE 's/^.define LUACUDA_VERSION_[A-Z]+ ([0-9]+)$$/\1/p' src/luacuda.h | paste -sd .)

# The loader looks for the CPU driver and NVRTC's program beside core.so.
install-modules: all ## Installs the modules and the CPU driver under PREFIX
	@for module in $(LUA_SOURCES:lua/%=%); do \
	  install -D -m 644 lua/$$module $(call quote,$(LUA_MODULE_DIR))/$$module || exit; done
	@sed -i 's/mark_library(core.version)/mark_library("$(VERSION)")/' $(call quote,$(LUA_MODULE_DIR))/cuda/init.lua
	@install -D -t $(call quote,$(C_MODULE_DIR)/cuda) $(CORE) $(CPU_DRIVER) $(NVRTC_PROGRAM)

MPI_MODULE := $(BUILD)/lib/cuda/mpi/native.so
MPI_SOURCES := $(wildcard src/mpi/*.[ch]) src/luacuda.h
# $(call link_mpi,MPICC). MPI cannot start twice and runs an exit handler of ours, so the module is never unloaded.
link_mpi = mkdir -p $(@D) && $1 $(ALL_CFLAGS) $(LUA_CFLAGS) -shared -Wl,-z,nodelete $(LDFLAGS) \
  $(filter %.c,$(MPI_SOURCES)) -o $@ -ldl

$(MPI_MODULE): FORCE
	$(call say,LINK $@)$(call link_mpi,$(or $(MPICC),mpicc))

mpi: $(MPI_MODULE) ## Builds cuda.mpi with MPICC (mpicc)

install-mpi: mpi ## Installs cuda.mpi under PREFIX
	@install -D -m 644 -t $(call quote,$(LUA_MODULE_DIR)/cuda/mpi) lua/cuda/mpi/*.lua
	@install -D -t $(call quote,$(C_MODULE_DIR)/cuda/mpi) $(MPI_MODULE)

rock: ## Packs the last commit as a source rock in the build folder
	@mkdir -p $(BUILD)
	@URL=$(call quote,git+file://$(CURDIR)) $(LUA) -e \
	  'io.write((io.read("a"):gsub("\"git%+file:.-\"", function() return ("%q"):format(os.getenv("URL")) end)))' \
	  <rockspec/$(ROCKSPEC) >$(BUILD)/$(ROCKSPEC)
	cd $(BUILD) && $(LUAROCKS) pack $(ROCKSPEC)

ROCKS := rockspec/luacuda rockspec/mpi/luacuda-mpi
DIST := $(BUILD)/dist
TARBALL := $(DIST)/luacuda-$(VERSION).tar.gz

rockspecs: ## Writes the versioned rockspecs, from the scm ones and the version in luacuda.h
	@for rock in $(ROCKS); do rm -f $$rock-[0-9]*.rockspec && \
	  sh rockspec/versioned $(VERSION) <$$rock-scm-1.rockspec >$$rock-$(VERSION)-1.rockspec || exit; done

# A source rock is a zip file of a rockspec and its source.
dist: ## Packs the last commit as a tarball and as source rocks, in build/dist
	@git diff --quiet HEAD || { echo 'make dist packs the last commit: commit your changes first' >&2; exit 1; }
	@for rock in $(ROCKS); do sh rockspec/versioned $(VERSION) <$$rock-scm-1.rockspec | cmp -s - $$rock-$(VERSION)-1.rockspec || \
	  { echo "$$rock-$(VERSION)-1.rockspec is out of date: run \`make rockspecs\` and commit" >&2; exit 1; }; done
	@rm -rf $(DIST) && mkdir -p $(DIST)
	@git archive --prefix=luacuda-$(VERSION)/ -o $(TARBALL) HEAD
	@for rock in $(ROCKS); do \
	  zip -qjX $(DIST)/$${rock##*/}-$(VERSION)-1.src.rock $$rock-$(VERSION)-1.rockspec $(TARBALL) || exit; done
	@ls -d $(DIST)/*

check-install: ## Installs the rock in three ways, one for Lua 5.5, and runs the README's first example on each
	@$(NVRTC_SETTING) LUA55=$(call quote,$(LUA55)) LUA=$(call quote,$(LUA)) LUAROCKS=$(call quote,$(LUAROCKS)) sh .ci/check-install

# Lua's sources are those that the cross builds use.
check-hosts: build/deps/sources/fetched ## Builds and runs a host in each supported way, outside the checkout
	@LUA_SOURCES=$(call quote,$(CURDIR)/$(<D)/lua/src) sh .ci/check-hosts

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

ARCHIVE := $(BUILD)/lib/libluacuda.a
EMBED := $(BUILD)/embed
LIBRARY_OBJS := $(call objects,src/library)
EMBEDDED_LUA := $(filter-out lua/cuda/meta/%,$(LUA_SOURCES))

SONAME := libluacuda.so.$(firstword $(subst ., ,$(VERSION)))
SHARED_LIBRARY = $(dir $(ARCHIVE))libluacuda.so.$(VERSION)
CMAKE_PACKAGE := luacuda-config.cmake luacuda-config-version.cmake luacuda-lua.cmake

# A host finds these from any folder, so they are made absolute.
absolute = $(if $(filter /%,$(firstword $1)),,$(CURDIR)/)$1
CPU_DRIVER_DIR = $(call absolute,$(LIBDIR))/luacuda

archive: $(ARCHIVE) ## Builds libluacuda.a

$(EMBED)/list: FORCE
	@$(call record,$(EMBEDDED_LUA))

$(EMBED)/sources.c: rockspec/sources.lua $(EMBEDDED_LUA) $(EMBED)/list
	$(call say,GEN $@)$(LUA) $< $(EMBEDDED_LUA) >$@

$(EMBED)/sources.o: $(EMBED)/sources.c $(BUILD)/obj/flags
	$(call say,CC $<)$(CC) $(ALL_CFLAGS) $(LUA_CFLAGS) -MMD -MP -c $< -o $@

$(EMBED)/driver-dir: FORCE
	@$(call record,$(CPU_DRIVER_DIR))

# $(call installed_path,FILE): where it is installed for hosts, as a C string for the shell.
installed_path = $(call quote,"$(subst ",\",$(subst \,\\,$(CPU_DRIVER_DIR)))/$(notdir $1)")

# The archive's own loader knows those paths. It depends on the ordinary loader.o so that it is
# rebuilt when a header changes.
$(EMBED)/loader.o: src/driver/loader.c $(BUILD)/obj/driver/loader.o $(EMBED)/driver-dir
	$(call say,CC $< for $(notdir $(ARCHIVE)))$(CC) $(ALL_CFLAGS) -c $< -o $@ \
	  -DLUACUDA_CPU_DRIVER_PATH=$(call installed_path,$(CPU_DRIVER)) \
	  -DLUACUDA_NVRTC_PROGRAM_PATH=$(call installed_path,$(NVRTC_PROGRAM))

$(ARCHIVE) $(SHARED_LIBRARY): $(filter-out %/driver/loader.o,$(CORE_OBJS)) $(LIBRARY_OBJS) $(EMBED)/loader.o \
  $(EMBED)/sources.o $(BUILD)/obj/list

# It takes Lua's functions from the host, as a module does.
$(SHARED_LIBRARY):
	@mkdir -p $(@D)
	$(call say,LINK $@)$(LINK_SHARED) -Wl,-soname,$(SONAME) $(filter %.o,$^) -o $@ $(SYSTEM_LIBS)

# `ar q` appends. `ar r` would replace an object with one of the same name from another folder.
$(ARCHIVE):
	@mkdir -p $(@D) && rm -f $@
	$(call say,AR $@)$(AR) qcs $@ $(filter %.o,$^)

# pkg-config splits its flags as a shell does.
pc_path = "$$(printf %s $(call quote,$(call absolute,$1)) | sed 's/[][ \\"'\''\#&();<>|*?]/\\&/g')"

# luacuda.pc names the archive, so that a host needs nothing at run time. The exported symbol lets a rock that a script
# loads find the host's copy.
luacuda_LINK := -l:libluacuda.a -Wl,--export-dynamic-symbol=luacuda_require -pthread $(SYSTEM_LIBS)
luacuda-shared_LINK = -Wl,-rpath,$${libdir} -lluacuda

$(EMBED)/%.pc: FORCE
	@mkdir -p $(@D)
	@printf '%s\n' prefix=$(call pc_path,$(PREFIX)) libdir=$(call pc_path,$(LIBDIR)) \
	  includedir=$(call pc_path,$(INCLUDEDIR)) 'cpudriverdir=$${libdir}/luacuda' '' \
	  'Name: $*' 'Description: The CUDA Driver API for Lua $(LUA_VERSION), for host programs' 'Version: $(VERSION)' \
	  'Requires: $(LUA_PC)' 'Cflags: -I$${includedir}' 'Libs: -L$${libdir} $($*_LINK)' >$@

$(EMBED)/%.cmake: rockspec/cmake/%.cmake FORCE
	@mkdir -p $(@D)
	@INCLUDEDIR=$$(realpath -ms --relative-to=$(call quote,$(LIBDIR)) $(call quote,$(INCLUDEDIR))) VERSION=$(VERSION) \
	  SONAME=$(SONAME) LUAVERSION=$(LUA_VERSION) $(LUA) -e 'io.write((io.read("a"):gsub("@(%u+)@", os.getenv)))' <$< >$@

HOST_FILES = $(ARCHIVE) $(SHARED_LIBRARY) $(addprefix $(EMBED)/,luacuda.pc luacuda-shared.pc $(CMAKE_PACKAGE))

# The link lets a program that asks for NVIDIA's library run on the CPU driver. Its folder is on no default
# search path, so it never hides a real driver.
install: install-modules $(HOST_FILES) ## Installs the modules, the luacuda command and what a C host needs
	@install -D -m 644 -t $(call quote,$(DESTDIR)$(INCLUDEDIR)) src/luacuda.h
	@install -D -m 644 -t $(call quote,$(DESTDIR)$(INCLUDEDIR)/luacuda) src/luacuda/pitched.cuh
	@install -D -m 644 -t $(call quote,$(DESTDIR)$(LIBDIR)) $(ARCHIVE)
	@install -D -m 644 -t $(call quote,$(DESTDIR)$(LIBDIR)/pkgconfig) $(filter %.pc,$^)
	@install -D -m 644 -t $(call quote,$(DESTDIR)$(LIBDIR)/cmake/luacuda) $(filter %.cmake,$^)
	@install -D -t $(call quote,$(DESTDIR)$(LIBDIR)) $(SHARED_LIBRARY)
	@ln -sf $(notdir $(SHARED_LIBRARY)) $(call quote,$(DESTDIR)$(LIBDIR)/$(SONAME))
	@ln -sf $(SONAME) $(call quote,$(DESTDIR)$(LIBDIR)/libluacuda.so)
	@install -D -t $(call quote,$(DESTDIR)$(LIBDIR)/luacuda) $(CPU_DRIVER) $(NVRTC_PROGRAM)
	@ln -sf $(notdir $(CPU_DRIVER)) $(call quote,$(DESTDIR)$(LIBDIR)/luacuda/libcuda.so.1)
	@install -m 644 -t $(call quote,$(DESTDIR)$(LIBDIR)/luacuda) src/cli/luacuda.lua
	@sh rockspec/launcher $(call quote,$(LUA)) $(call quote,$(DESTDIR)$(LIBDIR)/luacuda/luacuda.lua) \
	  $(call quote,$(LUA_MODULE_DIR)) $(call quote,$(C_MODULE_DIR)) $(call quote,$(DESTDIR)) >$(EMBED)/luacuda
	@install -D -t $(call quote,$(DESTDIR)$(BINDIR)) $(EMBED)/luacuda
	@echo $(call quote,luacuda $(VERSION) is installed in $(DESTDIR)$(PREFIX))

-include $(EMBED)/sources.d $(LIBRARY_OBJS:.o=.d)

# The example hosts and the embedding specs are built as a user would build them: against an install, through pkg-config.
# That install, the stage, is under $(BUILD). It has a space in its path, and an archive apart from `make install`'s.
STAGE := $(BUILD)/stage
STAGE_PREFIX = $(BUILD_PATH)/stage/lua cuda
# With LUA_LIBDIR, a host links the Lua there instead of the one that pkg-config knows.
STAGE_LUA_PC = $(if $(LUA_LIBDIR),,$(LUA_PC))
FFMPEG_PACKAGES := libavformat libavcodec libavutil libswscale

hosts: $(STAGE)/minimal $(STAGE)/filter ## Builds the example C hosts
	@printf '%s\n' 'Try:' '  $(STAGE)/minimal' \
	  '  LD_LIBRARY_PATH=$(BUILD)/cpu $(STAGE)/filter VIDEO examples/embed/ffmpeg/invert.lua out.y4m' \
	  'With a GPU, leave LD_LIBRARY_PATH out.'

# `make install` by another name, because that goal turns assertions off and the specs' install needs them.
INTERNAL_TARGETS += stage-install
stage-install: install

$(STAGE)/lua-libs: FORCE
	@$(call record,$(STAGE_LUA_PC) $(LUA_LIBS))

$(STAGE)/installed: $(CORE) $(CPU_DRIVER) $(NVRTC_PROGRAM) $(LIBRARY_OBJS) $(LUA_SOURCES) src/luacuda.h src/luacuda/pitched.cuh \
  src/cli/luacuda.lua rockspec/launcher rockspec/install.mk rockspec/sources.lua \
  $(CMAKE_PACKAGE:%=rockspec/cmake/%) $(STAGE)/lua-libs | $(CPU_AS_LIBCUDA)
	@rm -rf $(call quote,$(STAGE_PREFIX))
	@$(MAKE) --no-print-directory stage-install DESTDIR= EMBED=$(STAGE)/embed ARCHIVE=$(STAGE)/libluacuda.a \
	  ASSERT=$(ASSERT) LUA_PC=$(call quote,$(STAGE_LUA_PC)) \
	  $(foreach part,PREFIX= BINDIR=/bin LIBDIR=/lib INCLUDEDIR=/include LUA_MODULE_DIR=/share/lua/$(LUA_VERSION) \
	    C_MODULE_DIR=/lib/lua/$(LUA_VERSION), \
	    $(subst =,='$$(STAGE_PREFIX)',$(part)))
	@touch $@

# $(call link_host,PACKAGES). pkg-config escapes a space in a path, which only `eval` undoes.
link_host = flags=$$(PKG_CONFIG_PATH=$(call quote,$(STAGE_PREFIX)/lib/pkgconfig)$${PKG_CONFIG_PATH:+:$$PKG_CONFIG_PATH} \
  pkg-config --cflags --libs luacuda $1) && eval "set -- $$flags" && \
  $(CC) $(WARNINGS) $(SANITIZE_FLAGS) $(CFLAGS) $(LUA_CFLAGS) $(LDFLAGS) $(filter %.c,$^) -o $@ "$$@" \
  $(if $(STAGE_LUA_PC),,$(LUA_LIBS))

$(STAGE)/minimal: examples/embed/minimal.c $(STAGE)/installed
	$(call say,CC $@)$(call link_host,)

$(STAGE)/filter: $(wildcard examples/embed/ffmpeg/*.[ch]) $(STAGE)/installed
	$(call say,CC $@)$(call link_host,$(FFMPEG_PACKAGES))
