target_sources(cbx_internals PRIVATE
  allocator_thread.cpp
  block_cache.cpp
  context_state.cpp
  event_pool.cpp
  graph_memory.cpp
  scratch.cpp
  slabs.cpp
  staging.cpp
  table_store.cpp)
