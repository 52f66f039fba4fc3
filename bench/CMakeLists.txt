# cbx-info and cbx-bench. Both use only the public ABI.

find_package(CLI11 REQUIRED)

# CUB takes seconds for each architecture, so "all" means machine code for 8.x and 9.0 here, and PTX
# for the rest.
if(NOT CBX_ARCHITECTURES STREQUAL "all")
  set(architectures ${CBX_ARCHITECTURES})
elseif(CUDAToolkit_VERSION_MAJOR GREATER 12)
  set(architectures 80 90 OLDER_PTX 75)
else()
  set(architectures 80 90 OLDER_PTX 60)
endif()

# Every file in rows/ joins by itself: see harness/row.hpp.
file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp rows/*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     harness/*.cu rows/*.cu)
file(GLOB row_recipes CONFIGURE_DEPENDS rows/*.cmake)

add_library(cbx_bench_kernels STATIC)
set_target_properties(cbx_bench_kernels PROPERTIES LINKER_LANGUAGE CXX)
foreach(source IN LISTS cuda_sources)
  cbx_add_cuda_object(cbx_bench_kernels ${source} ARCHITECTURES ${architectures})
endforeach()
# The runtime by its file: the imported target would add the toolkit to the RUNPATH.
target_link_libraries(cbx_bench_kernels PUBLIC
  "$<TARGET_FILE:CUDA::cudart_static>" Threads::Threads ${CMAKE_DL_LIBS} rt)

# All but the command line, so that a test can give the rows' judges invented times.
add_library(cbx_bench_rows OBJECT tools/tune.cpp ${sources})
target_include_directories(cbx_bench_rows PUBLIC .)
target_link_libraries(cbx_bench_rows PUBLIC cbx::cbx cbx_cuda_headers cbx_bench_kernels)

add_executable(cbx-bench main.cpp)
# It only reads the command line, and CLI11 is slow to optimise.
target_compile_options(cbx-bench PRIVATE -O0)
target_link_libraries(cbx-bench PRIVATE cbx_bench_rows CLI11::CLI11)

# Lets rows include <name>.inc, the script as a string, so that cbx-bench runs wherever it is moved.
function(cbx_embed_script name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${name}")
  file(READ "${name}" script)
  file(CONFIGURE OUTPUT scripts/${name}.inc CONTENT "R\"script(@script@)script\"\n" @ONLY)
endfunction()
target_include_directories(cbx_bench_rows PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/scripts")
foreach(recipe IN LISTS row_recipes)
  include("${recipe}")
endforeach()

add_executable(cbx-info tools/info.cpp)
target_link_libraries(cbx-info PRIVATE cbx::cbx)

# The tools find the library beside them, in the build tree and in an install that was moved.
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(rpath "$ORIGIN" "$ORIGIN/${bin_to_lib}" "$ORIGIN/../lib")
list(REMOVE_DUPLICATES rpath)
set_target_properties(cbx-bench cbx-info PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${rpath}")
install(TARGETS cbx-bench cbx-info RUNTIME COMPONENT cbx_tools)
