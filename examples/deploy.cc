// Blurs an image with the best known kernel, and notes the workload if it has not been tuned.
//
//   cmake -B build && cmake --build build && build/deploy-cpp [SNAPSHOT]
//   hone tune misses.txt && hone db snapshot --out kernels.snapshot
#include <hone/hone.hpp>
#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
  constexpr size_t kSide = 64;
  const hone::Snapshot snapshot = argc > 1 ? hone::Snapshot(argv[1]) : hone::Snapshot();
  snapshot.record_misses("misses.txt");
  const hone::Kernel kernel = snapshot.load("conv c=1 k=1 in=64x64 filter=3 pad=1", "threads=1");
  std::cout << kernel.best().match << " match\n";

  const std::vector<float> box(9, 1.0F / 9);
  const hone::Layer blur = kernel.pack({hone::view(kernel.tensors(HONE_CONSTANT)[0], box.data())});

  const std::vector<float> image(kSide * kSide, 9);
  std::vector<float> blurred(image.size());
  blur.run({hone::view(kernel.tensors(HONE_INPUT)[0], image.data())},
           {hone::view(kernel.tensors(HONE_OUTPUT)[0], blurred.data())});
  std::cout.precision(4);
  std::cout << "corner " << blurred[0] << ", edge " << blurred[1] << ", inside "
            << blurred[kSide + 1] << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
