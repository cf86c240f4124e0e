#include "recipe/importers/conversion.h"

#include "recipe/recipe_writer.h"

#include <cmath>
#include <utility>

namespace burnish {
namespace {

// "ADAMW_8BIT" and "bitsandbytes.optim.AdamW8bit" are both "adamw8bit".
std::string plainName(const std::string& name) {
    std::string plain = asciiLower(name.substr(name.rfind('.') + 1));
    std::erase(plain, '_');
    return plain;
}

struct Counterpart {
    const OptimizerSpec* optimizer = nullptr;
    bool isSame = false;
};

Counterpart optimizerFor(const std::string& name) {
    const auto isInName = [&](const std::string& part) { return name.find(part) != std::string::npos; };
    for (const OptimizerSpec* optimizer : optimizerSpecs())
        if (optimizer->otherNames.contains(name))
            return {optimizer, true};
    for (const OptimizerSpec* optimizer : optimizerSpecs())
        if (std::ranges::any_of(optimizer->similarNames, isInName))
            return {optimizer};
    return {isInName("8bit") ? optimizers::adamW8Bit() : optimizers::adamW()};
}

} // namespace

void Conversion::copyNumber(const std::string& key, const std::string& recipeKey) {
    if (foreign.isOn(key))
        copyNumber(key, recipeKey, 0);
}

void Conversion::copyNumber(const std::string& key, const std::string& recipeKey, double fallback) {
    put(recipeKey, foreign.number(key, fallback), key);
}

std::optional<fs::path> Conversion::takeGivenFile(void (*format)(Conversion&)) {
    const auto found = std::ranges::find_if(m_request.data, [&](const fs::path& path) {
        const ConfigFormat* own = configFormatOf(path);
        return own != nullptr && own->convert == format;
    });
    if (found == m_request.data.end())
        return std::nullopt;
    fs::path file = resolvePath(*found);
    m_request.data.erase(found);
    return file;
}

void Conversion::useDatasetFileBeside() {
    if (isDataGiven())
        return;
    std::vector<fs::path> files = entriesOf(foreign.file().parent_path());
    std::erase_if(files, [](const fs::path& file) {
        const bool mayBeOne = isToml(file) || asciiLower(file.extension()) == ".json";
        return !mayBeOne ||
               !(isConfigOfKind(file, ConfigKind::Dataset) || isConfigOfKind(file, ConfigKind::KohyaDataset));
    });
    if (files.size() != 1)
        return;
    m_request.data = files;
    foreign.addTask(
        concat("The config names no images, so they are those of ", files.front(), " beside it. Check that."));
}

bool Conversion::addDataset(DataSource source, const std::string& pathKey) {
    if (isDataGiven() && !source.prior) {
        foreign.markChanged(pathKey, "Replaced by the images that were given.");
        return false;
    }
    if (!foreign.has(pathKey))
        return false;
    source.path = locate(pathKey);
    data.push_back(std::move(source));
    return true;
}

void Conversion::finishData(const DataSource& like, const std::string& keys) {
    std::vector<DataSource> given;
    std::vector<std::string> notes;
    for (const fs::path& path : m_request.data)
        std::ranges::copy(dataSourcesOf(path, like, notes), std::back_inserter(given));
    data.insert(data.begin(), given.begin(), given.end());
    for (const std::string& note : notes)
        foreign.addTask(join(split(join(split(note, "\n\n"), "\n"), '\n'), "\n  "));
    if (!std::ranges::all_of(data, &DataSource::prior))
        return;
    data.clear();
    foreign.addTask(
        "The config names no images to train on. Import it again with --data, or drop it together with them.");
    for (const std::string& key : splitArguments(keys))
        if (foreign.isOn(key))
            foreign.markUnsupported(key, "It is a setting of the images, and there are none.");
}

void Conversion::requireAnyDataset(const std::set<std::string>& reasons) const {
    if (std::ranges::all_of(data, &DataSource::prior))
        throw badInput(concat(foreign.file(), " has no dataset of images on this machine to train on.",
                              reasons.empty() ? "" : " ", join(reasons, " ")),
                       "Give a folder of images with --data.");
}

void Conversion::checkCaptionExtension(const std::string& key) {
    if (const std::string ending = foreign.text(key, "txt"); !ending.ends_with("txt") && !ending.ends_with("caption"))
        foreign.markUnsupported(key, "Captions are read from .txt and .caption files.");
}

void Conversion::requireGroups(const std::string& remedy) const {
    if (groups.empty())
        throw badInput(concat(foreign.file(), " trains nothing."), remedy);
}

int64_t Conversion::importResolution(const std::string& key, double width, double height) {
    if (std::min(width, height) < 8 || std::max(width, height) > 65'536)
        throw foreign.mustBe(key, "a size in pixels, such as 512");
    const auto side = static_cast<int64_t>(std::sqrt(width * height));
    const int64_t fitted = width == height || side < 64 ? side : side / 64 * 64;
    if (width != height)
        foreign.markChanged(key,
                            concat("A resolution is the side of a square, so it is ", fitted, ", of about that area."));
    m_resolutions.insert(fitted);
    put("resolution", join(m_resolutions, ", "), key);
    return fitted;
}

// An epoch here takes each image at every resolution, and the other tools' take it at one.
int64_t Conversion::ownEpochs(int64_t foreignEpochs) const {
    const int64_t resolutions = std::max<int64_t>(std::ssize(m_resolutions), 1);
    return (foreignEpochs + resolutions - 1) / resolutions;
}

void Conversion::setLength(int64_t steps, const std::string& epochsKey, int64_t epochs, int64_t batchSize) {
    m_steps = steps;
    m_epochs = epochs;
    m_batchSize = std::max<int64_t>(batchSize, 1);
    const bool hasLongerEpochs = epochs > 0 && m_resolutions.size() > 1;
    const bool isInSteps = epochs <= 0 || (hasLongerEpochs && totalSteps() > 0);
    const int64_t length = isInSteps ? totalSteps() : ownEpochs(epochs);
    put(isInSteps ? "steps" : "epochs", length);
    if (hasLongerEpochs)
        foreign.markChanged(epochsKey, concat("It is ", counted(length, isInSteps ? "step" : "epoch"),
                                              ", since an epoch here has each image at every resolution."));
    put("batch_size", batchSize);
}

int64_t Conversion::stepsPerEpoch() {
    if (!m_items)
        m_items = m_request.countItems && !data.empty() ? countItems() : 0;
    return (*m_items + m_batchSize - 1) / m_batchSize;
}

// A scan takes a folder once, but the tools take it as often as it is listed, which is once for each resolution.
int64_t Conversion::countItems() const {
    int64_t items = m_request.countItems(data);
    std::set<fs::path> seen;
    for (const DataSource& source : data)
        if (!seen.insert(source.path).second)
            items += m_request.countItems({source});
    return items;
}

void Conversion::putSteps(const std::string& recipeKey, double steps, const std::string& key) {
    if (steps <= 0 || steps >= 1)
        put(recipeKey, std::floor(steps), key);
    else if (totalSteps() > 0)
        put(recipeKey, std::max(1.0, std::round(steps * static_cast<double>(totalSteps()))), key);
    else
        foreign.markChanged(key, concat("Without the images, that share of the run is no number of steps, so `",
                                        recipeKey, "` is `auto`."));
}

void Conversion::replaceRates(const std::string& key, double rate, const std::string& reason) {
    if (std::ranges::any_of(groups, [&](const Group& group) { return group.learningRate != rate; }))
        foreign.markChanged(key, concat(reason, ", so every `lr` is ", rate, "."));
    for (Group& group : groups)
        group.learningRate = rate;
}

void Conversion::importProdigy(const std::string& key, const std::string& section) {
    const double first = groups.front().learningRate;
    replaceRates(key, first >= 0.01 && first <= 1 ? first : 1, "Prodigy finds one learning rate for all");
    for (Group& group : groups)
        if (std::exchange(group.loraPlus, 1) != 1)
            foreign.markChanged(key, "Prodigy cannot take the two learning rates of LoRA+, which is off.");
    copyNumber(section + "d0", "optimizer.d0");
    copyNumber(section + "d_coef", "optimizer.d_coef");
    if (foreign.text(section + "growth_rate").find("inf") == std::string::npos)
        copyNumber(section + "growth_rate", "optimizer.growth_rate");
    put("optimizer.bias_correction", foreign.flag(section + "use_bias_correction") ? "true" : "false");
    put("optimizer.safeguard_warmup", foreign.flag(section + "safeguard_warmup") ? "true" : "false");
    if (!foreign.flag(section + "decouple", true) && foreign.isOn(section + "weight_decay"))
        foreign.markChanged(section + "decouple", "Weight decay is always decoupled.");
}

std::string Conversion::importOptimizer(const std::string& key, const std::string& section) {
    const std::string name = plainName(foreign.text(key, "AdamW"));
    const auto [optimizer, isSame] = optimizerFor(name);
    const std::string& optimizerKey = optimizer->key;
    put("optimizer.name", optimizerKey);
    if (!isSame)
        foreign.markChanged(
            key, concat("Burnish has no exact match, and uses its own `", optimizerKey, "`; check the learning rate."));
    const bool decays = name.find("adamw") != std::string::npos && name != "adamwschedulefree";
    copyNumber(section + "weight_decay", "optimizer.weight_decay", decays ? 0.01 : 0);

    const double defaultRate = groups.front().method == methods::full() ? 1e-6 : 1e-4;
    if (optimizer->recipeKeys.contains("optimizer.nesterov")) {
        const bool isNesterov = name.ends_with("nesterov");
        copyNumber(section + "momentum", "optimizer.momentum", isNesterov ? 0.9 : 0);
        put("optimizer.nesterov", foreign.flag(section + "nesterov", isNesterov) ? "true" : "false");
    } else if (optimizer == optimizers::adafactor()) {
        if (foreign.flag(section + "relative_step")) {
            foreign.markChanged(section + "relative_step", "Adafactor does not choose its own learning rate here.");
            replaceRates(section + "relative_step", defaultRate, "It needs one");
        }
        if (foreign.flag(section + "scale_parameter"))
            foreign.markUnsupported(section + "scale_parameter",
                                    "The learning rate is not scaled by the size of each tensor.");
    } else {
        std::vector<double> betas = foreign.numbers(section + "betas");
        if (betas.size() < 2)
            betas = {0.9, optimizerKey == "lion" ? 0.99 : 0.999};
        copyNumber(section + "beta1", "optimizer.beta1", betas[0]);
        copyNumber(section + "beta2", "optimizer.beta2", betas[1]);
        copyNumber(section + "eps", "optimizer.epsilon");
    }
    if (optimizer->findsLearningRate)
        importProdigy(key, section);
    else if (!isSame && optimizer->maxLearningRate < 1 && groups.front().learningRate > 0.01)
        replaceRates(key, defaultRate, "That learning rate would be far too high for it");
    return optimizerKey;
}

void Conversion::importSampler(const std::string& key) {
    static const std::map<std::string, std::string> same{{"ddim", "ddim"},
                                                         {"ddpm", "ddpm"},
                                                         {"euler", "euler"},
                                                         {"keuler", "euler"},
                                                         {"eulera", "euler_a"},
                                                         {"keulera", "euler_a"},
                                                         {"dpmpp", "dpmpp_2m"},
                                                         {"dpmsolver++", "dpmpp_2m"},
                                                         {"eulerkarras", "euler_karras"},
                                                         {"dpmppkarras", "dpmpp_2m_karras"}};
    if (!foreign.has(key))
        return;
    const std::string name = plainName(foreign.text(key));
    if (isFlow()) // The tools sample such a model with Euler's method too, whatever this says.
        return;
    put("preview.sampler", same.contains(name) ? same.at(name) : "dpmpp_2m");
    if (!same.contains(name))
        foreign.markChanged(key, "Burnish lacks it, so samples use `dpmpp_2m`.");
}

std::string Conversion::commonKey(const std::vector<std::string>& items, const std::string& key) {
    std::vector<std::string> keys = items;
    for (std::string& each : keys)
        each += key;
    return foreign.firstOfAgreeing(keys);
}

void Conversion::expandPrompt(const std::string& item, const std::string& line) {
    static const FlatSettings names{{"n", "negative_prompt"},     {"w", "width"},      {"h", "height"},
                                    {"s", "diffusion_steps"},     {"l", "cfg_scale"},  {"d", "seed"},
                                    {"steps", "diffusion_steps"}, {"cfg", "cfg_scale"}};
    size_t end = line.find(" --");
    foreign.assume(item + "prompt", std::string(trimmed(line.substr(0, end))));
    for (int64_t references = 0; end != std::string::npos;) {
        const size_t start = std::exchange(end, line.find(" --", end + 1)) + 3;
        const std::string option = line.substr(start, end - start);
        const std::string letters = option.substr(0, option.find(' '));
        std::string key = item + (names.contains(letters) ? names.at(letters) : letters);
        if (letters == "ci" || letters == "ctrl_img")
            key = concat(item, "reference_", references++);
        foreign.add(key, std::string(trimmed(option.substr(letters.size()))), key);
    }
    if (family == "flux1") // Its built-in guidance.
        foreign.rename(item + "g", item + "cfg_scale");
}

void Conversion::importSamples(const std::vector<std::string>& items) {
    if (items.empty())
        return;
    const auto sideAt = [&](const std::string& key) { // The tools round it too.
        const int64_t side = foreign.integer(key) / 8 * 8;
        if (side != foreign.integer(key))
            foreign.markChanged(key, concat("It is ", side, ", a multiple of 8."));
        return side > 0 ? AutoNumber(side) : std::nullopt;
    };
    Recipe samples;
    for (const std::string& item : items) {
        const int64_t seed = foreign.integer(item + "seed", -1, maxSeed);
        const std::string negative = foreign.text(item + "negative_prompt");
        samples.preview.prompts.push_back({foreign.text(item + "prompt"), sideAt(item + "width"),
                                           sideAt(item + "height"), seed >= 0 ? AutoNumber(seed) : std::nullopt,
                                           negative.empty() ? std::nullopt : std::optional(negative)});
        for (const std::string& key : foreign.keysLike(item + "reference*"))
            if (foreign.has(key))
                samples.preview.prompts.back().references.push_back(locate(key));
    }
    draft.addText(toYaml(samples, {"preview.prompts"}), foreign.file());
    copyNumber(commonKey(items, "diffusion_steps"), "preview.steps");
    copyNumber(commonKey(items, "cfg_scale"), "preview.guidance");
}

void Conversion::saveEveryEpochs(const std::string& key, int64_t epochs) {
    put("save.every_epochs", ownEpochs(epochs), key);
    if (m_resolutions.size() > 1)
        foreign.markChanged(key, concat("It is ", ownEpochs(epochs), ", since epochs are longer here."));
}

void Conversion::sampleEveryEpochs(const std::string& key, int64_t epochs) {
    if (stepsPerEpoch() > 0)
        put("preview.every_steps", epochs * stepsPerEpoch(), key);
    else
        foreign.markChanged(
            key, "Without the images, epochs are no number of steps, so samples come at the default interval.");
}

void useFullMatrix(Group& lokr) {
    lokr.rank = 1024;
    lokr.alpha.reset(); // LyCORIS ignores alpha with full_matrix.
}

} // namespace burnish
