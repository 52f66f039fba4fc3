target_sources(cbx_internals PRIVATE
  host_copy.cpp
  host_tasks.cpp
  openmp.cpp
  task_thread.cpp
  thread_pool.cpp
  topology.cpp)
