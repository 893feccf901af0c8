# Formats and lints the sources: all of them, or those in FILES.

## Formatting and linting

FILES ?= $(call find,src lua spec examples rockspec,%.c %.h %.cu %.cuh %.cpp %.lua)
C_FILES = $(filter %.c %.h %.cu %.cuh %.cpp,$(FILES))
LUA_FILES = $(filter %.lua,$(FILES))
# The wrapper script in luals/bin breaks on a path with a space, so this is the folder of the real program.
LUALS_DIR = $(LUACUDA_DEPS)/luals/libexec/lua-language-server/bin
WITH_TOOLS = PATH=$(call quote,$(LUALS_DIR):$(LUACUDA_DEPS)/stylua/node_modules/.bin):"$$PATH"
MPI_CFLAGS = $(filter -I%,$(shell pkg-config --cflags mpich))
TIDY_TARGETS = $(addprefix tidy/,$(filter %.c,$(FILES)))

format: ## Formats all sources, or those in FILES=..., with clang-format and StyLua
	$(if $(C_FILES),@clang-format -i $(C_FILES))
	$(if $(LUA_FILES),@$(WITH_TOOLS) stylua $(LUA_FILES))

lint: lint-layers lint-format lint-lua lint-types lint-c ## Runs the five checks below

# This checks the whole tree, whatever FILES says.
lint-layers: ## Checks that each folder uses only those below it
	@$(LUA) spec/layers/main.lua $(call find,src lua,%.c %.h %.cuh %.lua)

lint-format: ## Checks the formatting
	$(if $(C_FILES),@clang-format --dry-run --Werror $(C_FILES))
	$(if $(LUA_FILES),@$(WITH_TOOLS) stylua --check $(LUA_FILES))

lint-lua: ## Runs luacheck
	$(if $(LUA_FILES),@luacheck --quiet $(LUA_FILES))

# The annotations refer to each other, so the whole library is checked at once.
lint-types: ## Checks the annotations with lua-language-server
	$(if $(filter lua/% src/%,$(LUA_FILES)),@$(WITH_TOOLS) lua-language-server --check=. --checklevel=Warning \
	  --configpath=$(call quote,$(CURDIR)/.luarc.json) --logpath=$(call quote,$(BUILD_PATH)/luals/log) \
	  --metapath=$(call quote,$(BUILD_PATH)/luals/meta))

lint-c: ## Runs clang-tidy
	$(if $(TIDY_TARGETS),@$(MAKE) --no-print-directory -k -O -j$(JOBS) $(TIDY_TARGETS))

# Lua's and NVIDIA's headers are system headers here, so that their macros are not held against us.
tidy/%: FORCE
	@clang-tidy --quiet $* -- $(BASE_CFLAGS) $(WARNINGS) -fno-caret-diagnostics $(subst -I,-isystem ,$(LUA_CFLAGS) $(MPI_CFLAGS)) \
	  $(foreach folder,nvidia headers, \
	    -isystem $(call quote,$(LUACUDA_DEPS)/$(folder)/targets/$(shell uname -m | sed s/aarch64/sbsa/)-linux/include))
