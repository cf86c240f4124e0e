#include "ui/setup/settings_search.h"

#include "core/text.h"
#include "ui/qt_conversions.h"

#include <QRegularExpression>

namespace burnish {

bool isModelComponent(const Setting& setting) {
    return std::ranges::any_of(ModelSettings::partKeys(),
                               [&](const auto& part) { return setting.key == "model." + part.first; });
}

bool matches(const Setting& setting, const QString& search) {
    const QString all = toQt(join(
        std::vector{setting.title, setting.section, setting.key, setting.aliases, setting.help, setting.accepts}, " "));
    const QStringList words = search.split(QRegularExpression(R"([\s_-])"), Qt::SkipEmptyParts);
    return std::ranges::all_of(words, [&](const QString& word) {
        return all.contains(QRegularExpression(R"((?<!\p{L}))" + QRegularExpression::escape(word),
                                               QRegularExpression::CaseInsensitiveOption));
    });
}

std::vector<Setting> formSettingsOf(const RecipeChoices& choices) {
    const std::vector<Setting> all = choices.settings();
    std::vector<Setting> form;
    for (const bool inSection : {false, true})
        std::ranges::copy_if(all, std::back_inserter(form), [&](const Setting& each) {
            return each.isInForm && (each.key.find('.') != std::string::npos) == inSection;
        });
    return form;
}

} // namespace burnish
