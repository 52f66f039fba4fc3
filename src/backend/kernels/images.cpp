#include "backend/kernels/images.hpp"

#include <array>

extern "C" const unsigned char cbx_copy_fatbin[];

namespace cbx::impl {
namespace {

template <class Arguments>
void run_on_cpu(const void* argument, unsigned blocks, unsigned threads) {
  Arguments arguments;
  std::memcpy(&arguments, argument, sizeof arguments);
  for (unsigned index = 0; index < blocks * threads; ++index) {
    kernels::run(kernels::thread{index, blocks * threads}, arguments);
  }
}

#define CBX_DESCRIBE(name, argument_type)                             \
  kernel{&copy_kernels, "cbx_" #name, sizeof(kernels::argument_type), \
         run_on_cpu<kernels::argument_type>},
constexpr std::array catalogue{CBX_COPY_KERNELS(CBX_DESCRIBE)};

}  // namespace

constinit const kernel_image copy_kernels{cbx_copy_fatbin, catalogue};

}  // namespace cbx::impl
