# cbx-run, and the library that it preloads. That library opens libcbx.so.1 when it first needs it,
# and uses only its public API.

# The parser of settings, without the rest of the engine.
add_library(cbx_run_settings STATIC EXCLUDE_FROM_ALL
  settings.cpp ../core/error.cpp ../core/parse.cpp ../core/text.cpp)
add_library(cbx_preload MODULE EXCLUDE_FROM_ALL
  calls.cpp dlsym.cpp driver.cpp engine.cpp hooks.cpp location.cpp memory.cpp report.cpp
  take.cpp tally.cpp traffic.cpp)
add_executable(cbx-run EXCLUDE_FROM_ALL main.cpp)
add_dependencies(cbx_preload cbx)
add_dependencies(cbx-run cbx_preload)
set_target_properties(cbx_run_settings cbx_preload cbx-run PROPERTIES
  C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

target_link_libraries(cbx_run_settings PUBLIC cbx_core_headers)
target_link_libraries(cbx_preload PRIVATE cbx_run_settings)
target_link_libraries(cbx-run PRIVATE cbx_run_settings)

# dlsym must end in a jump in every kind of build, and runs before a sanitizer has started.
set_source_files_properties(dlsym.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all")

set(export_list "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(cbx_preload PROPERTIES LINK_DEPENDS "${export_list}")
target_link_options(cbx_preload PRIVATE "LINKER:--version-script=${export_list}"
  "LINKER:-z,nodelete" "LINKER:-Bsymbolic" "LINKER:--gc-sections")
# A shared C++ runtime would be loaded first, and take the place of the one that a program brings.
if(NOT CBX_SANITIZE)
  target_link_options(cbx_preload PRIVATE -static-libstdc++ -static-libgcc)
endif()

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(cbx-run PRIVATE
  CBX_BIN_TO_LIB="${bin_to_lib}" CBX_VERSION_TEXT="${PROJECT_VERSION}")

if(CBX_BUILD_TOOLS)
  set_target_properties(cbx_preload cbx-run PROPERTIES EXCLUDE_FROM_ALL OFF)
  install(TARGETS cbx-run RUNTIME COMPONENT cbx_tools)
  install(TARGETS cbx_preload LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT cbx_tools)
endif()
