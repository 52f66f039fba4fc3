cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES Fortran)

find_package(cbx_fortran REQUIRED)

file(GLOB sources *.f90)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE cbx::fortran)
endforeach()

add_executable(linked first.f90)
target_link_libraries(linked PRIVATE cbx::fortran_linked)

file(GLOB suite suite/*.f90)
if(suite)
  add_executable(suite ${suite})
  target_link_libraries(suite PRIVATE cbx::fortran)
endif()
