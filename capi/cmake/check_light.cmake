# cmake -P check_light.cmake -- <nvcc command>...
#
# Runs nvcc, and fails unless every kernel is light for every architecture. A warp of 32 registers
# and no shared memory fits on a multiprocessor beside a cuBLAS block; one of 45 waits for the whole
# product. The compiler is held to 32, so a kernel that needs more shows as a growing stack.
set(most_registers 32)
set(most_stack_bytes 64)

math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 4 ${last})
  list(APPEND command "${CMAKE_ARGV${index}}")
endforeach()
execute_process(COMMAND ${command} --maxrregcount=${most_registers} --resource-usage
                RESULT_VARIABLE status OUTPUT_VARIABLE said ERROR_VARIABLE said)
# Before sm_70, a table in a kernel's arguments is copied to the stack. Those kernels never run there.
string(REGEX REPLACE "'cbx_copy_(few|more)_[a-z]+' for 'sm_[56].'\n[^\n]*\n *[0-9]+ bytes stack" ""
       judged "${said}")
string(REGEX MATCHALL "[0-9]+ (registers|bytes stack frame|bytes smem)" figures "${judged}")
if(status OR NOT figures)
  message(FATAL_ERROR "${said}")
endif()
foreach(figure IN LISTS figures)
  string(REGEX MATCH "^[0-9]+" value "${figure}")
  if((figure MATCHES "registers" AND value GREATER most_registers) OR
     (figure MATCHES "stack" AND value GREATER most_stack_bytes) OR
     (figure MATCHES "smem" AND value GREATER 0))
    message(FATAL_ERROR "${said}\nA copy kernel uses ${figure}, and is no longer light.")
  endif()
endforeach()
