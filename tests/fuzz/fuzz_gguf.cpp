#include "fuzz/fuzzing.h"

using namespace burnish::testing;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
    return fuzz(readAllOfTensorFile, bytes, count);
}
