// Holds the library's global objects, which are never destroyed.
#pragma once

namespace cbx::impl {

// The process's one T, made on first use and never destroyed: cbx may be called from static
// destructors, and its own threads and queued host functions run while the process exits.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace cbx::impl
