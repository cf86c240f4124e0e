#include "ui/playground/playground_form.h"

#include "session/setup_queries.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tables.h"

#include <QSpinBox>

namespace burnish {

PlaygroundForm::PlaygroundForm(RunLibrary& library, XyGridModel& sheet)
    : m_sheet(&sheet), m_run(comboBox(tr("Run"), "playRun")), m_prompt(lineEdit(tr("Prompt"), "playPrompt")),
      m_seed(spinBox(tr("Seed"), "playSeed", 0, INT_MAX)), m_strengths(lineEdit(tr("Strengths"), "strengths")),
      m_help(named(paragraph(), "strengthHelp")), m_generate(button(tr("Generate"), "generate", "primary")),
      m_contactSheet(button(tr("Contact sheet"), "contactSheet")) {
    m_prompt->setMaxLength(4000);
    m_seed->setValue(1);
    m_seed->setFixedWidth(84);
    m_strengths->setText("1");
    m_contactSheet->setToolTip(tr("Generates with checkpoints from across the run, at several strengths"));
    const auto titled = [](QWidget* field) {
        return column({label(field->accessibleName(), "quiet"), Grow{field}}, 3);
    };
    setStyleClass(this, "card");
    setLayout(
        padded(column({titled(m_run), Grow{titled(checkList(m_checkpoints, tr("Checkpoints"), "playCheckpoints"))},
                       titled(m_prompt), column({row({titled(m_seed), Grow{titled(m_strengths)}}, 8), m_help}, 3),
                       row({Grow{m_contactSheet}, Grow{m_generate}}, 8)},
                      10),
               16, 12));

    connect(&library, &RunLibrary::listed, this, &PlaygroundForm::showRuns);
    connect(m_run, &QComboBox::activated, this, [this] {
        m_usedRun = m_run->currentData();
        showCheckpoints({});
    });
    connect(&m_checkpoints, &QStandardItemModel::itemChanged, this, &PlaygroundForm::updateEnabled);
    connect(m_strengths, &QLineEdit::textChanged, this, &PlaygroundForm::updateEnabled);
    connect(m_generate, &QPushButton::clicked, this, &PlaygroundForm::generate);
    connect(m_contactSheet, &QPushButton::clicked, this, &PlaygroundForm::generateContactSheet);
    for (const QLineEdit* field : {m_prompt, m_strengths, m_seed->findChild<QLineEdit*>()})
        connect(field, &QLineEdit::returnPressed, m_generate, &QPushButton::click);
    updateEnabled();
}

void PlaygroundForm::showRuns(std::vector<RunSummary> runs) {
    for (RunSummary& run : runs)
        std::erase_if(run.checkpoints, [](const CheckpointSummary& each) { return !each.isWhole(); });
    std::erase_if(runs, [](const RunSummary& run) { return run.checkpoints.empty(); });
    m_runs = std::move(runs);

    m_run->clear();
    for (const RunSummary& run : m_runs)
        m_run->addItem(toQt(run.folder.filename()), toQt(run.folder));
    m_run->setCurrentIndex(hasRuns() ? std::max(0, m_run->findData(m_usedRun)) : -1);
    std::set<fs::path> kept;
    for (const CheckpointSummary& checkpoint : checked())
        kept.insert(checkpoint.folder);
    if (kept.size() == 1 && kept.contains(m_listed.back().folder)) // Keep following the newest.
        kept.clear();
    showCheckpoints(kept);
}

void PlaygroundForm::choose(const fs::path& checkpoint) {
    m_run->setCurrentIndex(m_run->findData(toQt(runOf(checkpoint))));
    m_usedRun = m_run->currentData();
    showCheckpoints({checkpoint});
}

// Checks the newest checkpoint if none of `checked` is listed.
void PlaygroundForm::showCheckpoints(const std::set<fs::path>& checked) {
    m_listed =
        m_run->currentIndex() >= 0 ? m_runs.at(m_run->currentIndex()).checkpoints : std::vector<CheckpointSummary>();
    m_checkpoints.clear();
    const bool anyListed =
        std::ranges::any_of(m_listed, [&](const CheckpointSummary& each) { return checked.contains(each.folder); });
    for (const CheckpointSummary& checkpoint : m_listed) {
        QStringList words{tr("Step %L1").arg(checkpoint.step), checkpoint.best ? tr("best") : QString(),
                          checkpoint.notes.pinned ? tr("pinned") : QString()};
        words.removeAll({});
        auto* item = new QStandardItem(words.join(", "));
        item->setCheckable(true);
        const bool isChecked = anyListed ? checked.contains(checkpoint.folder) : &checkpoint == &m_listed.back();
        item->setCheckState(isChecked ? Qt::Checked : Qt::Unchecked);
        m_checkpoints.appendRow(item);
    }
    suggestPrompt();
    updateEnabled();
}

void PlaygroundForm::suggestPrompt() {
    if (m_run->currentIndex() < 0 || m_prompt->isModified())
        return;
    m_suggesting.start([run = RunFolder{m_runs.at(m_run->currentIndex()).folder}](
                           const auto&) { return suggestedPrompts(run).front(); },
                       [this](const std::string& prompt) {
                           if (!m_prompt->isModified())
                               m_prompt->setText(toQt(prompt));
                       });
}

std::vector<CheckpointSummary> PlaygroundForm::checked() const {
    std::vector<CheckpointSummary> all;
    for (int row = 0; row < m_checkpoints.rowCount(); ++row)
        if (m_checkpoints.item(row)->checkState() == Qt::Checked)
            all.push_back(m_listed.at(row));
    return all;
}

// Keeps the checkpoints or strengths if the user has already chosen several.
void PlaygroundForm::generateContactSheet() {
    constexpr size_t spread = 5;
    if (checked().size() < 2) {
        std::set<fs::path> chosen;
        for (size_t share = 1; share <= spread; ++share)
            chosen.insert(m_listed.at((m_listed.size() * share - 1) / spread).folder);
        showCheckpoints(chosen);
    }
    if (parseStrengths(m_strengths->text()).size() < 2)
        m_strengths->setText("0.5, 0.75, 1, 1.25");
    generate();
}

void PlaygroundForm::generate() {
    m_usedRun = m_run->currentData();
    m_sheet->setPromptIsOwn(m_prompt->isModified());
    m_sheet->generate({.prompt = m_prompt->text().toStdString(), .seed = static_cast<uint64_t>(m_seed->value())},
                      checked(), parseStrengths(m_strengths->text()));
}

void PlaygroundForm::updateEnabled() {
    const bool isInvalid = parseStrengths(m_strengths->text()).empty();
    setStyleClass(m_strengths, isInvalid ? "wrong" : "");
    setStyleClass(m_help, isInvalid ? "invalid" : "help");
    m_help->setText(
        isInvalid
            ? tr("Give up to 12 numbers from −%1 to %1, with spaces between and a point for decimals.").arg(maxStrength)
            : tr("0 is the base model and 1 the checkpoint. Give several to compare them."));
    m_generate->setEnabled(!isInvalid && !checked().empty());
    m_contactSheet->setEnabled(!m_listed.empty());
}

} // namespace burnish
