// A failure of the driver's keeps its CUresult.
#include "backend/cuda/driver.hpp"
#include "core/error.hpp"
#include "support/catch.hpp"

TEST_CASE("an error from a driver call keeps the driver's own result") {
  cbx::impl::cuda::driver api;
  api.get_error_name = [](CUresult, const char**) { return CUDA_ERROR_INVALID_VALUE; };
  try {
    api.check(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "cuMemHostUnregister");
    FAIL("nothing was thrown");
  } catch (const cbx::impl::error& failure) {
    CHECK(failure.status() == CBX_ERROR_INVALID_ARGUMENT);
    CHECK(failure.driver_result() == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  }
}
