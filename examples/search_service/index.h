// A full-text index of the lines of some files, which forgives misspelt words.
#ifndef FLEETPROF_EXAMPLES_SEARCH_SERVICE_INDEX_H_
#define FLEETPROF_EXAMPLES_SEARCH_SERVICE_INDEX_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace search {

// Search is thread-safe once all files are added.
class Index {
 public:
  void AddFile(const std::filesystem::path& path);
  size_t size() const { return lines_.size(); }

  // The best lines first, each as "FILE:NUMBER: TEXT\n".
  std::string Search(std::string_view query, size_t limit) const;

 private:
  using Scores = std::unordered_map<size_t, double>;

  std::string Correct(const std::string& word) const;
  void Score(const std::string& word, Scores& scores) const;
  std::vector<size_t> Rank(const Scores& scores, size_t limit) const;

  std::vector<std::string> lines_;
  std::unordered_map<std::string, std::vector<size_t>> lines_by_word_;
};

}  // namespace search

#endif  // FLEETPROF_EXAMPLES_SEARCH_SERVICE_INDEX_H_
