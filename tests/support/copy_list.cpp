#include "support/copy_list.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>

namespace cbx::test {
namespace {

constexpr std::size_t widest_gap = 64;

// An offset for each size, laid out in a random order.
std::vector<std::size_t> lay_out(const std::vector<std::size_t>& sizes, bool some_touch,
                                 std::mt19937& random) {
  std::vector<std::size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  std::vector<std::size_t> offsets(sizes.size());
  std::size_t end = 0;
  for (std::size_t place = 0; place < order.size(); ++place) {
    end += some_touch && place % 3 == 1 ? 0 : 1 + random() % widest_gap;
    offsets[order[place]] = end;
    end += sizes[order[place]];
  }
  return offsets;
}

void remember(std::vector<buffer*>& known, buffer& next) {
  if (std::find(known.rbegin(), known.rend(), &next) == known.rend()) {
    known.push_back(&next);
  }
}

}  // namespace

cbx_options how::options(cbx_report* report) const {
  return {sizeof(cbx_options), order, dst_space, src_space, route, flags, fresh,
          fresh_size,          report};
}

std::vector<how> every_way() {
  std::vector<how> ways;
  for (const std::uint32_t order : all_orders) {
    for (const std::uint32_t route : all_routes) {
      ways.push_back({order, route});
    }
  }
  return ways;
}

std::string describe(const how& way) {
  constexpr const char* orders[] = {"AUTO", "STREAM", "DURING_CALL", "ANY"};
  constexpr const char* routes[] = {"AUTO", "ASYNC", "BATCH", "COALESCE", "KERNEL"};
  return std::string("order ") + orders[way.order] + ", route " + routes[way.route] +
         (way.dst_space != CBX_SPACE_UNKNOWN ? ", destination promised" : "") +
         (way.src_space != CBX_SPACE_UNKNOWN ? ", source promised" : "") +
         (way.fresh != nullptr ? ", fresh" : "") +
         (way.flags != 0 ? ", flags " + std::to_string(way.flags) : "");
}

std::string describe(const block& dst, const block& src, const how& way) {
  return std::string(name_of(src.kind())) + " to " + name_of(dst.kind()) + ", " + describe(way);
}

outcome try_copy(std::span<const cbx_chunk> chunks, const how& way, cbx_stream in) {
  std::vector<cbx_chunk> list(chunks.begin(), chunks.end());
  cbx_report report;
  std::memset(&report, 0xee, sizeof report);
  report.struct_size = sizeof report;
  const cbx_options options = way.options(&report);
  const cbx_status status = cbx_copy_bytes_ex(list.data(), list.size(), &options, in);
  if (!list.empty()) {
    explicit_bzero(list.data(), list.size() * sizeof(cbx_chunk));
  }
  return {report, status, status == CBX_OK ? "" : cbx_last_error()};
}

copy_list& copy_list::add(buffer& dst, std::size_t dst_offset, buffer& src, std::size_t src_offset,
                          std::size_t size) {
  if (dst_offset + size > dst.size() || src_offset + size > src.size()) {
    throw std::logic_error("the test's chunk does not fit its buffers");
  }
  chunks_.push_back({dst.at(dst_offset), src.at(src_offset), size});
  between_models_.push_back(
      {dst.model().data() + dst_offset, src.model().data() + src_offset, size});
  remember(destinations_, dst);
  remember(sources_, src);
  return *this;
}

copy_list& copy_list::scatter(buffer& dst, buffer& src, const std::vector<std::size_t>& sizes,
                              unsigned seed) {
  std::mt19937 random(seed);
  const bool download = is_host(dst.kind()) && !is_host(src.kind());
  const std::vector<std::size_t> to = lay_out(sizes, !download, random);
  const std::vector<std::size_t> from = lay_out(sizes, download, random);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    add(dst, to[i], src, from[i], sizes[i]);
  }
  return *this;
}

std::size_t copy_list::room_for(const std::vector<std::size_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), (sizes.size() + 1) * widest_gap);
}

std::size_t copy_list::bytes() const {
  return std::accumulate(chunks_.begin(), chunks_.end(), std::size_t{0},
                         [](std::size_t sum, const cbx_chunk& each) { return sum + each.size; });
}

outcome copy_list::copy(const how& way, cbx_stream in) const {
  outcome result = try_copy(chunks_, way, in);
  if (result.status != CBX_OK) {
    throw std::runtime_error(describe(way) + ": " + result.error);
  }
  return result;
}

void copy_list::expect() const {
  for (const cbx_chunk& each : between_models_) {
    std::memcpy(each.dst, each.src, each.size);
  }
}

void copy_list::scramble_sources() const {
  for (buffer* source : sources_) {
    source->scramble();
  }
}

std::string copy_list::mismatch() const {
  for (const auto* side : {&destinations_, &sources_}) {
    for (const buffer* each : *side) {
      if (const std::string found = each->mismatch(); !found.empty()) {
        return (side == &sources_ ? "source: " : "destination: ") + found;
      }
    }
  }
  return "";
}

outcome copy_list::verify(const how& way, const stream& in) const {
  scramble_sources();
  outcome result = copy(way, in);
  in.sync();
  expect();
  if (const std::string found = mismatch(); !found.empty()) {
    throw std::runtime_error(describe(way) + ": " + found);
  }
  return result;
}

std::vector<std::size_t> awkward_sizes() {
  return {1,   2,   3,   4,   7,    8,    15,   16,   17,   31,   33,   64,    100,
          127, 128, 129, 511, 1023, 1024, 1025, 4093, 4096, 4097, 9001, 32768, 32769};
}

cbx_counters counters() {
  cbx_counters now{};
  now.struct_size = sizeof now;
  check_cbx(cbx_counters_get(&now));
  return now;
}

cbx_capabilities capabilities(int device) {
  cbx_capabilities found{};
  found.struct_size = sizeof found;
  check_cbx(cbx_device_capabilities(device, &found));
  return found;
}

}  // namespace cbx::test
