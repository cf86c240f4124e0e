#pragma once

#include "core/text.h"

namespace burnish {

// The file names of a diffusers component's weights, in order of preference. A .json file indexes shards.
inline std::vector<std::string> weightsNames() {
    std::vector<std::string> names;
    for (const char* kind : {".safetensors", ".bin"})
        for (const char* variant : {"", ".fp32", ".fp16", ".bf16"})
            for (const char* stem : {"diffusion_pytorch_model", "model", "pytorch_model"})
                names.insert(names.end(), {concat(stem, variant, kind), concat(stem, kind, ".index", variant, ".json"),
                                           concat(stem, variant, kind, ".index.json")});
    return names;
}

} // namespace burnish
