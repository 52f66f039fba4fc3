cbx_add_suite(faults first_use.cpp heap.cpp steady_state.cpp sweep.cpp trial.cpp
              ON host 12.0 13.0 gpu)
cbx_add_test_on(13.0 faults_first_use test_faults "[first_use]")
foreach(target 13.0 gpu)
  cbx_add_test_on(${target} faults_ten_million test_faults "[ten_million]")
endforeach()
