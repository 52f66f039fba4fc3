# Language levels, warnings and sanitizers for everything in the project.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# Reading the headers takes longer than compiling most files, so a target's files are a few units.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 40)

find_package(Threads REQUIRED)
find_package(CUDAToolkit 12.0 REQUIRED)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wconversion>")
if(CBX_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>")
endif()
if(CBX_SANITIZE)
  set(cbx_sanitize -fsanitize=${CBX_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${cbx_sanitize}>")
  add_link_options(-fsanitize=${CBX_SANITIZE})
endif()

# The toolkit's headers alone: its imported targets would add a RUNPATH.
add_library(cbx_cuda_headers INTERFACE)
target_include_directories(cbx_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
