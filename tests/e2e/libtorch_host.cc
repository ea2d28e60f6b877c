// A C++ program that uses libtorch and no Python. It runs a TorchScript model once, and then again for each line of its
// input. The line "record" makes it record that run itself, if it is linked with the agent.

#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <torch/csrc/jit/api/module.h>

#include <iostream>
#include <string>
#include <thread>

#include "fleetprof/fleetprof.h"

#pragma weak fleetprof_start
#pragma weak fleetprof_save

int main() {
  torch::jit::Module model("Model");
  model.define("def forward(self, x):\n  return x.mm(x.t()).relu()\n");
  const auto run = [&model] { return model.forward({at::ones({2, 3})}).toTensor().sum().item<float>(); };
  run();
  std::cout << "ready" << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    fleetprof_options options = FLEETPROF_OPTIONS_INIT;
    options.record_shapes = 1;
    if (line == "record" && fleetprof_start(&options) != FLEETPROF_OK) return 1;
    float sum = 0;
    std::thread([&] { sum = run(); }).join();
    if (line == "record" && fleetprof_save("logs") != FLEETPROF_OK) return 1;
    std::cout << sum << std::endl;
  }
}
