// Random lists of variables, against a model of the host's bytes and the device's.
#include <algorithm>
#include <numeric>
#include <random>

#include "mapping/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

class scenario {
 public:
  explicit scenario(unsigned seed)
      : random_(seed), host_(host_memories[seed % 3], arena), device_(arena), defined_(arena) {
    for (std::size_t at = below(64); at < arena - largest && variables_.size() < 40;) {
      const std::size_t size = 1 + (below(8) == 0 ? below(largest - 1) : below(200));
      add_family(at, size);
      at += size + (below(2) == 0 ? 0 : below(100));
    }
    std::shuffle(variables_.begin(), variables_.end(), random_);
  }

  void run() {
    const stream in;
    mapped all(variables_, in, any_way(), below(2) == 0);
    succeeded(all.made);
    check_addresses(all, in);
    expect(CBX_MAP_TO, moved_by(CBX_MAP_TO));
    check(all, in);
    for (unsigned round = 0; round < 4; ++round) {
      change_both_sides(all, in);
      const std::uint32_t direction = below(2) == 0 ? CBX_MAP_TO : CBX_MAP_FROM;
      const bool everything = below(4) == 0;
      std::vector<std::size_t> chosen(everything ? variables_.size() : below(12));
      std::iota(chosen.begin(), chosen.end(), 0);
      if (everything) {
        succeeded(all.update_all(direction, any_way()));
      } else {
        std::generate(chosen.begin(), chosen.end(), [&] { return below(variables_.size()); });
        succeeded(all.update(direction, chosen, any_way()));
      }
      expect(direction, chosen);
      check(all, in);
    }
    change_both_sides(all, in);
    succeeded(all.unmap(any_way()));
    expect(CBX_MAP_FROM, moved_by(CBX_MAP_FROM));
    in.sync();
    REQUIRE(host_.mismatch() == all_well);
  }

 private:
  static constexpr std::size_t arena = 128 * kib;
  static constexpr std::size_t largest = 48 * kib;

  std::size_t below(std::size_t limit) { return random_() % limit; }

  how any_way() {
    return {.route = below(2) == 0 ? std::uint32_t{CBX_ROUTE_AUTO} : all_routes[below(5)],
            .flags = static_cast<std::uint32_t>(below(4))};
  }

  // One variable and some inside it, which may overlap each other in any way.
  void add_family(std::size_t at, std::size_t size) {
    const std::uint16_t mode = host_modes[below(2)];
    const auto kind = [&] { return static_cast<std::uint16_t>(CBX_MAP_TO + below(4)); };
    const std::size_t inner = below(3) == 0 ? below(4) : 0;
    variables_.push_back(
        variable(host_.at(at), size, kind(), mode, inner == 0 ? 1U << below(10) : 0));
    outer_.push_back(variables_.back());
    for (std::size_t i = 0; i < inner; ++i) {
      const std::size_t skip = below(2) * below(size);
      variables_.push_back(
          variable(host_.at(at + skip), size - skip - below(2) * below(size - skip), kind(), mode));
    }
  }

  [[nodiscard]] std::size_t offset_of(const cbx_variable& one) const {
    return static_cast<std::size_t>(static_cast<std::uint8_t*>(one.ptr) - host_.at(0));
  }

  [[nodiscard]] std::vector<std::size_t> moved_by(std::uint32_t direction) const {
    std::vector<std::size_t> indices;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i].kind == direction || variables_[i].kind == CBX_MAP_TOFROM) {
        indices.push_back(i);
      }
    }
    return indices;
  }

  void expect(std::uint32_t direction, const std::vector<std::size_t>& indices) {
    for (const std::size_t index : indices) {
      const std::size_t at = offset_of(variables_[index]);
      const std::size_t size = variables_[index].size;
      if (direction == CBX_MAP_TO) {
        std::copy_n(&host_.model()[at], size, &device_[at]);
        std::fill_n(&defined_[at], size, 1);
      } else {
        std::copy_n(&device_[at], size, &host_.model()[at]);
      }
    }
  }

  void check_addresses(const mapped& all, const stream& in) {
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const CUdeviceptr at = device_pointer(all.at(i));
      REQUIRE(at % std::max(variables_[i].alignment, 1U) == 0);
      REQUIRE((all.table == nullptr ||
               read_word(static_cast<std::uint64_t*>(all.table) + i, in) == at));
    }
  }

  // Only outer variables are written, so an inner one is right later only if it shares their copy.
  void change_both_sides(const mapped& all, const stream& in) {
    host_.scramble();
    fill_pattern(device_, random_());
    std::fill(defined_.begin(), defined_.end(), 1);
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const cbx_variable& one = variables_[i];
      if (std::any_of(outer_.begin(), outer_.end(), [&](const cbx_variable& outer) {
            return outer.ptr == one.ptr && outer.size == one.size;
          })) {
        write_device(all.at(i), {&device_[offset_of(one)], one.size}, in);
      }
    }
  }

  void check(const mapped& all, const stream& in) {
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const std::size_t at = offset_of(variables_[i]);
      bytes found = read_device(all.at(i), variables_[i].size, in);
      for (std::size_t byte = 0; byte < found.size(); ++byte) {
        found[byte] = defined_[at + byte] != 0 ? found[byte] : device_[at + byte];
      }
      INFO("variable " << i);
      REQUIRE(difference(found, {&device_[at], found.size()}) == all_well);
    }
    REQUIRE(host_.mismatch() == all_well);
  }

  std::mt19937 random_;
  buffer host_;
  bytes device_;  // the model, at the host's offsets
  bytes defined_;
  std::vector<cbx_variable> variables_;
  std::vector<cbx_variable> outer_;
};

}  // namespace

TEST_CASE("random mappings move exactly the bytes that their variables name", "[random]") {
  for (unsigned seed = 0; seed < 45; ++seed) {
    CAPTURE(seed);
    scenario(seed).run();
  }
}
