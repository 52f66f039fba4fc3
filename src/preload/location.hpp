// Where in the program a driver call was made.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cbx::impl::preload {

// The innermost few frames of this thread that are the program's, as printable text. They are
// Python's, if the thread runs Python code and the interpreter will tell.
std::vector<std::string> frames_of_caller();

// Replaces control characters, and bytes that are not UTF-8, by question marks.
std::string printable(std::string_view text);

}  // namespace cbx::impl::preload
