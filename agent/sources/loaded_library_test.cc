#include "agent/sources/loaded_library.h"

#include <dlfcn.h>

#include "gtest/gtest.h"

extern "C" [[gnu::visibility("default")]] int fleetprof_test_in_program() { return 3; }

namespace fleetprof::agent {
namespace {

class CountingGate final : public ForkGate {
 public:
  void lock() override { ++locks; }
  void unlock() override { ++unlocks; }

  int locks = 0;
  int unlocks = 0;
};

// The parameter is the style of the library's hash table.
class LoadedLibraryTest : public ::testing::TestWithParam<std::string> {
 protected:
  std::string path_ = "agent/sources/libsample_" + GetParam() + ".so";
  CountingGate gate_;
};

TEST_P(LoadedLibraryTest, SeesALibraryOnlyWhileItIsLoadedAndThenPinsIt) {
  EXPECT_EQ(FindExport(gate_, "sample_" + GetParam()), std::nullopt);
  EXPECT_TRUE(absl::IsUnavailable(LoadedLibrary::Pin(path_).status()));

  void* const handle = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(handle, nullptr) << dlerror();
  const std::string symbol = "sample_" + GetParam();
  const std::optional<FoundSymbol> found = FindExport(gate_, symbol);
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->path, path_);
  EXPECT_EQ(found->address, dlsym(handle, symbol.c_str()));
  EXPECT_EQ(ReadExportedWord(gate_, symbol), 1234);
  EXPECT_EQ(ReadExportedWord(gate_, "sample_that_is_only_used"), std::nullopt);
  EXPECT_EQ(gate_.locks, 4);
  EXPECT_EQ(gate_.unlocks, 4);

  absl::StatusOr<LoadedLibrary> library = LoadedLibrary::Pin(found->path);
  ASSERT_TRUE(library.ok());
  dlclose(handle);
  const long* word = nullptr;
  library->Require(symbol.c_str(), word);
  EXPECT_EQ(library->missing(), "");
  EXPECT_EQ(*word, 1234);
  library->Require("sample_first_missing", word);
  library->Require("sample_second_missing", word);
  EXPECT_EQ(library->missing(), "sample_first_missing");
}

INSTANTIATE_TEST_SUITE_P(HashStyles, LoadedLibraryTest, ::testing::Values("gnu", "sysv"));

TEST(LoadedProgramTest, IsFoundWithAnEmptyPath) {
  CountingGate gate;
  const std::optional<FoundSymbol> found = FindExport(gate, "fleetprof_test_in_program");
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->path, "");
  int (*function)() = nullptr;
  ASSERT_TRUE(LoadedLibrary::Pin(found->path)->Bind("fleetprof_test_in_program", function));
  EXPECT_EQ(function(), 3);
}

}  // namespace
}  // namespace fleetprof::agent
