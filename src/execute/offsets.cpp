#include "execute/offsets.hpp"

#include <atomic>
#include <bit>
#include <cstring>

#include "core/tuning.hpp"
#include "cpu/streaming_stores.hpp"
#include "planner/tiling.hpp"

namespace cbx::impl {
namespace {

using kernels::u32;
using kernels::word_size;

using two_addresses = std::uint64_t __attribute__((vector_size(16)));
using four_offsets = u32 __attribute__((vector_size(16)));

constexpr std::uint64_t reach = std::uint64_t{word_size} << 32;

// The first chunk lies in the middle of what an offset can reach. A base may wrap below zero.
address base_for(const void* first) { return (address_of(first) & ~(4 * kib - 1)) - reach / 2; }

std::uint64_t forbidden_bits(access_mode how) {
  return is_staged(how) ? 0 : ~(reach - 1) | (word_size - 1);
}

template <stores How>
bool write_all(chunk_span chunks, kernels::word_offsets* table, two_addresses bases,
               two_addresses forbidden) {
  two_addresses seen{};
  const auto offsets_at = [&](std::size_t at) {
    two_addresses bytes;
    std::memcpy(&bytes, &chunks[at], sizeof bytes);
    bytes -= bases;
    seen |= bytes;
    return std::bit_cast<four_offsets>(bytes >> kernels::word_shift);
  };
  for (std::size_t at = 0; at < chunks.size();) {
    const std::size_t stop = std::min(at + tuning::offsets_between_tests, chunks.size());
    for (; at + 1 < stop; at += 2) {
      const four_offsets a = offsets_at(at);
      const four_offsets b = offsets_at(at + 1);
      const four_offsets both{a[0], a[2], b[0], b[2]};
      if constexpr (How == stores::streaming) {
        __builtin_prefetch(pointer_to(address_of(&chunks[at]) + 4 * kib), 0, 2);
        stream_word(table + at, &both);
      } else {
        std::memcpy(table + at, &both, sizeof both);
      }
    }
    if (at < stop) {
      const four_offsets last = offsets_at(at);
      table[at++] = {last[0], last[2]};
    }
    if (const two_addresses wrong = seen & forbidden; (wrong[0] | wrong[1]) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

[[gnu::hot]] offset_writer::offset_writer(const step& work)
    : bases_{base_for(work.chunks.front().dst), base_for(work.chunks.front().src)},
      forbidden_{forbidden_bits(work.dst), forbidden_bits(work.src)},
      step_(work) {}

[[gnu::hot]] bool offset_writer::may_take(const step& work) {
  kernels::word_offsets unused{};
  return work.largest % word_size == 0 && work.largest <= gib &&
         work.bytes == work.largest * work.count &&
         offset_writer(work).write(work.chunks.first(1), &unused, stores::cached);
}

[[gnu::hot]] bool offset_writer::write(chunk_span chunks, kernels::word_offsets* table,
                                       stores how) const noexcept {
  const auto bases = std::bit_cast<two_addresses>(bases_);
  const auto forbidden = std::bit_cast<two_addresses>(forbidden_);
  if (how == stores::cached) {
    return write_all<stores::cached>(chunks, table, bases, forbidden);
  }
  const bool fits = write_all<stores::streaming>(chunks, table, bases, forbidden);
  drain_stores();
  return fits;
}

[[gnu::hot]] kernels::list_header offset_writer::header(address slots) const {
  return even_header(step_, is_staged(step_.dst) ? slots : bases_[0],
                     is_staged(step_.src) ? slots : bases_[1]);
}

[[gnu::hot]] bool offset_job::operator()(std::byte* place) const {
  // Threads share the table by its cache lines.
  constexpr std::size_t line = cache_line / sizeof(kernels::word_offsets);
  struct progress {
    const offset_job& job;
    kernels::word_offsets* table;
    mutable std::atomic<bool> fits{true};
  };
  const auto write_lines = [](const void* data, std::size_t first, std::size_t last) noexcept {
    const auto& [job, table, fits] = *static_cast<const progress*>(data);
    const chunk_span part =
        job.chunks.first(std::min(last * line, job.chunks.size())).subspan(first * line);
    if (fits && !job.writer.write(part, table + first * line, stores::streaming)) {
      fits = false;
    }
  };
  const progress shared{*this, reinterpret_cast<kernels::word_offsets*>(place)};
  workers.run(
      {write_lines, &shared, divide_up(chunks.size(), line), chunks.size_bytes()},
      chunks.size() >= tuning::shared_offset_entries ? workers.count_for(chunks.size(), 0) : 0);
  return shared.fits;
}

}  // namespace cbx::impl
