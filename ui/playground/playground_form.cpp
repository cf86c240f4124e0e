#include "ui/playground/playground_form.h"

#include "core/text.h"
#include "session/setup_queries.h"
#include "ui/playground/reference_list.h"
#include "ui/playground/sampling_fields.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"

#include <QPlainTextEdit>
#include <cmath>

namespace burnish {

PlaygroundForm::PlaygroundForm(RunLibrary& library)
    : m_library(&library), m_picker(named(new CheckpointPicker(library), {}, tr("Runs and checkpoints"))),
      m_prompts(named(new QPlainTextEdit, "playPrompt", tr("Prompts, one on each line"))),
      m_references(new ReferenceList), m_seeds(lineEdit(tr("Seeds"), "playSeed")),
      m_strengths(lineEdit(tr("Strengths"), "strengths")), m_sampling(new SamplingFields),
      m_help(named(paragraph(), "playHelp")), m_generate(button({}, "generate", "primary")),
      m_contactSheet(button(tr("Contact sheet"), "contactSheet")) {
    setStyleClass(m_prompts, "field");
    m_prompts->setTabChangesFocus(true);
    m_prompts->setMinimumHeight(48);
    m_prompts->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Ignored);
    m_picker->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Ignored);
    m_picker->setMinimumHeight(52);
    m_seeds->setText("1");
    m_strengths->setText("1");
    m_contactSheet->setToolTip(tr("Generates with checkpoints from across the run, at several strengths"));
    QPushButton* more = button(tr("Sampling settings"), "samplingSettings", "chip");
    more->setCheckable(true);
    more->setIcon(themedIcon("chevron"));
    m_sampling->hide();
    setStyleClass(this, "card");
    setLayout(
        padded(column({Grow{titledField(m_picker), 5}, Grow{titledField(m_prompts), 2}, m_references,
                       column({row({Grow{titledField(m_seeds), 2}, Grow{titledField(m_strengths), 3}}, 8), m_help}, 3),
                       row({more, Grow()}), m_sampling, row({Grow{m_contactSheet}, Grow{m_generate}}, 8)},
                      8),
               16, 12));

    connect(more, &QPushButton::toggled, m_sampling, &QWidget::setVisible);
    connect(m_picker, &CheckpointPicker::changed, this, &PlaygroundForm::refresh);
    connect(&library, &RunLibrary::listed, this, &PlaygroundForm::suggestPrompts);
    connect(m_picker, &CheckpointPicker::changed, this, [this] {
        if (!m_isComparisonDue)
            suggestPrompts();
    });
    connect(&m_suggesting, &BackgroundJob::failed, this, [this](const Error& error) {
        m_isComparisonDue = false;
        emit failed(error);
    });
    connect(m_prompts, &QPlainTextEdit::textChanged, this, &PlaygroundForm::refresh);
    connect(m_sampling, &SamplingFields::changed, this, &PlaygroundForm::refresh);
    connect(m_generate, &QPushButton::clicked, this, [this] { emit submitted(grid()); });
    connect(m_contactSheet, &QPushButton::clicked, this, &PlaygroundForm::generateContactSheet);
    for (const QLineEdit* field : {m_seeds, m_strengths})
        connect(field, &QLineEdit::textChanged, this, &PlaygroundForm::refresh);
    for (const QLineEdit* field : findChildren<QLineEdit*>())
        connect(field, &QLineEdit::returnPressed, m_generate, &QPushButton::click);
    refresh();
}

void PlaygroundForm::compare(const std::vector<fs::path>& runsOrCheckpoints) {
    m_isComparisonDue = true;
    m_suggesting.cancel();
    m_suggestedFor.clear();
    m_picker->tickOnly(runsOrCheckpoints);
    m_library->refresh();
}

void PlaygroundForm::addReferences(const std::vector<fs::path>& files) {
    m_references->add(files);
}

