#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/sources/file_names.h"
#include "data/sources/kohya.h"

#include <QString>
#include <array>
#include <map>
#include <toml++/toml.h>

namespace burnish {
namespace {

// Looks a key up in the subset, then in its dataset, then in `[general]`.
class SubsetSettings {
public:
    SubsetSettings(const DataFile& file, std::array<const toml::table*, 3> levels) : m_file(file), m_levels(levels) {}

    std::string text(const char* key, const char* fallback = "") {
        return get<std::string>(key, "text in quotes").value_or(fallback);
    }
    bool flag(const char* key, bool fallback = false) { return get<bool>(key, "true or false").value_or(fallback); }

    int64_t count(const char* key) {
        constexpr const char* expected = "a whole number from 0 to 10000";
        const int64_t value = get<int64_t>(key, expected).value_or(1);
        return value >= 0 && value <= 10'000 ? value : throw mustBe(key, expected);
    }

    void addUnreadKeysTo(std::set<std::string>& keys) const {
        for (const toml::table* level : m_levels)
            for (const auto& [key, value] : *level)
                if (!m_read.contains(std::string(key)) && key != "subsets")
                    keys.emplace(key);
    }

private:
    const toml::node* find(const char* key) const {
        for (const toml::table* level : m_levels)
            if (level->contains(key))
                return level->get(key);
        return nullptr;
    }

    Error mustBe(const char* key, const char* expected) const {
        return badInput(
            concat(m_file.path, ", line ", find(key)->source().begin.line, ": `", key, "` has a wrong value."),
            concat("Make it ", expected, "."));
    }

    template <class Type>
    std::optional<Type> get(const char* key, const char* expected) {
        m_read.insert(key);
        const toml::node* node = find(key);
        if (node != nullptr && !node->value<Type>())
            throw mustBe(key, expected);
        return node != nullptr ? node->value<Type>() : std::nullopt;
    }

