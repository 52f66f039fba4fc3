# Builds the Fortran module inside the project that asks for it, since a compiled module belongs to
# one version of one compiler.
#
#   cbx::fortran         opens libcbx at first use; the program starts without it
#   cbx::fortran_linked  links libcbx; defined only if the library is found
#   cbx_check_compiler   built on request; prints the arguments that the compiler passes wrongly

if(TARGET cbx_fortran)
  return()
endif()

enable_language(C Fortran)
find_package(Threads REQUIRED)
if(NOT TARGET cbx::cbx)
  find_package(cbx 1 CONFIG QUIET HINTS "${CMAKE_CURRENT_LIST_DIR}/../..")
endif()

file(GLOB cbx_fortran_sources CONFIGURE_DEPENDS
  "${CMAKE_CURRENT_LIST_DIR}/src/*.c" "${CMAKE_CURRENT_LIST_DIR}/src/*.f90")
add_library(cbx_fortran STATIC ${cbx_fortran_sources})
add_library(cbx::fortran ALIAS cbx_fortran)
set_target_properties(cbx_fortran PROPERTIES POSITION_INDEPENDENT_CODE ON
  C_STANDARD 11 UNITY_BUILD OFF
  Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/cbx_modules")
target_include_directories(cbx_fortran INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/cbx_modules")
target_link_libraries(cbx_fortran PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# A long list takes several times as long through an unoptimised module.
target_compile_options(cbx_fortran PRIVATE $<$<CONFIG:>:-O2>)

if(CMAKE_Fortran_COMPILER_ID STREQUAL "LLVMFlang" AND
   CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 20)
  target_compile_options(cbx_fortran PRIVATE
    "$<$<COMPILE_LANGUAGE:Fortran>:SHELL:-mmlir -allow-assumed-rank>")
endif()

add_executable(cbx_check_compiler EXCLUDE_FROM_ALL
  "${CMAKE_CURRENT_LIST_DIR}/app/check_compiler.f90")
target_link_libraries(cbx_check_compiler PRIVATE cbx_fortran)

# The layout of an array descriptor is the Fortran compiler's, whichever C compiler reads it. Other
# compilers link from GCC's folders too, and must not get the header that is there. The header is
# copied, since those beside it are not for another C compiler.
file(REAL_PATH "${CMAKE_Fortran_COMPILER}" cbx_fortran_compiler)
cmake_path(GET cbx_fortran_compiler PARENT_PATH cbx_fortran_folder)
set(cbx_fortran_hints ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES}
  ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES})
if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  set(cbx_fortran_suffixes include)
else()
  list(FILTER cbx_fortran_hints EXCLUDE REGEX "/gcc(-cross)?/")
  list(PREPEND cbx_fortran_hints "${cbx_fortran_folder}")
  set(cbx_fortran_suffixes ../include/flang ../include include)
endif()
find_file(CBX_FORTRAN_BINDING_HEADER ISO_Fortran_binding.h REQUIRED NO_DEFAULT_PATH
  HINTS ${cbx_fortran_hints} PATH_SUFFIXES ${cbx_fortran_suffixes})
configure_file("${CBX_FORTRAN_BINDING_HEADER}" cbx_include/ISO_Fortran_binding.h COPYONLY)
target_include_directories(cbx_fortran SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/cbx_include")

if(TARGET cbx::cbx)
  target_compile_definitions(cbx_fortran PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:CBX_FORTRAN_LIBRARY=\"$<TARGET_SONAME_FILE:cbx::cbx>\">")

  # The module finds functions by name, so the linker sees no use of the library and might drop it.
  add_library(cbx_fortran_linked INTERFACE)
  add_library(cbx::fortran_linked ALIAS cbx_fortran_linked)
  target_link_libraries(cbx_fortran_linked INTERFACE
    cbx_fortran -Wl,--push-state,--no-as-needed cbx::cbx -Wl,--pop-state)
endif()
