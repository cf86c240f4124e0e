#pragma once

#include "data/scan.h"
#include "recipe/recipe_draft.h"

#include <filesystem>

// The dataset and the token counts that a run would get, found without starting one.
namespace burnish {

class Family;
struct FamilySpec;

// Counts a text's tokens as a model does. Safe from any thread.
struct TokenCounter {
    std::function<int64_t(const std::string&)> count;
    std::function<int64_t(int64_t tokens)> chunksFor;
    int64_t maxTokens = INT64_MAX; // Longer text is truncated.
};

struct ResolvedRecipe {
    Recipe recipe;
    TokenCounter tokens;
    int64_t maxReferences = 0; // The model's.
    const FamilySpec* family = nullptr;
    Transparency transparency = Transparency::OnWhite; // The model's.
};

// Checks the model's configs, but loads no weights.
ResolvedRecipe resolveWithTokenizer(const RecipeDraft& draft);
ResolvedRecipe resolveWithTokenizer(const RecipeDraft& draft, const std::shared_ptr<const Family>& model);

// Why no run can start on this dataset with this model.
std::optional<Error> refusalOf(const Dataset& dataset, const ResolvedRecipe& resolved);

// Scans the recipe's data. With a `dump` folder, writes each image and its references there as the model gets them.
Dataset scanAndDump(const Recipe& recipe, const fs::path& dump, const std::function<void(int64_t, int64_t)>& onProgress,
                    Transparency transparency = Transparency::OnWhite);

// The image's path within its source, prefixed with the source's index if there are several.
std::string reportedName(const DatasetImage& image, const Recipe& recipe);

} // namespace burnish