    const DataFile& m_file;
    std::array<const toml::table*, 3> m_levels;
    std::set<std::string> m_read;
};

toml::table parse(const DataFile& file) {
    constexpr uint64_t maxBytes = 1024UL * 1024;
    const std::string text = file.readText(maxBytes);
    requireShallowKeys(text, file.path);
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        throw badInput(concat(file.path, ", line ", error.source().begin.line, ": this is not valid TOML (",
                              error.description(), ")."),
                       "Correct it. A path with backslashes needs single quotes.");
    }
}

std::vector<const toml::table*> tablesIn(const toml::table& parent, const char* key) {
    std::vector<const toml::table*> tables;
    if (const toml::array* items = parent[key].as_array())
        for (const toml::node& item : *items)
            if (item.is_table())
                tables.push_back(item.as_table());
    return tables;
}

// kohya's paths are relative to its working folder, perhaps on another machine. So each suffix of a missing path is
// tried beside the config.
fs::path locate(const std::string& spelling, const fs::path& beside) {
    std::error_code ignored;
    for (std::string rest = normalisePath(spelling); !rest.empty();
         rest.erase(0, std::min(rest.find('/'), rest.size() - 1) + 1))
        for (const QString::NormalizationForm form : {QString::NormalizationForm_C, QString::NormalizationForm_D})
            for (const std::string& name : {rest, QString::fromStdString(rest).normalized(form).toStdString()})
                if (fs::exists(resolvePath(name, beside), ignored))
                    return resolvePath(name, beside);
    return resolvePath(normalisePath(spelling), beside);
}

CaptionSyntax syntaxOf(SubsetSettings& settings) {
    const CaptionSyntax defaults;
    return {settings.flag("enable_wildcard") ? CaptionLines::Alternatives : defaults.lines,
            settings.flag("enable_wildcard", defaults.wildcards),
            settings.text("keep_tokens_separator", defaults.keepSeparator.c_str()),
            settings.text("secondary_separator", defaults.secondarySeparator.c_str())};
}

// From each resolved folder to its path in the config. /a/images and /b/images cannot both resolve to `images`.
using Origins = std::map<fs::path, fs::path>;

void addSubset(KohyaConfig& config, const DataFile& file, SubsetSettings& settings, Origins& origins) {
    const fs::path beside = fs::path(file.path).parent_path();
    const std::string folder = settings.text("image_dir");
    const std::string table = settings.text("metadata_file");
    const std::string prefix = settings.text("caption_prefix");
    const std::string suffix = settings.text("caption_suffix");
    const std::string extension = asciiLower(settings.text("caption_extension", ".txt"));
    KohyaSubset subset{
        .folder = folder.empty() ? fs::path() : locate(folder, beside),
        .table = table.empty() ? fs::path() : locate(table, beside),
        .captionExtension = extension.starts_with('.') ? extension : "." + extension,
        .imageSettings = {settings.count("num_repeats"), settings.text("class_tokens"),
                          prefix.empty() ? "" : prefix + " ", suffix.empty() ? "" : " " + suffix,
                          settings.flag("flip_aug"), settings.flag("random_crop"), settings.flag("is_reg")},
    };
    subset.imageSettings.syntax = syntaxOf(settings);
    if (settings.flag("alpha_mask"))
        subset.imageSettings.masks = MaskSource::Alpha;
    if (const std::string masks = settings.text("conditioning_data_dir"); !masks.empty()) {
        subset.imageSettings.masks = MaskSource::Files;
        subset.imageSettings.maskFolder = locate(masks, beside);
    }
    if (folder.empty())
        subset.folder = subset.table.parent_path();

    const fs::path origin = folder.empty() ? subset.folder : resolvePath(normalisePath(folder), beside);
    const bool isAlreadyClaimed =
        origins.try_emplace(subset.folder, origin).first->second != origin && origin != subset.folder;
    if (subset.imageSettings.repeats == 0)
        config.findings.notes.push_back(concat(subset.folder, " is not used, since it has 0 repeats."));
    else if (!isFolder(subset.folder) || isAlreadyClaimed)
        config.findings.problems.push_back({folder, concat(file.path, " has a subset whose folder `", folder,
                                                           "` is missing. Correct its `image_dir`.")});
    else
        config.subsets.push_back(std::move(subset));
}

std::string describeIgnoredKeys(const DataFile& file, const std::set<std::string>& keys) {
    static const std::map<std::string, std::string> recipeKeys{{"batch_size", "batch_size"},
                                                               {"bucket_no_upscale", "buckets.upscale"},
                                                               {"bucket_reso_steps", "buckets.step"},
                                                               {"caption_dropout_rate", "captions.dropout"},
                                                               {"caption_tag_dropout_rate", "captions.tag_dropout"},
                                                               {"enable_bucket", "buckets.enabled"},
                                                               {"keep_tokens", "captions.keep_tags"},
                                                               {"max_bucket_reso", "buckets.max_side"},
                                                               {"min_bucket_reso", "buckets.min_side"},
                                                               {"resolution", "resolution"},
                                                               {"shuffle_caption", "captions.shuffle"}};
    std::vector<std::string> parts;
    parts.reserve(keys.size());
    for (const std::string& key : keys)
        parts.push_back(concat("`", key, "`",
                               recipeKeys.contains(key) ? concat(" (the recipe has `", recipeKeys.at(key), "`)") : ""));
    return concat("These settings of ", file.path, " are not imported: ", join(parts, ", "), ".");
}

} // namespace

KohyaConfig readKohyaConfig(const DataFile& file) {
    const toml::table root = parse(file);
    const toml::table none;
    const toml::table* general = root["general"].is_table() ? root["general"].as_table() : &none;
    KohyaConfig config;
    Origins origins;
    std::set<std::string> unread;
    for (const toml::table* dataset : tablesIn(root, "datasets")) {
        for (const toml::table* subset : tablesIn(*dataset, "subsets")) {
            SubsetSettings settings(file, {subset, dataset, general});
            addSubset(config, file, settings, origins);
            settings.addUnreadKeysTo(unread);
        }
    }
    if (!unread.empty())
        config.findings.notes.push_back(describeIgnoredKeys(file, unread));
    return config;
}

} // namespace burnish
