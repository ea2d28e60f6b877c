#include "agent/sources/torch/inputs.h"

#include <limits>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace fleetprof::agent::torch {
namespace {

// A Layout can describe any arrangement, so these tests make up their own.
struct Impl {
  int32_t dtype;
  size_t rank;
  std::array<int64_t, Layout::kInlineSizes> sizes;
};

struct List {
  std::array<char, Layout::kListItemsOffset> counts;
  const Value* begin;
  const Value* end;
};

constexpr uint32_t kTensor = 1, kNumber = 2, kList = 3;
constexpr Impl kUndefined{};

const Layout& TestLayout() {
  static const Layout layout{.sizes_offset = offsetof(Impl, sizes),
                             .tensor_tag = kTensor,
                             .list_tag = kList,
                             .undefined_tensor = reinterpret_cast<const char*>(&kUndefined),
                             .get_dtype = [](const Tensor* tensor, int32_t* dtype) {
                               *dtype = reinterpret_cast<const Impl*>(tensor->impl)->dtype;
                               return 0;
                             }};
  return layout;
}

Value Of(const Impl& impl) { return {reinterpret_cast<const char*>(&impl), kTensor}; }
Value Of(const List& list) { return {reinterpret_cast<const char*>(&list), kList}; }
List ListOf(const std::vector<Value>& items) { return {{}, items.data(), items.data() + items.size()}; }

std::string Shapes(const std::vector<Value>& inputs) {
  ShapeBuffer buffer;
  return std::string(FormatShapes(TestLayout(), inputs, buffer));
}

TEST(InputsTest, ListsOnlyTensors) {
  const Impl matrix{6, 2, {8, 64}}, scalar{999, 0, {}};
  const std::vector<Value> numbers = {{nullptr, kNumber}}, tensors = {Of(kUndefined), Of(scalar), Of(matrix)};
  const List number_list = ListOf(numbers), tensor_list = ListOf(tensors);
  EXPECT_EQ(Shapes({Of(number_list), Of(matrix), Of(number_list), Of(tensor_list), Of(kUndefined)}),
            "float32[8,64], (other[], float32[8,64])");
  EXPECT_EQ(Shapes({Of(number_list)}), "");
  EXPECT_EQ(MeasurePayload(TestLayout(), tensors).bytes, 1 + 4 * 8 * 64);
}

TEST(InputsTest, AListThatHoldsItselfEnds) {
  const Impl vector{4, 1, {3}};
  List list{};
  const std::vector<Value> items = {Of(vector), Of(list)};
  list = ListOf(items);
  EXPECT_EQ(Shapes({Of(list)}), "(int64[3], (int64[3]))");
}

TEST(InputsTest, ATextThatIsCutIsLongerThanAnArgumentAndFitsItsBuffer) {
  constexpr int64_t kWidest = std::numeric_limits<int64_t>::min();
  const Impl small{0, 0, {}}, wide{45, 5, {kWidest, kWidest, kWidest, kWidest, kWidest}};
  const std::vector<Value> tensors(50, Of(wide));
  const List inner = ListOf(tensors);
  const std::vector<Value> lists(2, Of(inner));
  const List outer = ListOf(lists);
  for (size_t padding = 0; padding < 130; ++padding) {
    std::vector<Value> inputs(padding, Of(small));
    inputs.push_back(Of(outer));
    const size_t size = Shapes(inputs).size();
    EXPECT_GT(size, kMaxValueBytes);
    EXPECT_LE(size + sizeof "float4_e2m1fn_x2", sizeof(ShapeBuffer));
  }
}

}  // namespace
}  // namespace fleetprof::agent::torch
