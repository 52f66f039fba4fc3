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

target_sources(cbx_internals PRIVATE
  backend/backend.cpp
  backend/cuda/cuda_backend.cpp
  backend/cuda/driver.cpp
  backend/cuda/memory.cpp
  backend/cuda/modules.cpp
  backend/cuda/streams.cpp
  backend/host/host_backend.cpp
  backend/kernels/images.cpp
  backend/residents.cpp
  core/counters.cpp
  core/error.cpp
  core/log.cpp
  core/parse.cpp
  core/settings.cpp
  core/settings_store.cpp
  core/settings_table.cpp
  core/text.cpp
  engine/address_map.cpp
  engine/arguments.cpp
  engine/call.cpp
  engine/checks.cpp
  engine/classify.cpp
  engine/context_state.cpp
  engine/copy.cpp
  engine/crew.cpp
  engine/execute.cpp
  engine/graph_memory.cpp
  engine/host_mappings.cpp
  engine/host_tasks.cpp
  engine/launches.cpp
  engine/offsets.cpp
  engine/packing.cpp
  engine/pipeline.cpp
  engine/placement.cpp
  engine/recording.cpp
  engine/request.cpp
  engine/scan.cpp
  engine/side_finder.cpp
  engine/staging.cpp
  engine/survey.cpp
  planner/explain.cpp
  planner/plan.cpp
  planner/runs.cpp
  planner/waves.cpp
  shapes/copy.cpp
  shapes/host_rows.cpp
  shapes/indices.cpp
  shapes/movers.cpp
  shapes/patterns.cpp
  shapes/stored_plan.cpp
  shapes/tables.cpp)
cbx_embed_kernels(cbx_internals cbx_copy_fatbin backend/kernels/kernels.cu)
