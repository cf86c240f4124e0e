#pragma once

#include "caption/vision_language_model.h"
#include "data/image_file.h"

namespace burnish::testing {

inline std::unique_ptr<Captioner> openCaptioner(const fs::path& model, at::Device device = at::kCPU,
                                                Precision precision = Precision::Fp32) {
    const StageProgress ignore = [](const std::string&, int64_t, int64_t) {};
    return loadCaptioner(findCaptionerFiles(model, {}, ignore), device, precision, ignore);
}

// What a vision-language model answers for each image, as one batch.
inline std::vector<Shape> generatedTokens(const Captioner& model, const std::vector<fs::path>& images,
                                          const std::string& instruction, int64_t maxTokens) {
    std::vector<CaptionQuery> queries;
    queries.reserve(images.size());
    for (const fs::path& image : images)
        queries.push_back({readImage(image).image, instruction});
    std::vector<Shape> tokens(images.size());
    dynamic_cast<const VisionLanguageModel&>(model).generate(
        queries, {.maxTokens = maxTokens,
                  .checkCancelled = [] {},
                  .onFinished = [&](size_t image, const Generation& generation) { tokens[image] = generation.ids; }});
    return tokens;
}

} // namespace burnish::testing
