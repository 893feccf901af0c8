# A host's project, which .ci/check-hosts copies out of the checkout and builds in each way.
#   CHECKOUT      takes luacuda from there with FetchContent, and otherwise from find_package
#   LUA_SOURCES   gives the host its own Lua, which is compiled in LUA_LANGUAGE
cmake_minimum_required(VERSION 3.18)
project(host C CXX)

if(LUA_SOURCES)
  file(GLOB sources "${LUA_SOURCES}/*.c")
  list(FILTER sources EXCLUDE REGEX "/luac?\\.c$")
  set_source_files_properties(${sources} host.c PROPERTIES LANGUAGE ${LUA_LANGUAGE})
  add_library(own_lua STATIC ${sources})
  target_include_directories(own_lua PUBLIC "${LUA_SOURCES}")
  target_link_libraries(own_lua PUBLIC m)
  set(LUACUDA_LUA_TARGET own_lua)
  string(COMPARE EQUAL ${LUA_LANGUAGE} CXX LUACUDA_LUA_IS_CXX)
endif()

if(CHECKOUT)
  include(FetchContent)
  FetchContent_Declare(luacuda SOURCE_DIR "${CHECKOUT}")
  FetchContent_MakeAvailable(luacuda)
else()
  find_package(luacuda 0.2 REQUIRED)
endif()

add_executable(static host.c)
target_link_libraries(static luacuda::luacuda)
if(NOT LUACUDA_LUA_IS_CXX)
  add_executable(shared host.c)
  target_link_libraries(shared luacuda::shared)
endif()
