local build = require "spec.support.build"
local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

-- For each function and CUDA version, prints the exported symbol that a library's cuGetProcAddress leads to.
local LIST_GENERATIONS = [[
#define LUACUDA_CPU_CLIENT
#include "cpu/core/exports.h"
#include <dlfcn.h>
#include <stdio.h>

#define NAME(name, symbol, need, parameters) #name,
static const char *names[] = {LUACUDA_FUNCTIONS(NAME) LUACUDA_FOREIGN_FUNCTIONS(NAME) NULL};
static const int versions[] = {3020, 4000, 4010, 6050, 10010, 11000, 11040, 12000, 12050, 12080, 13000, 0};
static const char *suffixes[] = {"", "_v2", "_v3", "_v4", NULL};

int main(int count, char **arguments) {
  void *library = dlopen(arguments[count - 1], RTLD_NOW);
  __typeof__(cuGetProcAddress_v2) *find = dlsym(library, "cuGetProcAddress_v2");
  for (const char **name = names; *name; name++)
    for (const int *version = versions; *version; version++)
      for (const char **suffix = suffixes; *suffix; suffix++) {
        char symbol[100];
        void *function = NULL;
        snprintf(symbol, sizeof symbol, "%s%s", *name, *suffix);
        find(*name, &function, *version, 0, NULL);
        if (function && function == dlsym(library, symbol)) printf("%s@%d %s\n", *name, *version, symbol);
      }
}
]]

describe("the CPU driver's cuGetProcAddress", function()
  it("chooses the same generation as NVIDIA's driver wherever both have the function", function()
    needs.no_sanitizer "it loads NVIDIA's driver"
    local nvidia_library = needs.real_libcuda()
    local program = cc.program { source = LIST_GENERATIONS }
    local ours = {}
    for request, symbol in process.output({ program, build.cpu_driver }):gmatch("(%S+) (%S+)\n") do
      ours[request] = symbol
    end
    local compared = 0
    for request, symbol in process.output({ program, nvidia_library }):gmatch("(%S+) (%S+)\n") do
      if ours[request] then
        assert.equal(symbol, ours[request], request)
        compared = compared + 1
      end
    end
    assert.is_true(compared > 1000)
  end)
end)
