#include "examples/search_service/index.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <fstream>
#include <numeric>
#include <utility>

#include "fleetprof/fleetprof.h"

namespace search {
namespace {

std::vector<std::string> Words(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char c : text) {
    if (std::isalpha(c) != 0) {
      words.back() += static_cast<char>(std::tolower(c));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      diagonal =
          std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

void Index::AddFile(const std::filesystem::path& path) {
  FLEETPROF_SCOPE("index_file", {"path", path.native()});
  std::ifstream file(path);
  std::string line;
  for (int number = 1; std::getline(file, line) && line.find('\0') == std::string::npos; ++number) {
    for (const std::string& word : Words(line)) lines_by_word_[word].push_back(lines_.size());
    lines_.push_back(path.native() + ":" + std::to_string(number) + ": " + line + "\n");
  }
}

std::string Index::Search(std::string_view query, size_t limit) const {
  FLEETPROF_SCOPE("search", {"query", query}, {"limit", limit});
  Scores scores;
  for (const std::string& word : Words(query)) Score(lines_by_word_.contains(word) ? word : Correct(word), scores);
  if (scores.empty()) fleetprof::Instant("no_results", {{"query", query}});
  std::string results;
  for (const size_t line : Rank(scores, limit)) results += lines_[line];
  return results;
}

// Compares the word with the whole vocabulary. A profile shows that this is the thing to improve.
std::string Index::Correct(const std::string& word) const {
  FLEETPROF_SCOPE("correct_spelling", {"word", word});
  std::pair<size_t, std::string_view> best = {3, ""};
  for (const auto& [known, lines] : lines_by_word_) best = std::min(best, {EditDistance(word, known), known});
  return std::string(best.second);
}

void Index::Score(const std::string& word, Scores& scores) const {
  const auto found = lines_by_word_.find(word);
  if (found == lines_by_word_.end()) return;
  FLEETPROF_SCOPE("score", {"word", word}, {"lines", found->second.size()});
  const double rarity = std::log1p(static_cast<double>(size()) / static_cast<double>(found->second.size()));
  for (const size_t line : found->second) scores[line] += rarity;
}

std::vector<size_t> Index::Rank(const Scores& scores, size_t limit) const {
  FLEETPROF_SCOPE("rank");
  std::vector<std::pair<size_t, double>> best(std::min(limit, scores.size()));
  std::partial_sort_copy(scores.begin(), scores.end(), best.begin(), best.end(), [](const auto& a, const auto& b) {
    return a.second != b.second ? a.second > b.second : a.first < b.first;
  });
  std::vector<size_t> lines(best.size());
  std::ranges::transform(best, lines.begin(), [](const auto& entry) { return entry.first; });
  return lines;
}

}  // namespace search
