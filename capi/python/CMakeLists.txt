# The Python package's extension and its copy of the library. pip runs this; see docs/python.md.
cmake_minimum_required(VERSION 3.22)
project(cbx_python LANGUAGES CXX)

set(CBX_PREBUILT "" CACHE FILEPATH "A libcbx.so.1 to put in the package, instead of building one")
option(CBX_WERROR "Treat compiler warnings as errors" OFF)

cmake_path(SET root NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../..")
if(CBX_PREBUILT)
  if(NOT EXISTS "${CBX_PREBUILT}" OR NOT IS_ABSOLUTE "${CBX_PREBUILT}")
    message(FATAL_ERROR "CBX_PREBUILT is '${CBX_PREBUILT}'; give the full path of a libcbx.so.1")
  endif()
  file(REAL_PATH "${CBX_PREBUILT}" library)
  add_library(cbx::cbx SHARED IMPORTED)
  set_target_properties(cbx::cbx PROPERTIES
    IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${root}/include")
  # cbx-run comes along if it was built or installed with that library.
  cmake_path(GET library PARENT_PATH folder)
  find_file(preload libcbx_preload.so NO_CACHE NO_DEFAULT_PATH PATHS "${folder}")
  find_file(launcher cbx-run NO_CACHE NO_DEFAULT_PATH PATHS "${folder}/../bin" "${folder}/../../bin")
else()
  add_subdirectory("${root}" library EXCLUDE_FROM_ALL)
  add_custom_target(with_cbx_run ALL)
  add_dependencies(with_cbx_run cbx-run)
  set(preload "$<TARGET_FILE:cbx_preload>")
  set(launcher "$<TARGET_FILE:cbx-run>")
endif()

# The last component is there only for a wheel that asks for Python's stable ABI, by wheel.py-api.
find_package(Python 3.10 REQUIRED COMPONENTS
  Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
# DLPack's makers publish its header on PyPI in apache-tvm-ffi. torch carries the same file.
find_path(CBX_DLPACK_DIR dlpack.h NO_CACHE REQUIRED HINTS "${Python_SITEARCH}"
  PATH_SUFFIXES tvm_ffi/include/dlpack torch/include/ATen dlpack)

file(GLOB sources CONFIGURE_DEPENDS extension/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_DOMAIN cbx NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_compile_features(_core PRIVATE cxx_std_20)
target_compile_options(_core PRIVATE
  "$<$<CONFIG:Release>:-O2>" -Wall -Wextra -Wconversion "$<$<BOOL:${CBX_WERROR}>:-Werror>")
target_include_directories(_core SYSTEM PRIVATE "${CBX_DLPACK_DIR}")
target_link_libraries(_core PRIVATE cbx::cbx)
# A C++ runtime that is linked in must not mix with that of torch or another extension.
set(export_list "${CMAKE_CURRENT_SOURCE_DIR}/extension/exports.map")
target_link_options(_core PRIVATE "LINKER:--version-script=${export_list}")
set_target_properties(_core PROPERTIES LINK_DEPENDS "${export_list}"
  INSTALL_RPATH "$ORIGIN" UNITY_BUILD ON CXX_SCAN_FOR_MODULES OFF)

install(TARGETS _core LIBRARY DESTINATION cbx COMPONENT cbx_python)
# A wheel holds no links, so the file itself takes the soname.
install(FILES "$<TARGET_FILE:cbx::cbx>" DESTINATION cbx RENAME libcbx.so.1 COMPONENT cbx_python)
include("${root}/capi/cmake/manual.cmake")
cbx_install_manual(cbx/manual cbx_python)
if(preload AND launcher)
  install(FILES "${preload}" DESTINATION cbx COMPONENT cbx_python)
  install(PROGRAMS "${launcher}" DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT cbx_python)
else()
  message(WARNING "There is no cbx-run with ${CBX_PREBUILT}, so the package will lack it")
endif()
