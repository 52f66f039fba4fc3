target_sources(cbx_internals PRIVATE
  host_copy.cpp
  host_tasks.cpp
  openmp.cpp
  thread_pool.cpp
  topology.cpp)
