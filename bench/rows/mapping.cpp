// Mapping variables, beside GCC's libgomp and beside the driver calls that it makes.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <random>
#include <utility>

#include "harness/targets.hpp"

namespace bench {
namespace {

// Pageable variables in a shuffled half of one allocation's slots.
struct variables {
  variables(size_t count, size_t each) : size(each), original(2 * count * each) {
    std::mt19937 random(1);
    std::generate(original.begin(), original.end(),
                  [&] { return static_cast<uint8_t>(1 + random() % 255); });
    memory = original;
    std::vector<size_t> slots(2 * count);
    std::iota(slots.begin(), slots.end(), 0);
    std::shuffle(slots.begin(), slots.end(), random);
    for (size_t i = 0; i < count; ++i) {
      pointers.push_back(&memory[slots[i] * size]);
    }
  }

  // Done while they are mapped, so that only a trip to the device and back can restore them.
  void wipe() {
    for (void* one : pointers) {
      std::memset(one, 0, size);
    }
  }

  size_t count_wrong() const {
    return std::inner_product(memory.begin(), memory.end(), original.begin(), size_t{0},
                              std::plus(), std::not_equal_to());
  }

  size_t size;
  std::vector<uint8_t> original;
  std::vector<uint8_t> memory;
  std::vector<void*> pointers;
};

// One way to map all the variables tofrom.
struct mapper {
  std::string name;
  std::function<void()> map;
  std::function<void()> unmap;
  std::function<cbx_report(bool round_trip)> report = {};  // of the map, or else of the unmap
};

constexpr uint32_t alignment = 8;

mapper by_cbx(const library& build, const variables& all, cbx_stream stream) {
  struct state {
    std::vector<cbx_variable> list;
    std::vector<void*> addresses;
    void* table = nullptr;
    cbx_mapping* mapping = nullptr;
  };
  const auto kept = std::make_shared<state>();
  for (void* one : all.pointers) {
    kept->list.push_back({one, all.size, alignment, CBX_MAP_TOFROM, CBX_POINTER_HOST});
  }
  kept->addresses.resize(kept->list.size());
  const auto map = [=, &build](const cbx_options* options) {
    build.require(build.map(kept->list.data(), kept->list.size(), options, stream,
                            kept->addresses.data(), &kept->table, &kept->mapping));
  };
  const auto unmap = [=, &build](const cbx_options* options) {
    build.require(build.unmap(kept->mapping, options, stream));
  };
  const auto report = [=](bool round_trip) {
    cbx_report written{};
    written.struct_size = sizeof written;
    cbx_options options{};
    options.struct_size = sizeof options;
    options.report = &written;
    map(round_trip ? nullptr : &options);
    unmap(round_trip ? &options : nullptr);
    return written;
  };
  return {build.label("cbx"), [=] { map(nullptr); }, [=] { unmap(nullptr); }, report};
}

// What libgomp asks of the driver. To map: an allocation and one upload. To unmap: a download for
// each variable, and a free.
mapper by_driver_calls(const variables& all) {
  const auto packed = std::make_shared<std::vector<uint8_t>>(all.pointers.size() * all.size);
  const auto block = std::make_shared<void*>();
  return {"driver calls",
          [=, &all] {
            require(cudaMalloc(block.get(), packed->size()));
            for (size_t i = 0; i < all.pointers.size(); ++i) {
              std::memcpy(&(*packed)[i * all.size], all.pointers[i], all.size);
            }
            require(cudaMemcpy(*block, packed->data(), packed->size(), cudaMemcpyHostToDevice));
          },
          [=, &all] {
            for (size_t i = 0; i < all.pointers.size(); ++i) {
              require(cudaMemcpy(all.pointers[i], static_cast<uint8_t*>(*block) + i * all.size,
                                 all.size, cudaMemcpyDeviceToHost));
            }
            require(cudaFree(*block));
          }};
}

// The two calls that GCC emits for `#pragma omp target data map(tofrom: ...)`. Finding them at run
// time needs no offloading compiler, and keeps the peer in this process, interleaved with the rest.
std::optional<mapper> by_libgomp(variables& all) {
  static void* const library = dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return std::nullopt;
  }
  const auto devices = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_devices"));
  const auto present =
      reinterpret_cast<int (*)(const void*, int)>(dlsym(library, "omp_target_is_present"));
  const auto begin =
      reinterpret_cast<void (*)(int, size_t, void**, const size_t*, const uint16_t*)>(
          dlsym(library, "GOMP_target_data_ext"));
  const auto end = reinterpret_cast<void (*)()>(dlsym(library, "GOMP_target_end_data"));
  if (devices == nullptr || present == nullptr || begin == nullptr || end == nullptr ||
      devices() == 0) {
    return std::nullopt;
  }
  constexpr uint16_t tofrom_aligned_to_8 = 0x0303;
  const size_t count = all.pointers.size();
  const mapper peer{"libgomp",
                    [=, &all, sizes = std::vector(count, all.size),
                     kinds = std::vector(count, tofrom_aligned_to_8)] {
                      begin(0, count, all.pointers.data(), sizes.data(), kinds.data());
                    },
                    end};
  // Without its offload plugin libgomp silently maps nothing.
  peer.map();
  const bool offloads = present(all.pointers.front(), 0) != 0;
  peer.unmap();
  return offloads ? std::optional(peer) : std::nullopt;
}

void measure_mapping(session& bench, size_t count, size_t size, bool round_trip, result& out) {
  variables all(count, size);
  std::vector<mapper> mappers;
  mappers.reserve(bench.libraries.size() + 2);
  for (const library& build : bench.libraries) {
    mappers.push_back(by_cbx(build, all, bench.stream()));
  }
  if (bench.gpu()) {
    mappers.push_back(by_driver_calls(all));
    if (const auto peer = by_libgomp(all)) {
      mappers.push_back(*peer);
    }
  }

  // What a timed map leaves open is closed, untimed, before the next contender runs.
  const mapper* open = nullptr;
  const auto close = [&] {
    if (const mapper* const last = std::exchange(open, nullptr)) {
      last->unmap();
    }
  };
  std::vector<contender> contenders;
  for (const mapper& one : mappers) {
    const auto run = [&] {
      one.map();
      open = &one;
      if (round_trip) {
        close();
      }
    };
    const auto count_wrong = [&] {
      if (open == nullptr) {
        one.map();
        open = &one;
      }
      all.wipe();
      close();
      return all.count_wrong();
    };
    contenders.push_back({.name = one.name,
                          .ours = &one == mappers.data(),
                          .stream = bench.stream(),
                          .run = run,
                          .prepare = close,
                          .count_wrong = count_wrong});
    if (one.report) {
      contenders.back().report = [&] { return one.report(round_trip); };
    }
  }
  out.count = count;
  out.bytes = count * size;
  out.timings = race(bench, contenders);
  close();
  for (const timing& time : out.timings) {
    if (!round_trip && !time.report) {
      out.figures.push_back({time.name + " to return", time.return_us, "us"});
    }
  }
}

row mapping_row(size_t count, size_t size, bool round_trip,
                const std::vector<usual_times>& usual = {}) {
  return {
      text("%s %zu x %zu B", round_trip ? "map and unmap" : "map", count, size),
      [=](session& bench, result& out) { measure_mapping(bench, count, size, round_trip, out); },
      holds_its_speed(usual), round_trip};
}

// The usual times are release 1.0's on an H100. libgomp is often missing, and nearly all of its
// round trip is the driver's calls, so those stand in for it.
std::vector<row> mapping_rows() {
  return {mapping_row(16, 32, false), mapping_row(256, 64, false),
          mapping_row(16, 32, true, {{"cbx", 19.3, "driver calls", 163, room::cpu}}),
          mapping_row(256, 64, true, {{"cbx", 43.3, "driver calls", 2472, room::cpu}})};
}

const family mapping{"mapping", "variables mapped and unmapped, beside libgomp", runs::in_check,
                     mapping_rows};

}  // namespace
}  // namespace bench
