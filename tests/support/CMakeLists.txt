add_library(cbx_catch STATIC run_catch.cpp)
target_include_directories(cbx_catch PUBLIC ..)
target_link_libraries(cbx_catch PUBLIC Catch2::Catch2)
# Catch2 2 is all header: this file is the whole framework, and is not what is under test.
set_target_properties(cbx_catch PROPERTIES COMPILE_OPTIONS "-O0;-g0" UNITY_BUILD OFF)

add_library(cbx_unit_main STATIC unit_main.cpp)
target_link_libraries(cbx_unit_main PUBLIC cbx_catch)

# Free of Catch2, so that plain programs can use it too.
add_library(cbx_fixture STATIC
  block.cpp buffer.cpp cleanup.cpp context.cpp copy_list.cpp cuda.cpp graph.cpp stalls.cpp stream.cpp target.cpp)
target_compile_options(cbx_fixture PRIVATE -O1)
# Its loops touch every byte of every buffer, and only from the thread that owns it.
set_source_files_properties(buffer.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_include_directories(cbx_fixture PUBLIC ..)
target_link_libraries(cbx_fixture PUBLIC cbx cbx_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

add_library(cbx_suite_main STATIC suite_main.cpp)
target_link_libraries(cbx_suite_main PUBLIC cbx_catch cbx_fixture)
