find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

# Everything below the C entry points. The unit tests link it too.
add_library(cbx_internals STATIC)
set_target_properties(cbx_internals PROPERTIES
  C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# What any code here needs, that of the preload library too.
add_library(cbx_core_headers INTERFACE)
target_include_directories(cbx_core_headers INTERFACE . "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(cbx_core_headers INTERFACE Threads::Threads ${CMAKE_DL_LIBS} cbx_cuda_headers)
target_link_libraries(cbx_internals PUBLIC cbx_core_headers)

if(CBX_SANITIZE)
  # Never shipped. As headers, fmt would be instrumented again in each file: six times the work.
  target_link_libraries(cbx_core_headers INTERFACE fmt::fmt)
  target_link_libraries(cbx_internals PRIVATE spdlog::spdlog)
else()
  # Both are used as headers alone: spdlog's own target would link the shared fmt.
  get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(spdlog_headers spdlog::spdlog_header_only INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(cbx_core_headers SYSTEM INTERFACE ${fmt_headers} ${spdlog_headers})
  target_compile_definitions(cbx_core_headers INTERFACE FMT_HEADER_ONLY=1)
  target_compile_definitions(cbx_internals PRIVATE SPDLOG_FMT_EXTERNAL)
endif()

# From the bottom up: a folder includes only those before it, as tests/capi/layers.py checks.
foreach(folder core backend cpu memory describe classify planner execute copy ring mapping preload)
  add_subdirectory(${folder})
endforeach()
