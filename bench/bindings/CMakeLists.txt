# Each binding's benchmark, beside C. tests/fortran adds this folder, since it finds the compiler.
add_library(bench_beside_c SHARED beside_c.c)
target_link_libraries(bench_beside_c PRIVATE cbx)
set_target_properties(bench_beside_c PROPERTIES C_VISIBILITY_PRESET default)

if(TARGET cbx::fortran)
  add_executable(bench_fortran lists.f90)
  target_link_libraries(bench_fortran PRIVATE cbx::fortran bench_beside_c)
endif()
