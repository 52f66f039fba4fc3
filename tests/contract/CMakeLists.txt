# ThreadSanitizer takes minutes over the cases that move many megabytes or try every combination.
# The soak shows it the same paths, from many threads. One case races on purpose.
if(CBX_SANITIZE MATCHES "thread")
  set(filter "~[bulk]~[large]~[routes]~[races]")
endif()

cbx_add_suite(contract
  bad_input.cpp beside_compute.cpp capture.cpp coalescing.cpp contexts.cpp large.cpp long_lists.cpp
  memory.cpp objects.cpp
  queries.cpp routes.cpp scratch.cpp stalls.cpp timing.cpp
  ARGUMENTS ${filter})
if(NOT filter)
  cbx_add_test_on(12.0-no-kernels contract test_contract "[routes]")
endif()

# These cases each need a process of their own.
foreach(target 12.0 13.0 gpu)
  cbx_add_test_on(${target} contract_first_call test_contract "[first_call]")
  cbx_add_test_on(${target} contract_reset test_contract "[reset]")
endforeach()
