#include "ui/setup/settings_search.h"

#include "core/text.h"
#include "ui/qt_conversions.h"

#include <QRegularExpression>

#include <map>
#include <ranges>

namespace burnish {
namespace {

const QRegularExpression& wordSeparator() {
    static const QRegularExpression separator(R"([\s_-])");
    return separator;
}

std::string namesOf(const Setting& setting) {
    return join(std::vector{setting.title, setting.section, setting.key, setting.aliases}, " ");
}

bool hasAllWords(const std::string& text, const QString& search) {
    return std::ranges::all_of(search.split(wordSeparator(), Qt::SkipEmptyParts), [&](const QString& word) {
        return toQt(text).contains(QRegularExpression(R"((?<!\p{L}))" + QRegularExpression::escape(word),
                                                      QRegularExpression::CaseInsensitiveOption));
    });
}

} // namespace

bool isModelComponent(const Setting& setting) {
    return std::ranges::any_of(ModelSettings::partKeys(),
                               [&](const auto& part) { return setting.key == "model." + part.first; });
}

bool matches(const Setting& setting, const QString& search) {
    return hasAllWords(concat(namesOf(setting), " ", setting.help, " ", setting.accepts), search);
}

void sortByRelevance(std::vector<Setting>& settings, const QString& search) {
    const QString joined = search.split(wordSeparator()).join("");
    std::multimap<int, Setting> ranked; // Equal ranks keep their order.
    for (const Setting& setting : settings) {
        const bool startsTitle = toQt(setting.title).remove(wordSeparator()).startsWith(joined, Qt::CaseInsensitive);
        ranked.emplace((startsTitle ? 0 : 2) + (hasAllWords(namesOf(setting), search) ? 0 : 1), setting);
    }
    std::ranges::move(ranked | std::views::values, settings.begin());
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
