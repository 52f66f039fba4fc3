cbx_add_unit_test(engine host_work.cpp offsets.cpp placement.cpp scan.cpp)
