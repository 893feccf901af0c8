# Builds luacuda inside a host's project, with add_subdirectory or FetchContent. docs/topics/embedding.md describes the
# targets and the variables. The Makefile builds everything else, and installs the package for find_package.
cmake_minimum_required(VERSION 3.18)

file(STRINGS src/luacuda.h version REGEX "^#define LUACUDA_VERSION_[A-Z]+ [0-9]+$")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(luacuda VERSION ${version} LANGUAGES C)

set(LUACUDA_LUA_VERSIONS 5.4 5.5)
include(rockspec/cmake/luacuda-lua.cmake)
if(NOT LUACUDA_LUA_FOUND)
  message(FATAL_ERROR "${LUACUDA_LUA_ADVICE}")
endif()
find_package(Threads REQUIRED)

# Sources are found by wildcard. The Makefile lists those that the other targets share with the binding.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/driver/*.c src/binding/*.c src/library/*.c)
file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS src/cpu/*.c)
file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS lua/*.lua)
file(READ Makefile makefile)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Makefile src/luacuda.h)
string(REGEX REPLACE "\\\\\n" " " makefile "${makefile}")
foreach(name LIBRARY_LOADER NVRTC_PROGRAM_PARTS)
  string(REGEX MATCH "\n${name} := ([^\n]*)" line "${makefile}")
  string(REGEX MATCHALL "[^ ]+" ${name} "${CMAKE_MATCH_1}")
  list(TRANSFORM ${name} REPLACE "(.+)" "src/driver/\\1.c")
endforeach()

function(luacuda_compile_as_makefile_does target)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                                             C_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
  target_include_directories(${target} BEFORE PRIVATE src)
  # -fexceptions lets the errors of a Lua that is compiled as C++ pass through.
  target_compile_options(${target} PRIVATE -fno-plt -fno-fast-math -ffp-contract=off -fexceptions -pthread)
endfunction()

set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
set(stay_loaded LINKER:-z,nodelete LINKER:-Bsymbolic)

add_library(luacuda_cpu MODULE ${cpu_sources} ${LIBRARY_LOADER})
luacuda_compile_as_makefile_does(luacuda_cpu)
set_target_properties(luacuda_cpu PROPERTIES DEBUG_POSTFIX "")
target_link_libraries(luacuda_cpu PRIVATE ${system_libraries})
target_link_options(luacuda_cpu PRIVATE ${stay_loaded})

add_executable(luacuda_nvrtc src/nvrtc/main.c ${NVRTC_PROGRAM_PARTS})
luacuda_compile_as_makefile_does(luacuda_nvrtc)
set_target_properties(luacuda_nvrtc PROPERTIES DEBUG_POSTFIX "")
target_link_libraries(luacuda_nvrtc PRIVATE ${system_libraries})

set(embedded "${PROJECT_BINARY_DIR}/sources.c")
add_custom_command(
  OUTPUT "${embedded}" DEPENDS rockspec/cmake/sources.cmake ${lua_sources} VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${embedded}" -P rockspec/cmake/sources.cmake
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_library(luacuda_objects OBJECT ${library_sources} "${embedded}")
luacuda_compile_as_makefile_does(luacuda_objects)
target_include_directories(luacuda_objects PRIVATE ${LUACUDA_LUA_INCLUDES})

# The headers of a host's own Lua are known only at build time. This is compiled first, so another version is one error.
file(CONFIGURE OUTPUT check_lua.c CONTENT "#include \"binding/base/compat.h\"\n")
add_library(luacuda_check_lua OBJECT "${PROJECT_BINARY_DIR}/check_lua.c")
target_include_directories(luacuda_check_lua PRIVATE src ${LUACUDA_LUA_INCLUDES})
add_dependencies(luacuda_objects luacuda_check_lua)

set_property(SOURCE src/driver/loader.c PROPERTY COMPILE_DEFINITIONS
             "LUACUDA_CPU_DRIVER_PATH=\"$<TARGET_FILE:luacuda_cpu>\""
             "LUACUDA_NVRTC_PROGRAM_PATH=\"$<TARGET_FILE:luacuda_nvrtc>\"")

# A host sees only the public headers, so that names such as driver/log.h stay its own.
configure_file(src/luacuda.h include/luacuda.h COPYONLY)
configure_file(src/luacuda/pitched.cuh include/luacuda/pitched.cuh COPYONLY)

add_library(luacuda STATIC $<TARGET_OBJECTS:luacuda_objects>)
add_library(luacuda_shared SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:luacuda_objects>)
set_target_properties(luacuda_shared PROPERTIES OUTPUT_NAME luacuda VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(luacuda_shared PRIVATE ${stay_loaded})
foreach(target luacuda luacuda_shared)
  target_include_directories(${target} INTERFACE "${PROJECT_BINARY_DIR}/include")
  target_link_libraries(${target} PRIVATE ${system_libraries})
  add_dependencies(${target} luacuda_cpu luacuda_nvrtc)
endforeach()
luacuda_link_lua(luacuda luacuda_shared)
add_library(luacuda::luacuda ALIAS luacuda)
add_library(luacuda::shared ALIAS luacuda_shared)
