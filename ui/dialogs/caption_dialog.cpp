#include "ui/dialogs/caption_dialog.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "ui/data/caption_trial.h"
#include "ui/data/captioner_picker.h"
#include "ui/dialogs/dialog.h"

#include <QFormLayout>

namespace burnish {
namespace {

constexpr std::array captionGoals{Goal::Subject, Goal::Style, Goal::Full}; // In the order of their box.

CaptionerChoice initialChoice(const Workspace& workspace, const std::string& offeredModel) {
    const std::optional<CaptionRequest>& last = workspace.captionWriter.lastRequest();
    const QVariantMap stored = workspace.preferences.captionSettings();
    CaptionerChoice choice{offeredModel};
    if (offeredModel.empty())
        choice = {stored["model"].toString().toStdString(), {stored["server"].toString().toStdString()}};
    choice.server.key = last && last->captioner.server.url == choice.server.url ? last->captioner.server.key
                                                                                : environmentVariable(chatKeyVariable);
    const std::string devices = workspace.controller.place().localDevices();
    choice.device = devices.substr(0, devices.find(','));
    return choice;
}

} // namespace

CaptionDialog::CaptionDialog(QWidget* parent, Workspace& workspace, const Scope& scope)
    : QDialog(parent), m_workspace(workspace), m_selection(scope.images),
      m_picker(new CaptionerPicker(initialChoice(workspace, scope.offeredModel), workspace.preferences.comfyFolder())),
      m_goal(comboBox(tr("Goal"), "captionGoal",
                      {tr("A subject: describe all but its looks"), tr("A style: describe all but the style"),
                       tr("A full fine-tune: describe everything")})),
      m_length(comboBox(tr("Length"), "captionLength", {tr("Short, for SD and SDXL"), tr("Long, for today's models")})),
      m_trigger(lineEdit(tr("A rare word and a class, such as zxy dog"), "captionTrigger")),
      m_instruction(named(new QPlainTextEdit, "instruction", tr("Instruction"))),
      m_instructionNote(named(elidedLabel("help", Qt::ElideRight), "instructionNote")),
      m_reset(button(tr("Reset"), "resetInstruction", "link")),
      m_instructionField(widgetWithLayout(column({m_instruction, row({Grow{m_instructionNote}, m_reset})}, 2))),
      m_threshold(named(new QDoubleSpinBox, "threshold", tr("Threshold"))), m_trial(new CaptionTrial),
      m_onlySelected(checkBox({}, "onlySelected")), m_overwrite(checkBox(tr("Replace existing captions"), "overwrite")),
      m_passedOver(named(paragraph({}, "quiet"), "passedOver")), m_form(new QFormLayout) {
    layOutFields();
    showInitialSettings(scope.resumes);
    findTargets();

    connect(m_picker, &CaptionerPicker::changed, this, &CaptionDialog::refresh);
    connect(m_trigger, &QLineEdit::textChanged, this, &CaptionDialog::showInstruction);
    connect(m_instruction, &QPlainTextEdit::textChanged, this, &CaptionDialog::refresh);
    connect(m_instruction, &QPlainTextEdit::modificationChanged, this, &CaptionDialog::refresh);
    connect(m_threshold, &QDoubleSpinBox::valueChanged, this, &CaptionDialog::refresh);
    for (const QComboBox* box : {m_goal, m_length})
        connect(box, &QComboBox::currentIndexChanged, this, &CaptionDialog::showInstruction);
    connect(m_reset, &QPushButton::clicked, this, [this] {
        m_instruction->document()->setModified(false);
        showInstruction();
    });
    for (const QCheckBox* box : {m_onlySelected, m_overwrite})
        connect(box, &QCheckBox::toggled, this, &CaptionDialog::findTargets);
    connect(m_trial, &CaptionTrial::requested, this, [this] { m_trial->start(request(), typedTrigger()); });
    connect(&workspace.setup.data(), &DatasetDocument::aboutToClose, this, &QDialog::reject);
    connect(&workspace.controller, &RunController::sessionStarted, this, &QDialog::reject);
}

void CaptionDialog::layOutFields() {
    setStyleClass(m_instruction, "field");
    m_instruction->setTabChangesFocus(true);
    m_instruction->setFixedHeight(5 * fontMetrics().lineSpacing());
    m_reset->setAutoDefault(false);
    retainSizeWhenHidden(m_reset);
    m_threshold->setRange(0.01, 0.99);
    m_threshold->setSingleStep(0.05);
    m_threshold->setToolTip(tr("The least probability of a tag. A lower one gives more tags, and more wrong ones."));
    m_onlySelected->setHidden(m_selection.empty());

    m_form->setHorizontalSpacing(16);
    m_form->setVerticalSpacing(8);
    for (const auto& [title, field] : std::initializer_list<std::pair<QString, QWidget*>>{
             {tr("Model"), m_picker},
             {tr("Goal"), m_goal},
             {tr("Length"), m_length},
             {tr("Trigger"), m_trigger},
             {tr("Instruction"), m_instructionField},
             {tr("Threshold"), m_threshold},
             {tr("Try"), m_trial},
             {{}, widgetWithLayout(column({row({m_overwrite, m_onlySelected, Grow()}, 20), m_passedOver}, 6))}}) {
        QLabel* name = label(title);
        name->setFixedHeight(title.isEmpty() ? 0 : 32); // Level with its field.
        m_form->addRow(name, field);
    }
    layOutDialog(*this, tr("Write captions"), m_form, {{{}, "write", [this] { write(); }}});
    static_cast<QBoxLayout*>(layout())->addStrut(640);
    layout()->setSizeConstraint(QLayout::SetFixedSize);
}

// The last job's settings come back for as long as this stays the same.
QString CaptionDialog::setupKey() const {
    const Recipe& recipe = m_workspace.setup.choices().recipe();
    return toQt(concat(recipe.data.front().path, " ", m_workspace.setup.model(), " ", static_cast<int>(recipe.goal)));
}

// Captions are replaced only if the box is ticked anew, or for the very images of a job that replaced them.
void CaptionDialog::showInitialSettings(bool resumes) {
    RunSetup& setup = m_workspace.setup;
    QVariantMap last = m_workspace.preferences.captionSettings();
    if (!resumes && last.value("setup") != setupKey())
        last.clear();
    const Goal goal = setup.choices().recipe().goal;
    const CaptionLength length =
        captionLengthFor(setup.model(), setup.knowsLayers() ? setup.plan().resolved.family : nullptr);
    const auto goalIndex = goal == Goal::Auto ? 0 : std::ranges::find(captionGoals, goal) - captionGoals.begin();
    m_goal->setCurrentIndex(last.value("goal", static_cast<int>(goalIndex)).toInt());
    m_length->setCurrentIndex(last.value("length", static_cast<int>(length)).toInt());
    m_threshold->setValue(last.value("threshold", defaultTagThreshold).toDouble());
    m_instruction->setPlainText(last.value("instruction").toString());
    m_instruction->document()->setModified(!m_instruction->document()->isEmpty());
    m_overwrite->setChecked(resumes && m_workspace.captionWriter.lastRequest().value().overwrite);
    m_onlySelected->setText((resumes ? tr("Only that job's %1") : tr("Only the %1 selected"))
                                .arg(toQt(counted(std::ssize(m_selection), "image"))));
    m_onlySelected->setChecked(resumes || m_selection.size() > 1);

    const Dataset& dataset = setup.data().dataset();
    const CaptionTargets all = findCaptionTargets(dataset, true);
    std::set<std::string> triggers;
    for (const CaptionTarget& target : all.targets)
        if (!target.trigger.empty())
            triggers.insert(target.trigger);
    m_datasetsHaveTriggers = !triggers.empty();
    m_trigger->setText(toQt(all.likelyTrigger));
    if (m_datasetsHaveTriggers && std::ranges::none_of(all.targets, &CaptionTarget::lacksTrigger)) {
        m_trigger->setEnabled(false);
        m_trigger->setPlaceholderText(tr("%1, as on the dataset's card").arg(toQt(join(triggers, "; "))));
    }
    const auto isCurrent = [&](const CaptionTarget& target) {
        return m_selection.empty() ? target.text.empty()
                                   : target.image.path == dataset.images.at(m_selection.front()).file.path;
    };
    m_trial->setImages(all.targets, std::ranges::find_if(all.targets, isCurrent) - all.targets.begin());
}

std::string CaptionDialog::typedTrigger() const {
    return m_trigger->text().simplified().toStdString();
}

CaptionRequest CaptionDialog::request() const {
    const bool isEdited = m_instruction->document()->isModified();
    return {.captioner = m_picker->choice().value_or(CaptionerChoice()),
            .prompt = isEdited ? m_instruction->toPlainText().trimmed().toStdString() : "",
            .goal = captionGoals.at(std::max(0, m_goal->currentIndex())),
            .length = static_cast<CaptionLength>(m_length->currentIndex()),
            .threshold = m_threshold->value(),
            .overwrite = m_overwrite->isChecked()};
}

void CaptionDialog::findTargets() {
    m_found = findCaptionTargets(m_workspace.setup.data().dataset(), m_overwrite->isChecked(),
                                 m_onlySelected->isChecked() ? m_selection : std::vector<size_t>());
    const QString passedOver = toQt(describePassedOver(m_found));
    m_passedOver->setText(m_overwrite->isChecked() ? tr("Undo puts them back. %1").arg(passedOver) : passedOver);
    showInstruction();
}

void CaptionDialog::showInstruction() {
    if (!m_instruction->document()->isModified()) {
        const CaptionRequest asked = request();
        m_instruction->setPlainText(
            toQt(captionInstruction(asked.goal, m_datasetsHaveTriggers || !typedTrigger().empty(), asked.length)));
    }
    refresh();
}

void CaptionDialog::refresh() {
    const auto showRow = [this](QWidget* field, bool shown) {
        field->setVisible(shown);
        m_form->labelForField(field)->setVisible(shown);
    };
    for (QWidget* field : std::initializer_list<QWidget*>{m_goal, m_length, m_instructionField})
        showRow(field, m_picker->mayWriteProse());
    showRow(m_threshold, m_picker->mayWriteTags());

    const bool isEdited = m_instruction->document()->isModified();
    const bool hasTrigger = m_datasetsHaveTriggers || !typedTrigger().empty();
    if (!findPlaceholder(m_instruction->toPlainText().toStdString()).empty())
        m_instructionNote->setText(tr("[trigger] becomes the trigger words."));
    else
        m_instructionNote->setText(
            hasTrigger ? tr("Without [trigger], the trigger words only go in front of each caption.") : "");
    m_reset->setVisible(isEdited);
    m_goal->setEnabled(!isEdited);

    const QString remoteTrial = m_picker->remoteHost().isEmpty() ? tr("Try on this image") : tr("Send and try");
    m_trial->setButton(m_picker->downloads() ? tr("Download and try") : remoteTrial, m_picker->choice().has_value());
    showWriteButton(0);
    m_readingJournal.cancel();
    if (m_overwrite->isChecked() && m_picker->choice())
        m_readingJournal.start([asked = request(), targets = withDefaultTrigger(m_found.targets, typedTrigger()),
                                datasets = m_workspace.setup.choices().recipe().data,
                                journal = m_workspace.setup.editor().journal()](
                                   const auto&) { return countDoneEarlier(asked, targets, datasets, journal); },
                               [this](int64_t done) { showWriteButton(done); });
}

void CaptionDialog::showWriteButton(int64_t doneEarlier) {
    const int64_t count = std::ssize(m_found.targets) - doneEarlier;
    QString captions = count > 0 ? toQt(counted(count, "caption")) : tr("captions");
    if (doneEarlier > 0)
        captions = tr("the remaining %1").arg(captions);
    const QString verb = m_picker->remoteHost().isEmpty() ? tr("Write %1") : tr("Send the images and write %1");
    auto* write = findChild<QPushButton*>("write");
    write->setText((m_picker->downloads() ? tr("Download and write %1") : verb).arg(captions));
    write->setEnabled(m_picker->choice() && !m_found.targets.empty());
}

// A trigger that was typed here goes to the datasets too, for their sample prompts.
void CaptionDialog::write() {
    const CaptionRequest chosen = request();
    m_workspace.preferences.setCaptionSettings({{"setup", setupKey()},
                                                {"model", toQt(chosen.captioner.model)},
                                                {"server", toQt(chosen.captioner.server.url)},
                                                {"goal", m_goal->currentIndex()},
                                                {"length", m_length->currentIndex()},
                                                {"instruction", toQt(chosen.prompt)},
                                                {"threshold", chosen.threshold}});
    std::set<size_t> datasets;
    for (const CaptionTarget& target : m_found.targets)
        if (target.lacksTrigger() && !typedTrigger().empty())
            datasets.insert(target.source);
    for (const size_t dataset : datasets)
        m_workspace.setup.editDatasets(dataset, 1, [this](DataSource& source) { source.trigger = typedTrigger(); });
    m_workspace.captionWriter.start(chosen, withDefaultTrigger(m_found.targets, typedTrigger()),
                                    m_trial->takeSession());
}

} // namespace burnish
