// Where in the program a driver call was made.
#pragma once

#include <string>
#include <vector>

namespace cbx::impl::preload {

// The innermost few frames of this thread that are the program's, as printable ASCII. They are
// Python's, if the thread runs Python code and the interpreter will tell.
std::vector<std::string> frames_of_caller();

}  // namespace cbx::impl::preload
