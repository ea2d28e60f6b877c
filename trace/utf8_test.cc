#include "trace/utf8.h"

#include "gtest/gtest.h"

namespace fleetprof::trace {
namespace {

TEST(Utf8Test, KeepsValidText) {
  for (const char* text :
       {"", "plain", "größe", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"}) {
    EXPECT_TRUE(IsUtf8(text)) << text;
    EXPECT_EQ(ToUtf8(text), text);
  }
}

TEST(Utf8Test, RefusesOverlongFormsSurrogatesAndValuesOutOfRange) {
  for (const char* text : {"\x80", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80",
                           "\xF5\x80\x80\x80", "\xE2\x82", "\xE2\x82z"}) {
    EXPECT_FALSE(IsUtf8(text));
    EXPECT_TRUE(IsUtf8(ToUtf8(text)));
  }
}

TEST(Utf8Test, ReplacesOnlyTheBadBytes) { EXPECT_EQ(ToUtf8("x\xFFyö\xC3"), "x\uFFFDyö\uFFFD"); }

}  // namespace
}  // namespace fleetprof::trace
