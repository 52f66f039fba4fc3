# The sweeps start thousands of threads, one at a time: slow under ThreadSanitizer, and with nothing
# for it to find.
if(CBX_SANITIZE MATCHES "thread")
  return()
endif()

cbx_add_suite(faults first_use.cpp heap.cpp steady_state.cpp sweep.cpp trial.cpp ON host 13.0 gpu)
cbx_add_test_on(13.0 faults_first_use test_faults "[first_use]")
if(NOT CBX_SANITIZE)
  cbx_add_test_on(13.0 faults_ten_million test_faults "[ten_million]")
  cbx_add_test_on(gpu faults_ten_million test_faults "[ten_million]")
endif()
