// Functions that are chosen by where their data lives. Runs with or without a GPU.
#include <cbx/cbx.hpp>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

namespace space = cbx::space;

// In place where the host can use the memory, and else through a copy.
template <class Space>
int sum(cbx::view<const int, Space> numbers, cbx::stream_ref stream) {
  if constexpr (cbx::can_use_v<cbx::executor::host, Space>) {
    stream.sync();
    return std::accumulate(numbers.begin(), numbers.end(), 0);
  } else {
    std::vector<int> copied(numbers.size());
    cbx::copy(cbx::pageable_view(copied), numbers, stream);
    return std::accumulate(copied.begin(), copied.end(), 0);
  }
}

const char* words_for(cbx::access access) {
  if (access == cbx::access::none) {
    return "no";
  }
  return access == cbx::access::remote ? "remotely" : "natively";
}

template <class Space>
bool show(const char* name, const std::vector<int>& numbers, cbx::stream_ref stream) {
  cbx::buffer<int, Space> data(numbers.size());
  cbx::copy(data, cbx::pageable_view(numbers), stream);
  const int total = sum<Space>(data, stream);
  std::printf("%-8s  sum %d  host: %-8s  GPU: %s\n", name, total,
              words_for(cbx::access_to(data.data(), CBX_EXECUTOR_HOST)),
              words_for(cbx::access_to(data.data(), stream.device())));
  return total == std::accumulate(numbers.begin(), numbers.end(), 0);
}

}  // namespace

int main() try {
  std::vector<int> numbers(100);
  std::iota(numbers.begin(), numbers.end(), 1);
  const cbx::stream stream;
  const bool right = show<space::pageable>("pageable", numbers, stream) &&
                     show<space::pinned>("pinned", numbers, stream) &&
                     show<space::device>("device", numbers, stream) &&
                     show<space::managed>("managed", numbers, stream);
  return right ? 0 : 1;
} catch (const cbx::error& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return failure.status() == CBX_ERROR_NO_DEVICE ? 77 : 1;
}