void PlaygroundForm::suggestPrompts() {
    const std::vector<XyGrid::Checkpoint> ticked = m_picker->ticked();
    m_isComparisonDue &= !ticked.empty();
    if (ticked.empty() || std::exchange(m_suggestedFor, runOf(ticked.front().folder)) == runOf(ticked.front().folder))
        return;
    m_suggesting.start([run = RunFolder{m_suggestedFor}](const auto&) { return suggestedPrompts(run); },
                       [this](const std::vector<SuggestedPrompt>& prompts) {
                           QStringList lines;
                           for (const SuggestedPrompt& suggested : prompts) {
                               lines << toQt(suggested.prompt.text).simplified();
                               m_suggestions[lines.back()] = suggested;
                           }
                           m_references->suggest(prompts.front().prompt.references);
                           if (!m_seeds->isModified())
                               m_seeds->setText(QString::number(prompts.front().prompt.seed.value_or(1)));
                           if (!m_prompts->document()->isModified())
                               m_prompts->setPlainText(lines.join('\n'));
                           if (std::exchange(m_isComparisonDue, false) && isVisible())
                               m_generate->click();
                       });
}

XyGrid PlaygroundForm::grid() const {
    XyGrid asked{.checkpoints = m_picker->ticked(),
                 .strengths = parseNumbers(m_strengths->text(), -maxStrength, maxStrength),
                 .settings = m_sampling->settings().value_or(SampleRequest()),
                 .suggestions = m_suggestions};
    asked.settings.references = m_references->files();
    if (m_references->isModified())
        for (auto& [text, suggested] : asked.suggestions)
            suggested.prompt.references.clear();
    for (const QString& line : m_prompts->toPlainText().split('\n'))
        if (!line.trimmed().isEmpty())
            asked.prompts << line.trimmed();
    if (asked.prompts.isEmpty())
        asked.prompts << QString();
    const std::vector<double> seeds = parseNumbers(QString(m_seeds->text()).replace(',', ' '), 0, 0x1p53);
    if (std::ranges::all_of(seeds, [](double seed) { return seed == std::floor(seed); }))
        asked.seeds.assign(seeds.begin(), seeds.end());
    return asked;
}

QString PlaygroundForm::faultOf(const XyGrid& asked) const {
    constexpr double maxImages = 256;
    if (asked.seeds.empty())
        return tr("Give the seeds as whole numbers, with spaces between.");
    if (asked.strengths.empty())
        return tr("Give strengths from −%1 to %1, with spaces between and a point for decimals.").arg(maxStrength);
    if (!m_sampling->settings())
        return tr("Correct the sampling setting that is marked.");
    if (static_cast<double>(asked.checkpoints.size() * asked.prompts.size() * asked.seeds.size() *
                            asked.strengths.size()) > maxImages)
        return tr("A grid holds up to %L1 images. Compare fewer at once.").arg(maxImages);
    return {};
}

// Keeps the checkpoints or strengths if the user has already chosen several.
void PlaygroundForm::generateContactSheet() {
    if (m_picker->ticked().size() < 2)
        m_picker->tickSpread(5);
    if (grid().strengths.size() < 2)
        m_strengths->setText("0.5, 0.75, 1, 1.25");
    m_generate->click();
}

void PlaygroundForm::refresh() {
    const XyGrid asked = grid();
    const QString fault = faultOf(asked);
    setStyleClass(m_seeds, asked.seeds.empty() ? "wrong" : "");
    setStyleClass(m_strengths, asked.strengths.empty() ? "wrong" : "");
    setStyleClass(m_help, fault.isEmpty() ? "help" : "invalid");
    m_help->setText(fault.isEmpty() ? tr("Give several to compare them. Strength 0 is the base model.") : fault);
    m_generate->setEnabled(fault.isEmpty() && !asked.checkpoints.empty());
    m_generate->setText(m_generate->isEnabled() && asked.imageCount() > 1 ? tr("Generate %L1").arg(asked.imageCount())
                                                                          : tr("Generate"));
    m_contactSheet->setEnabled(!asked.checkpoints.empty());
}

} // namespace burnish
