#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/settings_store.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;
using cbx::test::contains;

namespace {

struct environment {
  explicit environment(const std::vector<std::string>& lines) {
    std::vector<const char*> pointers(lines.size() + 1);
    std::transform(lines.begin(), lines.end(), pointers.begin(),
                   [](const auto& line) { return line.c_str(); });
    warnings = store.read_environment(pointers.data());
  }

  [[nodiscard]] config values(int device = all_devices) const { return store.resolve(device); }

  settings_store store;
  std::vector<std::string> warnings;
};

}  // namespace

TEST_CASE("the defaults are the documented thresholds") {
  const config values = default_config();
  CHECK(values.coalesce_max_chunk == 32768);
  CHECK(values.coalesce_max_gap == 4096);
  CHECK(values.staging_limit == 64 * mib);
  CHECK(values.log_level == CBX_LOG_WARNING);
}

TEST_CASE("a size means the same however it is typed") {
  for (const std::string typed :
       {"49152",       "48K",       "48k",           "48 kb",     "48KiB",          "48 KIB",
        "48Ki",        " 48K ",     "\t48K\r",       "\"48K\"",   "'48 K'\r\n",     "+49152",
        "049152",      "0xC000",    "49,152",        "49_152",    "49 152",         "49152.0",
        "49152 bytes", "0.046875M", "48\xC2\xA0KiB", "\uFEFF48K", "\u201C48K\u201D"}) {
    INFO(typed);
    const environment given({"CBX_COALESCE_MAX_CHUNK=" + typed});
    CHECK(given.warnings.empty());
    CHECK(given.values().coalesce_max_chunk == 49152);
  }
}

TEST_CASE("switches and words take their usual spellings") {
  for (const std::string on : {"1", "on", "ON", "True", "yes", " \"y\"\r"}) {
    CHECK(environment({"CBX_CHECK=" + on}).values().check);
  }
  for (const std::string off : {"0", "off", "FALSE", "No"}) {
    CHECK_FALSE(environment({"CBX_KERNEL=" + off}).values().kernel);
  }
  CHECK(environment({"CBX_LOG= Debug\r"}).values().log_level == CBX_LOG_DEBUG);
  CHECK(environment({"CBX_BACKEND='HOST'"}).values().backend == backend_choice::host);
  CHECK(environment({"CBX_THREADS=3", "CBX_THREADS_DEV_0=Auto"}).values(0).threads ==
        automatic_threads);
  CHECK(environment({"CBX_STAGING_LIMIT=", "CBX_LIBRARY=/Some/Where.so", "OTHER=1"})
            .warnings.empty());
}

TEST_CASE(
    "a bad value gives one warning that names the variable and the cause, and the default stays") {
  const std::pair<std::string, std::string> cases[] = {
      {"lots", "not a number"},
      {"-1", "negative"},
      {"18446744073709551616", "too large"},
      {"99999999999G", "too large"},
      {"2T", "from 0 to 1TiB"},
      {"16 parsecs", "not a unit"},
      {"1e6", "not a unit"},
      {"1.5", "not a whole number"},
      {"1.024", "ambiguous"},
      {"1,024K", "ambiguous"},
      {"1,5M", "not a unit"},
      {"%s%n{}{0}", "\"%s%n{}{0}\""},
      {"1\n[cbx] x\x1b[2J", "1\\x0a[cbx] x\\x1b[2J"}};
  for (const auto& [typed, cause] : cases) {
    const environment given({"CBX_STAGING_LIMIT=" + typed});
    REQUIRE(given.warnings.size() == 1);
    CHECK_THAT(given.warnings[0], contains("CBX_STAGING_LIMIT") && contains(cause));
    CHECK(given.values().staging_limit == 64 * mib);
  }
  CHECK_THAT(environment({"CBX_ROUTE=fast"}).warnings.at(0),
             contains("auto, async, batch, coalesce, kernel"));
  CHECK(environment({"CBX_LOG=" + std::string(100000, 'x')}).warnings.at(0).size() < 300);
}

TEST_CASE("a misspelt name is answered with the nearest real one") {
  const std::pair<std::string, std::string> cases[] = {
      {"CBX_THRAEDS", "CBX_THREADS"},
      {"cbx_threads", "CBX_THREADS"},
      {"cbx_library", "CBX_LIBRARY"},
      {"CBX_CHEKC", "CBX_CHECK"},
      {"CBX_LOG ", "CBX_LOG"},
      {"CBX_THREADS_DEVICE_1", "CBX_THREADS_DEV_<n>"},
      {"CBX_COALESCE_MAXGAP", "CBX_COALESCE_MAX_GAP"},
      {"CBX_STAGE_LIMIT_DEV_2", "CBX_STAGING_LIMIT_DEV_2"},
      {"CBX_STAGING_LIMIT_DEV2", "CBX_STAGING_LIMIT_DEV_<n>"}};
  for (const auto& [typed, meant] : cases) {
    const environment given({typed + "=1"});
    REQUIRE(given.warnings.size() == 1);
    CHECK_THAT(given.warnings[0], contains(typed) && contains("the nearest is " + meant + ";"));
  }
  CHECK_THAT(environment({"CBX_LOG_DEV_0=info"}).warnings.at(0), contains("whole process"));
}

