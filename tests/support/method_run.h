#pragma once

#include "support/tiny_run.h"

namespace burnish::testing {

// With every key that the method has a use for.
inline std::string groupOf(const std::string& method) {
    static const std::map<std::string, std::string> values{
        {"rank", "2"},      {"alpha", "3"},          {"factor", "2"},
        {"dropout", "0.2"}, {"rank_dropout", "0.2"}, {"module_dropout", "0.2"},
        {"token", "zxy"},   {"starts_as", "tree"},   {"vectors", "2"}};
    const Method spec = methodSpec(method);
    std::string group = concat("{name: a, lr: 0.05, method: ", method);
    if (spec->recipeKeys.contains("match"))
        group += spec->isAdapter() ? ", match: ['unet.*.attn?.to_*', unet.conv_in, '*.fc1']"
                                   : ", match: [unet.conv_in, 'text_encoder.embeddings.*']";
    for (const auto& [key, value] : values)
        if (spec->recipeKeys.contains(key))
            group += concat(", ", key, ": ", value);
    return group + "}";
}

// On the smallest model there is.
inline TinyRun::Settings quickly(const std::string& method, const TinyRun::Settings& more = {}) {
    TinyRun::Settings settings{concat("model=", tinyModel("tiny-sd1")),
                               "resolution=16",
                               "batch_size=2",
                               "preview.every_steps=0",
                               "validate.every_steps=0",
                               "data.0.trigger=zxy",
                               concat("groups=[", groupOf(method), "]")};
    settings.insert(settings.end(), more.begin(), more.end());
    return settings;
}

} // namespace burnish::testing
