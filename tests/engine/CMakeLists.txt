cbx_add_unit_test(engine host_work.cpp offsets.cpp scan.cpp topology.cpp)
