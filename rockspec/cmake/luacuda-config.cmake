# The package for find_package(luacuda). `make install` puts it in LIBDIR/cmake/luacuda, beside a file with the version.
set(LUACUDA_LUA_VERSIONS @LUAVERSION@)
include("${CMAKE_CURRENT_LIST_DIR}/luacuda-lua.cmake")
if(NOT LUACUDA_LUA_FOUND)
  set(luacuda_FOUND FALSE)
  set(luacuda_NOT_FOUND_MESSAGE "${LUACUDA_LUA_ADVICE}")
  return()
endif()

get_filename_component(luacuda_LIBRARY_DIR "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
get_filename_component(luacuda_INCLUDE_DIR "${luacuda_LIBRARY_DIR}/@INCLUDEDIR@" ABSOLUTE)
set(luacuda_CPU_DRIVER_DIR "${luacuda_LIBRARY_DIR}/luacuda")

if(NOT TARGET luacuda::luacuda)
  add_library(luacuda::luacuda STATIC IMPORTED)
  set_target_properties(luacuda::luacuda PROPERTIES IMPORTED_LOCATION "${luacuda_LIBRARY_DIR}/libluacuda.a"
                                                    INTERFACE_LINK_LIBRARIES "-pthread;m;${CMAKE_DL_LIBS}")
  add_library(luacuda::shared SHARED IMPORTED)
  set_target_properties(luacuda::shared PROPERTIES IMPORTED_LOCATION "${luacuda_LIBRARY_DIR}/@SONAME@"
                                                   IMPORTED_SONAME @SONAME@)
  set_property(TARGET luacuda::luacuda luacuda::shared PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${luacuda_INCLUDE_DIR}")
  luacuda_link_lua(luacuda::luacuda luacuda::shared)
endif()
