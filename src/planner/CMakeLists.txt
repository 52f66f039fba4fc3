target_sources(cbx_internals PRIVATE
  explain.cpp
  plan.cpp
  row_tables.cpp
  runs.cpp
  waves.cpp)
