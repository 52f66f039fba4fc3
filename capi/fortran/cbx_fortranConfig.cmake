# Builds the Fortran module inside the project that asks for it, since a compiled module belongs to
# one version of one compiler.
#
#   cbx::fortran         opens libcbx at first use; the program starts without it
#   cbx::fortran_linked  links libcbx; defined only if the library is found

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
  Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/cbx_modules")
target_include_directories(cbx_fortran INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/cbx_modules")
target_link_libraries(cbx_fortran PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The layout of an array descriptor is the Fortran compiler's, whichever C compiler reads it. Its
# header is copied, since the headers beside it are not for another C compiler.
find_file(CBX_FORTRAN_BINDING_HEADER ISO_Fortran_binding.h REQUIRED
  HINTS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES}
  PATH_SUFFIXES include)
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
