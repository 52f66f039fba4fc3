add_library(cbx SHARED
  boundary.cpp copy.cpp devices.cpp mapping.cpp memory.cpp plans.cpp pool.cpp reporting.cpp
  ring.cpp settings.cpp spaces.cpp streams.cpp)
add_library(cbx::cbx ALIAS cbx)
target_include_directories(cbx PRIVATE . PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(cbx PRIVATE cbx_internals)

# nodelete: worker threads and queued host functions run the library's code after a dlclose.
set(export_list "${CMAKE_CURRENT_SOURCE_DIR}/cbx.map")
target_link_options(cbx PRIVATE "LINKER:--version-script=${export_list}" "LINKER:-z,nodelete")
set_target_properties(cbx PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS "${export_list}"
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_definitions(cbx PRIVATE CBX_VERSION_TEXT="${PROJECT_VERSION}")
