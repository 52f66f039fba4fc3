add_library(cbx_stand_in SHARED
  contexts.cpp copies.cpp entry.cpp executor.cpp graphs.cpp kernels.cpp memory.cpp pointers.cpp
  program_calls.cpp streams.cpp virtual_memory.cpp)
target_include_directories(cbx_stand_in PRIVATE ..)
target_link_libraries(cbx_stand_in PRIVATE cbx_internals)
target_compile_options(cbx_stand_in PRIVATE -O1)

# nodelete: its thread outlives a dlclose.
set(export_list "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(cbx_stand_in PRIVATE
  "LINKER:--version-script=${export_list}" "LINKER:-z,nodelete")
set_target_properties(cbx_stand_in PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${cbx_stand_in_dir}"
  LINK_DEPENDS "${export_list}")
