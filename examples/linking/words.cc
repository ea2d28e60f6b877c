// Counts the words of its input: fleetprof run --output logs -- ./words <FILE
#include <fleetprof/fleetprof.h>

#include <iostream>
#include <iterator>
#include <sstream>
#include <string>

int main() {
  long words = 0;
  for (std::string line; std::getline(std::cin, line);) {
    FLEETPROF_SCOPE("count words", {"bytes", line.size()});
    std::istringstream stream(line);
    words += std::distance(std::istream_iterator<std::string>(stream), std::istream_iterator<std::string>());
  }
  std::cout << words << " words\n";
}
