#include "recipe/importers/conversion.h"

#include "core/hub_cache.h"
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

// These repositories have moved.
std::string currentHubId(const std::string& id) {
    const std::string name = id.substr(id.find('/') + 1);
    if (id == "runwayml/stable-diffusion-v1-5")
        return "stable-diffusion-v1-5/" + name;
    return id.starts_with("stabilityai/stable-diffusion-2") ? "sd2-community/" + name : id;
}

bool pathExists(const fs::path& path) {
    return isFile(path) || isFolder(path);
}

std::string withSlashes(std::string path) {
    std::ranges::replace(path, '\\', '/');
    return path;
}

} // namespace

void Conversion::copyNumber(const std::string& key, const std::string& recipeKey) {
    if (foreign.isOn(key))
        copyNumber(key, recipeKey, 0);
}

void Conversion::copyNumber(const std::string& key, const std::string& recipeKey, double fallback) {
    put(recipeKey, foreign.number(key, fallback), key);
}

// The tools start from their own folder, and keep their configs up to two folders below it. For another machine's path,
// each suffix is tried beside the config.
std::optional<fs::path> Conversion::find(const std::string& spelling) const {
    const fs::path beside = foreign.file().parent_path();
    for (const fs::path& start : {beside, beside.parent_path(), beside.parent_path().parent_path()})
        if (pathExists(resolvePath(spelling, start)))
            return resolvePath(spelling, start);
    for (size_t slash = spelling.find('/'); slash < spelling.size() - 1; slash = spelling.find('/', slash + 1))
        if (fs::path path = resolvePath(spelling.substr(slash + 1), beside);
            pathExists(path) && (!m_spellings.contains(path) || m_spellings.at(path) == spelling))
            return path;
    return std::nullopt;
}

fs::path Conversion::locate(const std::string& key, const std::string& fallback) {
    const std::string spelling = withSlashes(foreign.text(key, fallback));
    const std::optional<fs::path> found = find(spelling);
    if (!found) {
        if (foreign.has(key))
            foreign.addTask(concat("`", spelling, "` (", key, ") is not on this machine. Say where it is."));
        return resolvePath(spelling, foreign.file().parent_path());
    }
    m_spellings.emplace(*found, spelling);
    if (!found->string().ends_with(resolvePath(spelling, "/").string()))
        foreign.markChanged(key, concat("Found at ", *found, "."));
    return *found;
}

std::optional<std::string> Conversion::familyIdOf(const std::string& key) const {
    std::string model = m_request.model;
    if (model.empty() && !foreign.has(key))
        return std::nullopt;
    if (model.empty())
        model = find(withSlashes(foreign.peek(key))).value_or(currentHubId(foreign.peek(key)));
    for (const FamilySpec& family : familySpecs())
        if (!family.baseModel.empty() && model == family.baseModel)
            return family.id;
    return m_request.familyIdOf ? m_request.familyIdOf(model) : autoFamily;
}

void Conversion::importModel(const std::string& key, const std::string& family) {
    if (!m_request.model.empty()) {
        draft.addLiteral("model.base", m_request.model, "--model");
        foreign.markChanged(key, concat("Replaced by ", m_request.model, "."));
    } else if (foreign.has(key)) {
        importComponent(key, "model.base");
    } else {
        put("model.base", familySpec(family).baseModel);
        foreign.addTask(
            concat("The config names no model, so the recipe has ", familySpec(family).baseModel, ". Check that."));
    }
}

void Conversion::importComponent(const std::string& key, const std::string& recipeKey) {
    const std::string name = foreign.text(key);
    if (name.empty())
        return;
    const bool isOnHub =
        isHubId(name) && !isWeightsFileName(name) && !pathExists(resolvePath(name, foreign.file().parent_path()));
    put(recipeKey, isOnHub ? currentHubId(name) : locate(key).string(), key);
    if (isOnHub && currentHubId(name) != name)
        foreign.markChanged(key, concat("It has moved to ", currentHubId(name), "."));
}

void Conversion::finishData(const DataSource& like, const std::string& keys) {
    auto next = data.begin();
    for (const fs::path& path : m_request.data) {
        next = data.insert(next, like);
        (next++)->path = resolvePath(path);
    }
    if (!std::ranges::all_of(data, &DataSource::prior))
        return;
    data.clear();
    foreign.addTask(
        "The config names no images to train on. Import it again with --data, or drop it together with them.");
    for (const std::string& key : splitArguments(keys))
        if (foreign.isOn(key))
            foreign.markUnsupported(key, "It is a setting of the images, and there are none.");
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
        m_items = m_request.countItems && !data.empty() ? m_request.countItems(data) : 0;
    return (*m_items + m_batchSize - 1) / m_batchSize;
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
        const int64_t seed = foreign.integer(item + "seed", -1);
        const std::string negative = foreign.text(item + "negative_prompt");
        samples.preview.prompts.push_back({foreign.text(item + "prompt"), sideAt(item + "width"),
                                           sideAt(item + "height"), seed >= 0 ? AutoNumber(seed) : std::nullopt,
                                           negative.empty() ? std::nullopt : std::optional(negative)});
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
