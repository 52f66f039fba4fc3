target_sources(cbx_internals PRIVATE
  counters.cpp
  error.cpp
  log.cpp
  parse.cpp
  settings.cpp
  settings_store.cpp
  settings_table.cpp
  text.cpp)
