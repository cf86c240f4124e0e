#pragma once

#include "interop/export.h"
#include "session/inference_session.h"
#include "support/golden.h"

// For the tests of files that go in and out.
namespace burnish::testing {

// What other tools saved for tiny-sd1. tests/reference/make_fine_tunes.py makes them.
inline fs::path fineTune(const std::string& name) {
    return testsFolder() / "fixtures/fine-tunes" / name;
}

inline void ignoreProgress(const std::string&, int64_t, int64_t) {}

inline fs::path exported(const ExportRequest& request) {
    exportTo(request, [](const Notice&) {}, ignoreProgress);
    return request.out;
}

inline std::unique_ptr<Family> loadedModel(const ModelSettings& settings) {
    auto model = openModel(settings, at::kCPU);
    for (const Role role : allRoles)
        model->load(role);
    return model;
}

// The image that make_fine_tunes.py draws.
inline at::Tensor water(SampleRequest request) {
    request.prompt = "water";
    request.seed = 1;
    request.steps = 4;
    request.guidance = 2;
    request.width = request.height = 16;
    return at::tensor(InferenceSession().generate(request, [](const Event&) {}).image.rgb, at::kByte);
}

} // namespace burnish::testing
