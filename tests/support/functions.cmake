# How tests are built and registered with CTest.

# cbx_add_test_on(<target> <name> <command>...)
#
# Registers a command as the test <name>.<target>, to run on `host`, on `gpu`, or on the stand-in
# driver playing a version such as `12.8`. Exit status 77 shows as skipped.
function(cbx_add_test_on target name)
  set(test ${name}.${target})
  add_test(NAME ${test} COMMAND ${ARGN})
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  if(target STREQUAL "host")
    set_tests_properties(${test} PROPERTIES LABELS host ENVIRONMENT CBX_BACKEND=host)
  elseif(target STREQUAL "gpu")
    set_tests_properties(${test} PROPERTIES
      LABELS gpu ENVIRONMENT CBX_BACKEND=cuda RESOURCE_LOCK gpu)
  else()
    set_tests_properties(${test} PROPERTIES
      LABELS stand_in
      ENVIRONMENT "CBX_BACKEND=cuda;STAND_IN_DRIVER=${target}"
      ENVIRONMENT_MODIFICATION "LD_LIBRARY_PATH=path_list_prepend:${cbx_stand_in_dir}")
  endif()
endfunction()

# Compiles a user's kind of CUDA file into <target>, and links that with cbx and the runtime.
function(cbx_add_user_cuda target source)
  # Rings need 7.0. The PTX of 7.5 serves every later GPU. A sanitizer build takes the same, so
  # that a compiler cache has it already.
  list(FILTER CBX_ARCHITECTURES EXCLUDE REGEX "^([56].|all)$")
  if(CBX_SANITIZE OR NOT CBX_ARCHITECTURES)
    set(CBX_ARCHITECTURES 75)
  endif()
  cbx_add_cuda_object(${target} ${source} ARCHITECTURES ${CBX_ARCHITECTURES})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PUBLIC cbx CUDA::cudart_static)
endfunction()

function(cbx_add_catch_program name)
  add_executable(test_${name} ${ARGN})
  # Catch2's macros take several times longer to optimise than the tests take to run.
  target_compile_options(test_${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O0>")
endfunction()

# cbx_add_unit_test(<name> <source>...)
#
# Builds test_<name> against the library's internals and registers it once.
function(cbx_add_unit_test name)
  cbx_add_catch_program(${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE cbx_unit_main cbx_internals)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

# cbx_add_suite(<name> <source>... [ON <target>...] [ARGUMENTS <argument>...])
#
# Builds test_<name> against libcbx.so.1 and the fixture, and registers it for each target: by
# default host, 12.0, 12.8, 13.0 and gpu, less the two older drivers in a sanitizer build.
# support/suite_main.cpp has the tags that keep a test case to some of them.
function(cbx_add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ON;ARGUMENTS")
  if(NOT arg_ON AND CBX_SANITIZE)
    set(arg_ON host 13.0 gpu)
  elseif(NOT arg_ON)
    set(arg_ON host 12.0 12.8 13.0 gpu)
  endif()
  cbx_add_catch_program(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(test_${name} PRIVATE cbx_suite_main)
  foreach(target IN LISTS arg_ON)
    cbx_add_test_on(${target} ${name} test_${name} ${arg_ARGUMENTS})
  endforeach()
endfunction()
