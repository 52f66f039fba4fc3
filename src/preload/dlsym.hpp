// The preload library's dlsym, through which most programs find the driver's functions.
#pragma once

namespace cbx::impl::preload {

using dlsym_function = void* (*)(void* handle, const char* symbol);

// The dlsym that the program would have had: the C library's, or that of another preloaded one.
dlsym_function next_dlsym();

// What is to answer a lookup that the code at `caller` makes. Defined in hooks.cpp.
dlsym_function dlsym_for(const char* symbol, const void* caller);

}  // namespace cbx::impl::preload
