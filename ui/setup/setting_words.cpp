#include "ui/setup/setting_words.h"

#include "core/text.h"
#include "ui/conversions.h"

#include <QCoreApplication>
#include <cmath>

namespace burnish {
namespace {

struct SettingWords {
    Q_DECLARE_TR_FUNCTIONS(burnish::SettingWords)

public:
    // Other parts of a key read well enough as they are.
    static QString of(const std::string& part) {
        const std::map<std::string, QString> special{{"lr", tr("Learning rate")},
                                                     {"ema", tr("EMA")},
                                                     {"dora_axis", tr("DoRA axis")},
                                                     {"with_samples", tr("With every sample")},
                                                     {"vae", tr("VAE")},
                                                     {"tile_vae", tr("Tiled VAE")},
                                                     {"ema_on_host", tr("EMA on the host")},
                                                     {"unet", tr("UNet")},
                                                     {"lpips", tr("LPIPS")},
                                                     {"lora_plus", tr("LoRA+")},
                                                     {"zero_terminal_snr", tr("Zero terminal SNR")},
                                                     {"d0", tr("First rate (d0)")},
                                                     {"d_coef", tr("Rate coefficient")},
                                                     {"prior", tr("Regularisation images")},
                                                     {"min_snr", tr("Min-SNR")},
                                                     {"clip_skip", tr("CLIP skip")},
                                                     {"warmup", tr("Warm-up")},
                                                     {"match", tr("Layers")},
                                                     {"optimizer", tr("Optimiser")},
                                                     {"preview", tr("Previews")},
                                                     {"validate", tr("Validation")},
                                                     {"save", tr("Checkpoints")},
                                                     {"trigger", tr("Trigger words")},
                                                     {"caption", tr("Fallback caption")}};
        if (special.contains(part))
            return special.at(part);
        const QString words = toQt(part).replace('_', ' ');
        return words.left(1).toUpper() + words.mid(1);
    }
};

// The key with a star for an item's number.
std::string patternOf(const Setting& setting) {
    const std::vector<std::string> parts = split(setting.key, '.');
    return parts.size() == 3 ? concat(parts[0], ".*.", parts[2]) : setting.key;
}

// False for what has no choice, or has a control of its own.
bool belongsInForm(const Setting& setting) {
    static const std::set<std::string> elsewhere{"model.base", "goal", "data.*.path", "data.*.leave_out"};
    return setting.words.size() != 1 && !elsewhere.contains(patternOf(setting));
}

size_t itemOf(const Setting& setting) {
    return std::stoul(split(setting.key, '.').at(1));
}

} // namespace

QString titleOf(const Setting& setting) {
    return SettingWords::of(split(setting.key, '.').back());
}

QString sectionOf(const Setting& setting, const Recipe& recipe) {
    const std::vector<std::string> parts = split(setting.key, '.');
    if (parts.front() == "groups")
        return SettingWords::tr("Group “%1”").arg(toQt(recipe.groups.at(itemOf(setting)).name));
    if (parts.front() == "data")
        return SettingWords::tr("Images “%1”").arg(toQt(recipe.data.at(itemOf(setting)).path.filename()));
    return parts.size() == 1 ? SettingWords::tr("Training") : SettingWords::of(parts.front());
}

bool isEssential(const Setting& setting) {
    static const std::set<std::string> essential{"steps",         "batch_size",     "resolution",  "data.*.trigger",
                                                 "groups.*.rank", "groups.*.token", "groups.*.lr", "preview.prompts"};
    return essential.contains(patternOf(setting));
}

bool namesPartOfModel(const Setting& setting) {
    return std::ranges::any_of(ModelSettings::partKeys(),
                               [&](const auto& part) { return setting.key == "model." + part.first; });
}

bool matches(const Setting& setting, const Recipe& recipe, const QString& search) {
    const QString all = QStringList{titleOf(setting), sectionOf(setting, recipe), toQt(setting.key), toQt(setting.help),
                                    toQt(setting.accepts)}
                            .join(' ');
    return std::ranges::all_of(search.split(' ', Qt::SkipEmptyParts), [&](const QString& word) {
        return all.contains(QRegularExpression(R"((?<!\p{L}))" + QRegularExpression::escape(word),
                                               QRegularExpression::CaseInsensitiveOption));
    });
}

std::vector<Setting> formOf(const RecipeChoices& choices) {
    const std::vector<Setting> all = choices.settings();
    std::vector<Setting> form;
    for (const bool inSection : {false, true})
        std::ranges::copy_if(all, std::back_inserter(form), [&](const Setting& each) {
            return belongsInForm(each) && (each.key.find('.') != std::string::npos) == inSection;
        });
    return form;
}

QString describeCount(int64_t count) {
    const auto value = static_cast<double>(count);
    if (count < 1'000'000)
        return QString("%L1").arg(count);
    return count < 1'000'000'000 ? SettingWords::tr("%L1 M").arg(value / 1e6, 0, 'f', count < 10'000'000 ? 2 : 1)
                                 : SettingWords::tr("%L1 B").arg(value / 1e9, 0, 'f', 2);
}

QString describeRoughShare(uint64_t bytes, uint64_t ofBytes) {
    const auto gibibytes = [](uint64_t count) {
        const double value = std::ldexp(static_cast<double>(count), -30);
        return QString("%L1").arg(value, 0, 'f', value < 10 ? 1 : 0);
    };
    return SettingWords::tr("%1 of %2 GiB").arg(gibibytes(bytes), gibibytes(ofBytes));
}

QString describeRoughTime(double seconds) {
    const double hours = seconds / 3600;
    if (hours < 1.5)
        return SettingWords::tr("~%L1 min").arg(std::max(1.0, 60 * hours), 0, 'f', 0);
    return hours < 48 ? SettingWords::tr("~%L1 h").arg(hours, 0, 'f', hours < 10 ? 1 : 0)
                      : SettingWords::tr("~%L1 days").arg(hours / 24, 0, 'f', 0);
}

} // namespace burnish
