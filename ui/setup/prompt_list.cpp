#include "ui/setup/prompt_list.h"

#include "core/text.h"
#include "data/trigger.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

#include <QGridLayout>
#include <QRegularExpressionValidator>

namespace burnish {
namespace {

struct PromptNumber {
    const char* name;
    QString title;
    AutoNumber SamplePrompt::* member;
    int64_t min;
    int64_t max;
};

std::array<PromptNumber, 3> promptNumbers() {
    return {{{"width", PromptList::tr("Width"), &SamplePrompt::width, minImageSide, maxImageSide},
             {"height", PromptList::tr("Height"), &SamplePrompt::height, minImageSide, maxImageSide},
             {"seed", PromptList::tr("Seed"), &SamplePrompt::seed, 0, maxSeed}}};
}

std::vector<SamplePrompt> withoutBlank(std::vector<SamplePrompt> prompts) {
    std::erase_if(prompts, [](const SamplePrompt& prompt) { return trimmed(prompt.text).empty(); });
    return prompts;
}

} // namespace

PromptList::PromptList(RunSetup& setup)
    : m_setup(&setup), m_grid(new QGridLayout), m_others(named(paragraph({}, "help"), "otherSamples")) {
    m_grid->setSpacing(6);
    m_grid->setColumnStretch(0, 5);
    m_grid->setColumnStretch(1, 2);
    setLayout(column({m_grid, m_others}, 4));
    connect(&setup, &RunSetup::changed, this, &PromptList::showRecipe);
    showLines(true);
    showRecipe();
}

void PromptList::addLine() {
    const size_t index = m_lines.size();
    const auto gridRow = static_cast<int>(index);
    int gridColumn = 0;
    const auto add = [&](auto* widget, const QString& name, const QString& title) {
        m_grid->addWidget(named(widget, QString("%1 %2").arg(name).arg(index),
                                tr("%1 of sample prompt %L2").arg(title).arg(index + 1)),
                          gridRow, gridColumn++);
        if (index > 0) // It is made after the fields that follow the list.
            setTabOrder(gridColumn == 1 ? m_lines.back().remove
                                        : m_grid->itemAtPosition(gridRow, gridColumn - 2)->widget(),
                        widget);
        return widget;
    };
    Line line{add(lineEdit(tr("Add a prompt, such as “[trigger] on the moon”"), {}), "prompt", tr("Text")),
              add(lineEdit(tr("Negative"), {}), "negative", tr("Negative"))};
    connect(line.text, &QLineEdit::textEdited, this, [=, this](const QString& text) {
        edit(index, [&](SamplePrompt& prompt) { prompt.text = text.toStdString(); });
    });
    connect(line.negative, &QLineEdit::textEdited, this, [=, this](const QString& text) {
        edit(index, [&](SamplePrompt& prompt) {
            prompt.negative = text.isEmpty() ? std::nullopt : std::optional(text.toStdString());
        });
    });
    for (const PromptNumber& number : promptNumbers()) {
        QLineEdit* field = line.numbers.emplace_back(add(lineEdit(number.title, {}), number.name, number.title));
        field->setFixedWidth(number.max > maxImageSide ? 104 : 68);
        field->setValidator(new QRegularExpressionValidator(QRegularExpression("[0-9]{0,10}"), field));
        connect(field, &QLineEdit::textEdited, this, [=, this](const QString& text) {
            edit(index, [&](SamplePrompt& prompt) {
                prompt.*number.member =
                    text.isEmpty() ? AutoNumber() : std::clamp<int64_t>(text.toLongLong(), number.min, number.max);
            });
        });
        connect(field, &QLineEdit::editingFinished, this, [this] { showLines(true); });
    }
    line.references = add(button(tr("Reference"), {}, "chip"), "promptReferences", tr("References"));
    line.references->setCheckable(true);
    connect(line.references, &QPushButton::clicked, this, [=, this] { toggleReferences(index); });
    line.remove = add(button("×", {}, "chip"), "removePrompt", tr("Removal"));
    if (index == 0)
        retainSizeWhenHidden(line.remove);
    connect(line.remove, &QPushButton::clicked, this, [=, this] {
        m_prompts.erase(m_prompts.begin() + gridRow);
        showLines(true);
        submit();
    });
    m_lines.push_back(line);
}

void PromptList::edit(size_t index, const std::function<void(SamplePrompt&)>& change) {
    m_prompts.resize(std::max(m_prompts.size(), index + 1));
    change(m_prompts[index]);
    showLines(false);
    submit();
}

void PromptList::toggleReferences(size_t index) {
    const auto set = [=, this](const std::vector<fs::path>& files) {
        edit(index, [&](SamplePrompt& prompt) { prompt.references = files; });
    };
    showReferences(); // It stays unchecked if the dialog is cancelled.
    if (index < m_prompts.size() && !m_prompts[index].references.empty())
        set({});
    else
        askForFiles(this, tr("Choose the images that this prompt edits"), set);
}

void PromptList::showReferences() {
    const auto hasAny = [](const SamplePrompt& prompt) { return !prompt.references.empty(); };
    const bool isOffered = m_setup->plan().resolved.maxReferences > 0 || std::ranges::any_of(m_prompts, hasAny);
    for (size_t index = 0; index < m_lines.size(); ++index) {
        QPushButton* chip = m_lines[index].references;
        const bool isSet = index < m_prompts.size() && hasAny(m_prompts[index]);
        chip->setVisible(isOffered && index <= m_prompts.size());
        chip->setChecked(isSet);
        chip->setToolTip(
            isSet
                ? plainTooltip(tr("Edits %1. Click to do without.").arg(toQt(join(m_prompts[index].references, ", "))))
                : tr("Choose the images that this prompt edits"));
    }
}

void PromptList::submit() {
    m_setup->setPrompts(withoutBlank(m_prompts));
}

void PromptList::showRecipe() {
    const PreviewSettings& preview = m_setup->choices().recipe().preview;
    if (withoutBlank(preview.prompts) != withoutBlank(m_prompts)) {
        m_prompts = preview.prompts;
        showLines(true);
    }
    showReferences();
    showOtherSamples();
}

void PromptList::showOtherSamples() {
    const Recipe& recipe = m_setup->choices().recipe();
    const PreviewSettings& preview = recipe.preview;
    const std::vector<std::string> scenes =
        fillScenes(preview.scenes, triggerOf(recipe.data, m_setup->data().dataset()));
    QStringList others;
    if (!scenes.empty())
        others << tr("%1 that your images do not show").arg(toQt(counted(std::ssize(scenes), "scene")));
    if (preview.images > 0)
        others << tr("%1 from the dataset")
                      .arg(toQt(counted(preview.images, recipe.teachesEditing() ? "pair" : "caption")));
    QStringList sentences;
    if (!others.isEmpty())
        sentences << tr("Also sampled: %1.").arg(others.join(tr(", and ")));
    if (scenes.size() < preview.scenes.size())
        sentences << tr("Give trigger words to also sample scenes that your images do not show.");
    if (preview.guidance <= 1 &&
        std::ranges::any_of(preview.prompts, [](const SamplePrompt& each) { return each.negative.has_value(); }))
        sentences << tr("A negative needs a CFG scale above 1, under Samples.");
    m_others->setText(preview.everySteps > 0 ? sentences.join(' ') : tr("Samples are turned off."));
    m_others->setToolTip(scenes.empty() ? QString() : plainTooltip(toQt(join(scenes, "\n"))));
}

void PromptList::showLines(bool withTexts) {
    while (m_lines.size() <= m_prompts.size())
        addLine();
    for (size_t index = 0; index < m_lines.size(); ++index) {
        const Line& line = m_lines[index];
        const SamplePrompt prompt = index < m_prompts.size() ? m_prompts[index] : SamplePrompt();
        const auto show = [&](QLineEdit* field, const std::string& text) {
            field->setVisible(index <= m_prompts.size());
            if (withTexts && field->text() != toQt(text)) {
                field->setText(toQt(text));
                field->setCursorPosition(0);
            }
        };
        show(line.text, prompt.text);
        show(line.negative, prompt.negative.value_or(""));
        for (size_t place = 0; const PromptNumber& number : promptNumbers()) {
            const AutoNumber value = prompt.*number.member;
            show(line.numbers[place++], value ? toText(*value) : "");
        }
        line.remove->setVisible(index < m_prompts.size());
    }
    showReferences();
}

} // namespace burnish
