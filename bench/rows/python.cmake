# cbx-bench holds the script, so that it runs wherever the program is moved.
set(script_file "${CMAKE_CURRENT_SOURCE_DIR}/from_python.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script_file}")
file(READ "${script_file}" script)
file(CONFIGURE OUTPUT python/script.inc CONTENT "R\"script(@script@)script\"\n" @ONLY)
set_property(SOURCE rows/python.cpp APPEND PROPERTY
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/python")
