# The package is built as users build it, by pip, around this build's library. It uses the python3
# on the PATH, with pip, scikit-build-core, nanobind, apache-tvm-ffi, NumPy, pytest and Hypothesis.
if(CBX_SANITIZE)  # A sanitizer has to be the first library loaded.
  return()
endif()

set(run "${CMAKE_CURRENT_SOURCE_DIR}/run")
set(work "${CMAKE_CURRENT_BINARY_DIR}")

cbx_add_test_on(host python.wheel "${run}" wheel "${work}"
  "--config-settings=cmake.define.CBX_PREBUILT=$<TARGET_FILE:cbx>"
  "--config-settings=cmake.define.CBX_WERROR=${CBX_WERROR}"
  "--config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}")
set_tests_properties(python.wheel.host PROPERTIES FIXTURES_SETUP python_package TIMEOUT 900)

foreach(target host 12.0 13.0 gpu)
  cbx_add_test_on(${target} python "${run}" test "${work}")
  set_tests_properties(python.${target} PROPERTIES FIXTURES_REQUIRED python_package)
endforeach()
foreach(framework cpu_torch torch cupy jax all models)
  cbx_add_test_on(gpu python.${framework} "${run}" test "${work}" ${framework})
  set_tests_properties(python.${framework}.gpu PROPERTIES FIXTURES_REQUIRED python_package)
endforeach()

function(cbx_add_old_script target name)
  cbx_add_test_on(${target} release_1_0.${name}
    "${run}" script "${work}" "${old_examples}/${name}.py" ${ARGN})
  set_tests_properties(release_1_0.${name}.${target} PROPERTIES FIXTURES_REQUIRED python_package)
endfunction()
cbx_add_old_script(host python_numpy)
cbx_add_old_script(13.0 python_numpy)
cbx_add_old_script(host python_tour)
cbx_add_old_script(gpu python_torch torch)

set(CBX_TORCH_ENVIRONMENTS "" CACHE STRING "Python environments with a torch to test without a GPU")
foreach(environment IN LISTS CBX_TORCH_ENVIRONMENTS)
  cmake_path(GET environment FILENAME name)
  cbx_add_test_on(13.0 python.${name}
    env "PYTHON=${environment}/bin/python3" "${run}" test "${work}" cpu_torch)
  set_tests_properties(python.${name}.13.0 PROPERTIES FIXTURES_REQUIRED python_package)
endforeach()

# Never built: it puts the extension in compile_commands.json, for clang-tidy and editors.
execute_process(
  COMMAND python3 -c
          "import nanobind, sysconfig; print(nanobind.include_dir(), sysconfig.get_path('include'),
          sysconfig.get_path('platlib') + '/tvm_ffi/include/dlpack', sep=';')"
  OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(headers)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/capi/python/extension/*.cpp")
  add_library(python_extension OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(python_extension SYSTEM PRIVATE ${headers})
  target_link_libraries(python_extension PRIVATE cbx::cbx)
endif()
