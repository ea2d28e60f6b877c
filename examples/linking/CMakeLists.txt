# cmake -B build -DCMAKE_PREFIX_PATH="$(fleetprof --prefix)" && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(linking C CXX)

find_package(fleetprof 0.1 REQUIRED)

add_executable(primes primes.c)
target_link_libraries(primes PRIVATE fleetprof::fleetprof)

add_executable(words words.cc)
target_link_libraries(words PRIVATE fleetprof::fleetprof)