TEST_CASE("a name that is close to no setting gets a warning, and no suggestion") {
  for (const std::string name :
       {"CBX_FOO", "CBX_DEBUG", "CBX_DEVICE", "CBX_LOG_DIR", "CBX_TIMEOUT", "CBX_KERNEL_TIMEOUT"}) {
    const environment given({name + "=1"});
    REQUIRE(given.warnings.size() == 1);
    CHECK_THAT(given.warnings[0], contains(name) && !contains("nearest"));
  }
}

TEST_CASE("what environment modules set is passed over in silence, but is no setting for a call") {
  for (const std::string name :
       {"CBX_ROOT", "CBX_DIR", "CBX_VERSION", "CBX_HOME", "CBX_INC", "CBX_LIB", "CBX_INCLUDE_DIR",
        "CBX_LIBRARY_PATH", "CBX_VERSION_MAJOR", "cbx_DIR", "cbx_fortran_ROOT"}) {
    INFO(name);
    environment given({name + "=/opt/cbx/1.0"});
    CHECK(given.warnings.empty());
    CHECK_THROWS_WITH(given.store.set(name, "1"), contains("is not a setting"));
  }
  CHECK(environment({"CBX_LIBRARY=/a.so"}).store.get("CBX_LIBRARY").text == "/a.so");
}

TEST_CASE("a staging limit that has lost its unit is kept, and doubted") {
  const environment given({"CBX_STAGING_LIMIT=256", "CBX_STAGING_LIMIT_DEV_1=4096"});
  CHECK(given.values().staging_limit == 256);
  const auto doubts = given.store.doubts(2);
  REQUIRE(doubts.size() == 2);
  CHECK_THAT(doubts[0], contains("CBX_STAGING_LIMIT=256: ") && contains("write 256M"));
  CHECK_THAT(doubts[1], contains("CBX_STAGING_LIMIT_DEV_1=") && contains("write 4096M"));
  for (const std::string meant : {"0", "64K", "256M"}) {
    CHECK(environment({"CBX_STAGING_LIMIT=" + meant}).store.doubts(1).empty());
  }
}

TEST_CASE("a setting for a device that does not exist is doubted once the devices are known") {
  const environment given({"CBX_THREADS_DEV_2=4"});
  CHECK(given.store.doubts(std::nullopt).empty());
  CHECK(given.store.doubts(3).empty());
  CHECK_THAT(given.store.doubts(2).at(0),
             contains("CBX_THREADS_DEV_2=4") && contains("devices 0 to 1"));
}

TEST_CASE("a list of CPUs means the same however it is typed") {
  const std::pair<std::string, std::string> cases[] = {{"0-2,8,10-11\n", "0-2,8,10-11"},
                                                       {" \"3, 1 ,2,\"\r", "1-3"},
                                                       {"4 5 6", "4-6"},
                                                       {"0 - 3,2-5", "0-5"},
                                                       {"0,2,4,6,7", "0-6:2,7"},
                                                       {"1-4000:2", "1-3999:2"},
                                                       {"0,2,3,4", "0,2-4"},
                                                       {"Auto", "auto"}};
  for (const auto& [typed, clean] : cases) {
    CHECK(environment({"CBX_WORKER_CPUS=" + typed}).store.get("CBX_WORKER_CPUS").text == clean);
  }
  for (const std::string bad : {"x", ",", "3-1", "1,,2", "-1", "1-", "0xff", "1.5", "0-7:0", "4:2",
                                "8192", "0-99999999999999999999"}) {
    INFO(bad);
    CHECK(environment({"CBX_WORKER_CPUS=" + bad}).warnings.size() == 1);
  }
}

TEST_CASE("one device wins over all, and a call over the environment") {
  environment given({"CBX_THREADS=1", "CBX_THREADS_DEV_1=2"});
  given.store.set("CBX_THREADS", "3");
  CHECK(given.values(0).threads == 3);
  CHECK(given.values(1).threads == 2);
  CHECK(given.store.get("CBX_THREADS_DEV_0").origin == CBX_ORIGIN_CALL);
  CHECK(given.store.get("CBX_THREADS_DEV_1").origin == CBX_ORIGIN_ENVIRONMENT);

  CHECK_THROWS_WITH(given.store.set("CBX_THREADS", "65"), contains("from 0 to 64"));
  CHECK(given.values(0).threads == 3);
  given.store.set("CBX_THREADS", std::nullopt);
  CHECK(given.values(0).threads == 1);
}

TEST_CASE("costs that are left out keep their values, and one bad cost changes none") {
  const costs usual = default_config().cost;
  const costs some = environment({"CBX_COSTS= Link = 24.5 ; launch=7,"}).values().cost;
  CHECK(some.link == 24.5);
  CHECK(some.launch == 7);
  CHECK(some.copy == usual.copy);
  for (const std::string bad : {"link=24,launch=0", "link=24,lanch=7", "link=24,5", "link=nan"}) {
    const environment given({"CBX_COSTS=" + bad});
    CHECK(given.warnings.size() == 1);
    CHECK(given.values().cost.link == usual.link);
  }
}

TEST_CASE("the manual's page has each setting as the table has it") {
  std::ifstream file(SETTINGS_PAGE);
  if (!file) {
    FAIL("cannot read " SETTINGS_PAGE);
  }
  const std::string page(std::istreambuf_iterator<char>(file), {});
  for (const setting& entry : settings_table()) {
    const std::string value =
        *entry.default_value != '\0' ? fmt::format("`{}`", entry.default_value) : "";
    CHECK_THAT(page, contains(fmt::format("| `{}` | {} | {} | {} |\n", entry.name, value,
                                          entry.per_device ? "yes" : "no", entry.help)));
  }
}
