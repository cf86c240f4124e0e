#include "session/dataset_preview.h"

#include "core/text.h"
#include "data/augmentation.h"
#include "data/disk_cache.h"
#include "data/image_file.h"
#include "data/references.h"
#include "data/sources/file_names.h"
#include "train/run_plan.h"

namespace burnish {
namespace {

Error dumpInsideDataset(const fs::path& dump) {
    return badInput(concat("--dump is ", dump, ", which is inside the dataset."), "Choose a folder outside it.");
}

// A dump inside the dataset would be scanned as data, or overwrite images.
void requireOutside(const fs::path& dump, const DataSource& source) {
    const bool searchesItsFolder = isFile(source.path) && describesImages(source.path.string());
    if (isInside(withoutLinks(dump), withoutLinks(searchesItsFolder ? source.path.parent_path() : source.path)))
        throw dumpInsideDataset(dump);
    for (const fs::path& references : source.references)
        if (isInside(withoutLinks(dump), withoutLinks(references)))
            throw dumpInsideDataset(dump);
}

// Replaces "..", since a kohya config may name folders above its own.
fs::path dumpPathOf(const fs::path& dump, const std::string& name) {
    fs::path target = dump;
    for (const fs::path& part : fs::path(name + ".png").relative_path())
        target /= part == ".." ? "up" : part;
    return target;
}

} // namespace

ResolvedRecipe resolveWithTokenizer(const RecipeDraft& draft) {
    return resolveWithTokenizer(draft, openModel(draft.model(), at::kCPU));
}

ResolvedRecipe resolveWithTokenizer(const RecipeDraft& draft, const std::shared_ptr<const Family>& model) {
    return {settleRecipe(draft, *model),
            {[model](const std::string& text) { return model->countTokens(text); },
             [model](int64_t tokens) { return model->info().chunksFor(tokens); }, model->info().maxTokens},
            model->info().maxReferences,
            model->pipeline().family,
            model->info().transparency};
}

std::optional<Error> refusalOf(const Dataset& dataset, const ResolvedRecipe& resolved) {
    try {
        requireReferencesFit(resolved.recipe, dataset, resolved.maxReferences);
    } catch (const Error& error) {
        return error;
    }
    return dataset.refusal();
}

Dataset scanAndDump(const Recipe& recipe, const fs::path& dump, const std::function<void(int64_t, int64_t)>& onProgress,
                    Transparency transparency) {
    const Buckets buckets(recipe);
    ScanOptions options{.onProgress = onProgress};
    if (!dump.empty()) {
        for (const DataSource& source : recipe.data)
            requireOutside(dump, source);
        options.buckets = &buckets;
        options.onPrepared = [&, realDump = withoutLinks(dump)](const DatasetImage& image, const Image& prepared) {
            const fs::path path = dumpPathOf(dump, reportedName(image, recipe));
            const fs::path sourceFolder = withoutLinks(fs::path(image.file.path).parent_path());
            if (sourceFolder == realDump || sourceFolder == withoutLinks(path.parent_path()))
                throw dumpInsideDataset(dump);
            createFolder(path.parent_path());
            const Crop crop = cropOf(image, buckets);
            const Image given = transparency == Transparency::Kept ? prepareImage(image, crop, transparency) : prepared;
            File(path, File::Mode::Replace).write(0, encodePng(given, {{"prompt", image.caption()}}));
            for (size_t index = 0; const DatasetImage& reference : image.references)
                File(fs::path(path).replace_extension(concat("reference-", index++, ".png")), File::Mode::Replace)
                    .write(0, encodePng(prepareImage(reference, referenceCropOf(reference, image, crop, buckets),
                                                     transparency)));
        };
    }
    Dataset dataset = scanDataset(recipe.data, options);
    dataset.cache.reset();
    Cache().trim();
    return dataset;
}

std::string reportedName(const DatasetImage& image, const Recipe& recipe) {
    return recipe.data.size() > 1 ? concat(image.source, "/", image.file.name) : image.file.name;
}

} // namespace burnish
