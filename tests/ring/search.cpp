#include "search.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <unordered_set>
#include <utility>

namespace cbx::test::model {
namespace {

using kind = operation::kind;

// An actor's histories, as a tree that grows on demand. Node 0 is its start.
class actor {
 public:
  explicit actor(std::function<operation(const history&)> next) : next_(std::move(next)) {
    nodes_.push_back({{}, next_({}), {}});
  }

  [[nodiscard]] operation at(std::uint32_t node) const { return nodes_[node].next; }

  std::uint32_t after(std::uint32_t node, std::uint8_t value) {
    const auto fresh = static_cast<std::uint32_t>(nodes_.size());
    const auto [child, added] = nodes_[node].children.emplace(value, fresh);
    if (!added) {
      return child->second;
    }
    history longer = nodes_[node].past;
    longer.push_back(value);
    nodes_.push_back({longer, next_(longer), {}});
    return fresh;
  }

 private:
  struct entry {
    history past;
    operation next;
    std::map<std::uint8_t, std::uint32_t> children;
  };

  std::function<operation(const history&)> next_;
  std::vector<entry> nodes_;
};

// A word and the stores to it that are still buffered. Each word has its own queue, so stores to
// different words pass each other, as they can on Arm and on the bus.
struct cell {
  struct store {
    std::uint8_t value;
    thread by;
  };

  std::uint8_t visible;
  std::uint8_t buffered;
  std::array<store, 6> queue;

  void flush_one() {
    visible = queue[0].value;
    std::shift_left(queue.begin(), queue.end(), 1);
    queue.back() = {};
    --buffered;
  }
};

struct state {
  std::uint32_t cpu;
  std::uint32_t gpu;
  std::array<cell, location_count> memory;
  std::uint8_t launches;
  std::uint8_t ended;
  std::uint8_t ran;

  [[nodiscard]] std::string bytes() const {
    return {reinterpret_cast<const char*>(this), offsetof(state, ran) + 1};
  }

  void flush(thread by) {
    for (cell& word : memory) {
      while (std::any_of(word.queue.begin(), word.queue.begin() + word.buffered,
                         [by](const cell::store& waiting) { return waiting.by == by; })) {
        word.flush_one();
      }
    }
  }
};

class explorer {
 public:
  explorer(const machine& rules, const script& calls, actor& gpu, findings& found)
      : rules_(rules),
        cpu_([&calls](const history& past) { return next_on_cpu(calls, past); }),
        gpu_(gpu),
        found_(found) {}

  void visit(const state& now) {
    if (!found_.violation.empty() || !seen_.insert(now.bytes()).second) {
      return;
    }
    ++found_.states;
    found_.most_launches = std::max<unsigned>(found_.most_launches, now.launches);
    const bool cpu_live = cpu_.at(now.cpu).what != kind::end;
    const bool gpu_live = now.ended != now.launches;
    if (now.launches - now.ended > 2) {
      found_.violation = "launches pile up";
    } else if (!cpu_live && !gpu_live && now.ran != command_count) {
      found_.violation = "a command is lost";
    }
    if (cpu_live) {
      step(now, cpu_, &state::cpu);
    }
    if (gpu_live) {
      step(now, gpu_, &state::gpu);
    }
  }

 private:
  void step(state now, actor& who, std::uint32_t state::*node) {
    const operation op = who.at(now.*node);
    const auto go_on = [&](std::uint8_t value) {
      state next = now;
      next.*node = who.after(now.*node, value);
      visit(next);
    };
    cell& word = now.memory.at(op.where);
    switch (op.what) {
      case kind::load:
        // Only a load can tell when a store left its buffer, so that is chosen here. No thread
        // loads a word for which it has a store buffered.
        for (; word.buffered != 0; word.flush_one()) {
          go_on(word.visible);
        }
        return go_on(word.visible);
      case kind::store:
        word.queue.at(word.buffered++) = {op.value, op.by};
        if (!rules_.store_buffers) {
          word.flush_one();
        }
        break;
      case kind::fence:
        if (std::count(rules_.unfenced.begin(), rules_.unfenced.end(), op.by) == 0) {
          now.flush(op.by);
        }
        break;
      case kind::choose:
        go_on(1);
        break;
      case kind::launch:  // a kernel sees what its launcher wrote
        now.flush(op.by);
        ++now.launches;
        break;
      case kind::run:
        if (op.value != now.ran++) {
          found_.violation = "a command runs twice, or out of order";
        }
        break;
      case kind::end:  // and what the launch before it wrote
        now.flush(kernel);
        ++now.ended;
        now.gpu = 0;
        return visit(now);
    }
    go_on(0);
  }

  const machine& rules_;
  actor cpu_;
  actor& gpu_;
  findings& found_;
  std::unordered_set<std::string> seen_;
};

}  // namespace

findings search(const machine& rules) {
  findings found;
  actor gpu(next_in_kernel);
  script calls{producer_0, producer_0, producer_1, producer_1, pauser, pauser};
  do {
    explorer(rules, calls, gpu, found).visit({});
  } while (found.violation.empty() && std::next_permutation(calls.begin(), calls.end()));
  return found;
}

}  // namespace cbx::test::model
