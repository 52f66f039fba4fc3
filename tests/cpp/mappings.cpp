// cbx::mapping.
#include <cbx/cbx.hpp>

#include "support/catch.hpp"

namespace {

namespace space = cbx::space;
using cbx::test::contains;

template <class T>
T read(const T* on_device, cbx::stream_ref in) {
  T value{};
  cbx::check(cbx_copy_bytes(&value, on_device, sizeof value, in.get()));
  return value;
}

void write(int* on_device, int value, cbx::stream_ref in) {
  cbx::check(cbx_copy_bytes(on_device, &value, sizeof value, in.get()));
}

bool is(const cbx_variable& one, const void* at, std::size_t size, std::size_t alignment, int kind,
        int mode) {
  return one.ptr == at && one.size == size && one.alignment == alignment && one.kind == kind &&
         one.mode == mode;
}

}  // namespace

TEST_CASE("variables take their size, alignment and mode from their types") {
  const double number = 1;
  short array[3] = {};
  cbx::buffer<int, space::device> device(4);
  cbx::buffer<int, space::pinned> pinned(4);
  const auto deferred = cbx::pointer_mode::deferred;
  CHECK(is(cbx::map_to(number), &number, 8, 8, CBX_MAP_TO, CBX_POINTER_HOST));
  CHECK(is(cbx::map_value(number, deferred), &number, 8, 8, CBX_MAP_VALUE, CBX_POINTER_DEFERRED));
  CHECK(is(cbx::map_tofrom(array), array, 6, 2, CBX_MAP_TOFROM, CBX_POINTER_HOST));
  CHECK(is(cbx::map_from(array, 2, deferred), array, 4, 2, CBX_MAP_FROM, CBX_POINTER_DEFERRED));
  CHECK(is(cbx::map_from(device), device.data(), 16, 4, CBX_MAP_FROM, CBX_POINTER_DEVICE));
  CHECK(
      is(cbx::map_alloc(pinned.subview(1, 2)), &pinned[1], 8, 4, CBX_MAP_ALLOC, CBX_POINTER_HOST));
  CHECK(is(cbx::map_scratch<double>(3), nullptr, 24, 8, CBX_MAP_ALLOC, CBX_POINTER_HOST));
  CHECK_THROWS_WITH(cbx::mapping({cbx::map_to(&number, SIZE_MAX / 8 + 2)}, nullptr),
                    contains("variable 0: size"));
}

TEST_CASE("a mapping uploads, updates and downloads") {
  const cbx::stream in;
  int input = 1;
  int both = 2;
  cbx::mapping all({cbx::map_to(input), cbx::map_tofrom(both)}, in, cbx::with_table::yes);
  CHECK(read(all.table() + 1, in) == all.address(1));
  input = 3;
  both = 4;
  all.upload({0});
  CHECK(read(all.address<int>(0), in) == 3);
  CHECK(read(all.address<int>(1), in) == 2);
  all.upload();
  CHECK(read(all.address<int>(1), in) == 4);

  write(all.address<int>(0), 5, in);
  write(all.address<int>(1), 6, in);
  all.download();
  CHECK(input == 3);
  CHECK(both == 6);
  all.download({0});
  CHECK(input == 5);

  write(all.address<int>(1), 7, in);
  CHECK_THROWS_AS(all.unmap({.order = cbx::order::any}), cbx::error);
  all.unmap();
  CHECK(both == 7);
  CHECK(all.get() == nullptr);
  CHECK_THROWS_WITH(all.address(0), contains("is not mapped"));
  CHECK_THROWS_AS(all.unmap(), cbx::error);
}

TEST_CASE("a mapping that is not unmapped is discarded by its last owner") {
  const cbx::stream in;
  int result = 1;
  cbx::mapping owner;
  {
    cbx::mapping first({cbx::map_from(result)}, in);
    CHECK_THROWS_WITH(first.table(), contains("no table"));
    owner = std::move(first);
  }
  write(owner.address<int>(0), 2, in);
  cbx_mapping* const handle = owner.get();
  owner = {};
  in.sync();
  CHECK(result == 1);
  CHECK(cbx_mapping_discard(handle, in.get()) == CBX_ERROR_INVALID_ARGUMENT);
}
