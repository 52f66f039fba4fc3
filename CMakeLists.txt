cmake_minimum_required(VERSION 3.22)

# The header holds the only copy of the version.
file(STRINGS include/cbx/cbx.h cbx_version REGEX "^#define CBX_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM cbx_version REPLACE "^#define [A-Z_]+ " "")
list(JOIN cbx_version "." cbx_version)

project(cbx VERSION ${cbx_version} LANGUAGES C CXX
        DESCRIPTION "Many small copies between host and GPU at the speed of one")

option(CBX_BUILD_TOOLS "Build cbx-run, cbx-info and cbx-bench" ${PROJECT_IS_TOP_LEVEL})
option(CBX_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(CBX_WERROR "Treat compiler warnings as errors" OFF)
set(CBX_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
set(CBX_ARCHITECTURES "all" CACHE STRING "GPU architectures to embed kernels for: all, or as 80;90")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(capi/cmake/toolchain.cmake)
include(capi/cmake/kernels.cmake)

add_subdirectory(src)
add_subdirectory(capi)
if(CBX_BUILD_TOOLS)
  add_subdirectory(bench)
endif()
include(capi/cmake/install.cmake)
if(CBX_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
