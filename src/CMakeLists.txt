find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

# Everything below the C entry points. The unit tests link it too.
add_library(cbx_internals STATIC)
set_target_properties(cbx_internals PROPERTIES
  C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(cbx_internals PUBLIC . "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(cbx_internals PUBLIC Threads::Threads ${CMAKE_DL_LIBS} cbx_cuda_headers)

if(CBX_SANITIZE)
  # Never shipped. As headers, fmt would be instrumented again in each file: six times the work.
  target_link_libraries(cbx_internals PUBLIC fmt::fmt PRIVATE spdlog::spdlog)
else()
  # Both are used as headers alone: spdlog's own target would link the shared fmt.
  get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(spdlog_headers spdlog::spdlog_header_only INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(cbx_internals SYSTEM PUBLIC ${fmt_headers} ${spdlog_headers})
  target_compile_definitions(cbx_internals PUBLIC FMT_HEADER_ONLY=1 PRIVATE SPDLOG_FMT_EXTERNAL)
endif()

# From the bottom up: a folder includes only those before it, as tests/capi/layers.py checks.
foreach(folder core backend cpu memory describe classify planner execute copy ring mapping)
  add_subdirectory(${folder})
endforeach()
