target_sources(cbx_internals PRIVATE
  access_resolver.cpp
  bulk_bounds.cpp
  checks.cpp
  chunks.cpp
  indices.cpp
  patterns.cpp
  pointer_cache.cpp
  scan.cpp
  vma.cpp)
