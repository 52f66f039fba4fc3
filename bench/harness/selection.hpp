// From the words on the command line to rows and settings.
#pragma once

#include "harness/request.hpp"
#include "harness/row.hpp"

namespace bench {

struct chosen_row {
  std::string family;
  row what;
};

std::vector<chosen_row> choose_rows(const request& asked);

// While it lives, the settings and options in words such as "CBX_THREADS=4 route=kernel" hold.
// They apply to the linked build alone, except stream=, which moves every contender.
class variant {
 public:
  variant(session& bench, const std::string& words);
  variant(const variant&) = delete;
  variant& operator=(const variant&) = delete;
  ~variant();

 private:
  void apply(const std::string& name, const std::string& value);

  session& bench_;
  std::vector<std::string> settings_;
};

}  // namespace bench
