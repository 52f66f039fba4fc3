# cbx-info and cbx-bench.
