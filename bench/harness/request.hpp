// What the command line asks for.
#pragma once

#include <string>
#include <vector>

namespace bench {

struct request {
  std::vector<std::string> filters;
  std::vector<std::string> copies;    // workloads of the user's own
  std::vector<std::string> variants;  // each is a set of NAME=VALUE
  std::string against;                // another build of the library
  std::string json;
  bool all = false;
  bool check = false;
  bool full = false;
  bool list = false;
  bool reports = false;
  bool tune = false;
  bool no_peers = false;
  bool quiet = false;
};

// Returns the exit status. Throws std::invalid_argument if the request makes no sense.
int serve(const request& asked);

}  // namespace bench
