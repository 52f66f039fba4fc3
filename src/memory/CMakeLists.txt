target_sources(cbx_internals PRIVATE
  block_cache.cpp
  context_state.cpp
  graph_memory.cpp
  scratch.cpp
  staging.cpp
  table_store.cpp)
