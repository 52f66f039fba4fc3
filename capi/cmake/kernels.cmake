# cbx_embed_kernels(<target> <symbol> <file.cu> [LIGHT])
#
# Compiles a file to a fat binary and adds it to <target> as `extern "C" const unsigned char
# <symbol>[]`. The image has machine code for each of CBX_ARCHITECTURES and PTX for the last
# generation, which later GPUs compile when they load it. With LIGHT, check_light.cmake checks the
# kernels' resources.

# The option is spelt out, since ccache takes -gencode for a -g and then keeps build folders apart.
function(cbx_gencode_flags out)
  set(architectures ${CBX_ARCHITECTURES})
  if(architectures STREQUAL "all")
    execute_process(COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" --list-gpu-code
                    OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "[0-9]+" architectures "${listed}")
    list(REMOVE_DUPLICATES architectures)
  endif()
  list(SORT architectures COMPARE NATURAL)
  # Making PTX is three quarters of nvcc's work, so a generation shares that of its first member.
  set(flags "")
  set(ptx 0)
  foreach(architecture IN LISTS architectures)
    string(REGEX REPLACE "[0-9][a-z]?$" "" generation "${architecture}")
    if(NOT ptx MATCHES "^${generation}[0-9]$" OR NOT architecture MATCHES "[0-9]$")
      set(ptx ${architecture})
    endif()
    list(APPEND flags "--generate-code=arch=compute_${ptx},code=sm_${architecture}")
  endforeach()
  set(${out} ${flags} "--generate-code=arch=compute_${ptx},code=compute_${ptx}" PARENT_SCOPE)
endfunction()

function(cbx_embed_kernels target symbol source)
  cmake_path(ABSOLUTE_PATH source)
  set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin")
  set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  cbx_gencode_flags(gencode)
  if(ARGN STREQUAL "LIGHT")
    set(check "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_light.cmake" --)
  endif()
  add_custom_command(
    OUTPUT "${fatbin}"
    COMMAND ${check}
            "${CUDAToolkit_NVCC_EXECUTABLE}" -fatbin -std=c++17 -O3 ${gencode} --threads 0
            -Wno-deprecated-gpu-targets "$<$<BOOL:${CBX_WERROR}>:-Werror=all-warnings>"
            "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>"
            "-I${PROJECT_SOURCE_DIR}/src" "-I${PROJECT_SOURCE_DIR}/include"
            -MD -MF "${fatbin}.d" -o "${fatbin}" "${source}"
    DEPENDS "${source}"
    DEPFILE "${fatbin}.d"
    COMMENT "Compiling kernels ${symbol}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_command(
    OUTPUT "${wrapper}"
    COMMAND "${CMAKE_COMMAND}" "-Dinput=${fatbin}" "-Doutput=${wrapper}" "-Dsymbol=${symbol}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake"
    DEPENDS "${fatbin}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake"
    VERBATIM)
  set_source_files_properties("${wrapper}" TARGET_DIRECTORY ${target}
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE "${wrapper}")
endfunction()

# cbx_add_cuda_object(<target> <file.cu> ARCHITECTURES <number>... [OLDER_PTX <number>])
#
# Compiles a file that uses the CUDA runtime, as C++17, into <target>: for the tools, tests and
# examples. CMake's own CUDA language would need a toolkit that it recognises.
function(cbx_add_cuda_object target source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" OLDER_PTX ARCHITECTURES)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source STEM name)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}_${name}.o")
  set(CBX_ARCHITECTURES ${arg_ARCHITECTURES})
  cbx_gencode_flags(gencode)
  if(arg_OLDER_PTX)
    list(APPEND gencode "--generate-code=arch=compute_${arg_OLDER_PTX},code=compute_${arg_OLDER_PTX}")
  endif()
  add_custom_command(
    OUTPUT "${object}"
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} "${CUDAToolkit_NVCC_EXECUTABLE}" -c -std=c++17 -O2
            ${gencode} -Xcompiler=-fPIC -Wno-deprecated-gpu-targets
            "$<$<BOOL:${CBX_WERROR}>:-Werror=all-warnings>"
            "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>"
            "-I${CMAKE_CURRENT_SOURCE_DIR}" "-I${CMAKE_CURRENT_BINARY_DIR}"
            "-I${PROJECT_SOURCE_DIR}/include"
            -MD -MF "${object}.d" -o "${object}" "${source}"
    DEPENDS "${source}"
    DEPFILE "${object}.d"
    COMMENT "Compiling ${name}.cu for ${target}"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE "${object}")
endfunction()
