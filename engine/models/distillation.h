#pragma once

#include "models/files/pipeline_loader.h"

// A base model and its Turbo have the same tensors, so only an index or a name tells them apart.
namespace burnish {

struct TurboNames {
    const char* indexKey = "_is_distilled"; // Its flag in model_index.json. diffusers ignores a key with an underscore.
    std::vector<std::string> baseStems; // What the base model's files are called before their format, in bare letters.
    const char* kinds = nullptr; // "A or A Turbo", to ask about a name that tells neither. If null, that is base.
};

// For FamilySpec::finishPipeline: settles `model.distilled`, and puts it in the index, so that an export keeps it. A
// transformer `width` wide that nothing settles gets Pipeline::unknownDistillation, unless it is a miniature.
void settleDistillation(Pipeline& pipeline, const TurboNames& names, int64_t width);

} // namespace burnish
