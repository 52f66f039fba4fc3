# cbx-info and cbx-bench. Both use only the public ABI.

find_package(CLI11 REQUIRED)

# Adds a CUDA source to cbx-bench. CUB takes seconds for each architecture, so "all" means machine
# code for 8.x and 9.0 here, and PTX for the rest.
function(cbx_bench_add_cuda source)
  if(CBX_ARCHITECTURES STREQUAL "all")
    set(oldest 60)
    if(CUDAToolkit_VERSION_MAJOR GREATER 12)
      set(oldest 75)
    endif()
    set(CBX_ARCHITECTURES 80 90)
    set(older "-gencode=arch=compute_${oldest},code=compute_${oldest}")
  endif()
  cbx_gencode_flags(gencode)
  string(MAKE_C_IDENTIFIER "${source}" name)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} "${CUDAToolkit_NVCC_EXECUTABLE}" -c -std=c++17 -O2
            ${gencode} ${older} -Xcompiler=-fPIC -Wno-deprecated-gpu-targets
            "$<$<BOOL:${CBX_WERROR}>:-Werror=all-warnings>"
            "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>"
            "-I${CMAKE_CURRENT_SOURCE_DIR}" "-I${PROJECT_SOURCE_DIR}/include"
            -MD -MF "${object}.d" -o "${object}" "${CMAKE_CURRENT_SOURCE_DIR}/${source}"
    DEPENDS "${source}"
    DEPFILE "${object}.d"
    COMMENT "Compiling bench/${source}"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(cbx-bench PRIVATE "${object}")
endfunction()

# Every file in rows/ joins by itself: see harness/row.hpp.
file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp rows/*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     harness/*.cu rows/*.cu)
file(GLOB row_recipes CONFIGURE_DEPENDS rows/*.cmake)

add_executable(cbx-bench main.cpp ${sources})
target_include_directories(cbx-bench PRIVATE .)
# The runtime by its file: the imported target would add the toolkit to the RUNPATH.
target_link_libraries(cbx-bench PRIVATE cbx::cbx CLI11::CLI11 cbx_cuda_headers
  "$<TARGET_FILE:CUDA::cudart_static>" Threads::Threads ${CMAKE_DL_LIBS} rt)
foreach(source IN LISTS cuda_sources)
  cbx_bench_add_cuda(${source})
endforeach()
foreach(recipe IN LISTS row_recipes)
  include("${recipe}")
endforeach()

add_executable(cbx-info info.cpp)
target_link_libraries(cbx-info PRIVATE cbx::cbx)

# The tools find the library beside them, in the build tree and in an install that was moved.
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(rpath "$ORIGIN" "$ORIGIN/${bin_to_lib}" "$ORIGIN/../lib")
list(REMOVE_DUPLICATES rpath)
set_target_properties(cbx-bench cbx-info PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${rpath}")
install(TARGETS cbx-bench cbx-info RUNTIME COMPONENT cbx_tools)
