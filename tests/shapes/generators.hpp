// Seeded random shapes. Each draws from the generator's own engine, so a seed names a case.
#pragma once

#include "shapes/rig.hpp"

namespace cbx::test {

struct direction {
  memory to;
  memory from;
};

class generator {
 public:
  // Each shape moves at least one byte in each of `ways`.
  generator(stage& on, std::mt19937_64& random, std::vector<direction> ways,
            std::size_t most_elements)
      : on_(on), random_(random), ways_(std::move(ways)), most_elements_(most_elements) {}

  shape chunks();
  shape views();
  // Of narrow elements, between arrays whose axes lie in different orders.
  shape permutations(bool indexed, bool on_device);
  // With `on_device`, at least one of the index lists is there.
  shape tensors(bool on_device);
  shape indexed_views(bool on_device);
  shape device_list();

 private:
  // A part of the stage that no other part of the shape uses.
  struct plot {
    std::uint8_t* dst;
    std::uint8_t* src;
    std::size_t size;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  // From 1 to `most`, with each magnitude about as likely as the next.
  std::size_t up_to(std::size_t most);
  std::size_t element_size(std::size_t most);
  std::size_t offset_in(std::size_t slack);
  std::vector<plot> plots(std::size_t count);
  std::vector<cbx_chunk> list();
  bool lay_out(cbx_view& view, std::uint8_t* start, std::size_t room, bool is_source,
               bool permuted = false);
  // Gives `dst` an element size, and its dimensions from `first` on.
  void draw_shape(cbx_view& dst, std::size_t first, std::size_t most_elements, std::size_t room);
  indexing draw_indexing(std::size_t count, std::size_t dst_blocks, std::size_t src_blocks,
                         std::size_t tensors, bool on_device);
  index_list indices(std::size_t count, std::size_t blocks, bool distinct, bool on_device);

  stage& on_;
  std::mt19937_64& random_;
  std::vector<direction> ways_;
  std::size_t most_elements_;
};

}  // namespace cbx::test
