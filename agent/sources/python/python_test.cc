// The parts that need no interpreter. tests/e2e/test_python_source.py covers the rest.

#include "agent/sources/python/call_stack.h"
#include "agent/sources/python/function_names.h"
#include "gtest/gtest.h"

namespace fleetprof::agent::python {
namespace {

constexpr char kOuter = 0, kInner = 0, kOther = 0;

TEST(CallStackTest, RecursiveCallsEndInnermostFirst) {
  CallStack stack;
  stack.Push(&kOuter, {nullptr, 1});
  stack.Push(&kOuter, {nullptr, 2});
  EXPECT_EQ(stack.Pop(&kOuter).opaque_token, 2);
  EXPECT_EQ(stack.Pop(&kOuter).opaque_token, 1);
  EXPECT_EQ(stack.Pop(&kOuter).opaque_token, 0);
}

TEST(CallStackTest, AReturnThatHasNoCallEndsNothing) {
  CallStack stack;
  stack.Push(&kOuter, {nullptr, 1});
  EXPECT_EQ(stack.Pop(&kOther).opaque_token, 0);
  EXPECT_EQ(stack.Pop(&kOuter).opaque_token, 1);
}

TEST(CallStackTest, CallsOfGreenletsMayEndOutOfOrder) {
  CallStack stack;
  stack.Push(&kOuter, {nullptr, 1});
  stack.Push(&kInner, {nullptr, 2});
  EXPECT_EQ(stack.Pop(&kOuter).opaque_token, 1);
  EXPECT_EQ(stack.Pop(&kInner).opaque_token, 2);
}

TEST(FunctionNameTest, KeepsAsMuchOfThePathAsTellsFilesApart) {
  EXPECT_EQ(FunctionName("Model.forward", "/srv/app/model.py", 12), "Model.forward (model.py:12)");
  EXPECT_EQ(FunctionName("dumps", "/usr/lib/json/__init__.py", 183), "dumps (json/__init__.py:183)");
  EXPECT_EQ(FunctionName("f", "app/__init__.py", 1), "f (app/__init__.py:1)");
  EXPECT_EQ(FunctionName("<module>", "<string>", 1), "<module> (<string>:1)");
}

}  // namespace
}  // namespace fleetprof::agent::python
