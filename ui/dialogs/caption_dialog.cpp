#include "ui/dialogs/caption_dialog.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "ui/data/captioner_picker.h"
#include "ui/data/thumbnail_cache.h"
#include "ui/dialogs/dialog.h"

#include <QFormLayout>

namespace burnish {
namespace {

constexpr int thumbnailSide = 144;
constexpr std::array captionGoals{Goal::Subject, Goal::Style, Goal::Full}; // In the order of their box.

CaptionerChoice initialChoice(const Workspace& workspace, const std::string& offeredModel) {
    const std::optional<CaptionRequest>& last = workspace.captionWriter.lastRequest();
    CaptionerChoice choice = offeredModel.empty() ? workspace.preferences.captioner() : CaptionerChoice{offeredModel};
    choice.server.key = last && last->captioner.server.url == choice.server.url ? last->captioner.server.key
                                                                                : environmentVariable(chatKeyVariable);
    const std::string& devices = workspace.controller.devices();
    choice.device = devices.substr(0, devices.find(','));
    return choice;
}

} // namespace

CaptionDialog::CaptionDialog(QWidget* parent, Workspace& workspace, std::vector<size_t> selection,
                             const std::string& offeredModel)
    : QDialog(parent), m_workspace(workspace), m_selection(std::move(selection)),
      m_picker(new CaptionerPicker(initialChoice(workspace, offeredModel), workspace.preferences.comfyFolder())),
      m_goal(comboBox(tr("Goal"), "captionGoal",
                      {tr("A subject: describe all but its looks"), tr("A style: describe all but the style"),
                       tr("A full fine-tune: describe everything")})),
      m_length(comboBox(tr("Length"), "captionLength", {tr("Short, for SD and SDXL"), tr("Long, for today's models")})),
      m_trigger(lineEdit(tr("A rare word and a class, such as zxy dog"), "captionTrigger")),
      m_instruction(named(new QPlainTextEdit, "instruction", tr("Instruction"))),
      m_threshold(named(new QDoubleSpinBox, "threshold", tr("Threshold"))),
      m_onlySelected(
          checkBox(tr("Only the %1 selected").arg(toQt(counted(std::ssize(m_selection), "image"))), "onlySelected")),
      m_overwrite(checkBox(tr("Replace existing captions"), "overwrite")),
      m_passedOver(named(paragraph({}, "quiet"), "passedOver")), m_thumbnail(centred(label())),
      m_trial(readOnlyText(tr("Trial caption"), "trialCaption", "")),
      m_try(button(tr("Try on this image"), "tryCaption")), m_form(new QFormLayout) {
    const Goal goal = workspace.setup.choices().recipe().goal;
    const CaptionRequest last = workspace.captionWriter.lastRequest().value_or(CaptionRequest());
    const bool isResuming = workspace.captionWriter.isUnfinished();
    const Goal initialGoal = goal != Goal::Auto && !isResuming ? goal : last.goal;
    m_goal->setCurrentIndex(static_cast<int>(std::ranges::find(captionGoals, initialGoal) - captionGoals.begin()) % 3);
    const bool hasChosenModel = workspace.setup.model() != starterModel; // Many caption before they choose one.
    m_length->setCurrentIndex(static_cast<int>(
        hasChosenModel && !isResuming ? workspace.setup.plan().resolved.tokens.captionLength() : last.length));
    m_threshold->setRange(0.01, 0.99);
    m_threshold->setSingleStep(0.05);
    m_threshold->setValue(last.threshold);
    m_instruction->setPlainText(toQt(last.prompt));
    m_instruction->document()->setModified(!last.prompt.empty());
    m_onlySelected->setChecked(m_selection.size() > 1);
    m_overwrite->setChecked(last.overwrite && isResuming);
    layOutFields();

    connect(m_picker, &CaptionerPicker::changed, this, &CaptionDialog::refresh);
    connect(m_trigger, &QLineEdit::textChanged, this, &CaptionDialog::refresh);
    for (const QComboBox* box : {m_goal, m_length})
        connect(box, &QComboBox::currentIndexChanged, this, [this] {
            m_instruction->document()->setModified(false);
            refresh();
        });
    for (const QCheckBox* box : {m_onlySelected, m_overwrite})
        connect(box, &QCheckBox::toggled, this, &CaptionDialog::findTargets);
    connect(&workspace.setup.data(), &DatasetDocument::aboutToClose, this, &QDialog::reject);
    connect(&workspace.controller, &RunController::sessionStarted, this, &QDialog::reject);
    connect(m_try, &QPushButton::clicked, this, &CaptionDialog::tryOnSample);
    connect(&m_trying, &BackgroundJob::failed, this,
            [this](const Error& error) { showTrial(toSentence(error.withRemedy()), "field-warning"); });
    connect(&m_trying, &BackgroundJob::progressed, this, [this](int done, int total) {
        m_trial->setPlaceholderText(total > 1 ? tr("Getting the model ready: %L1 %").arg(100LL * done / total)
                                              : tr("Writing…"));
    });
    findTargets();
}

// Giving back a model's memory takes a while.
CaptionDialog::~CaptionDialog() {
    QThreadPool::globalInstance()->start([session = std::move(m_session)] {});
}

void CaptionDialog::layOutFields() {
    setStyleClass(m_instruction, "field");
    m_instruction->setTabChangesFocus(true);
    m_instruction->setFixedHeight(5 * fontMetrics().lineSpacing());
    m_instruction->setToolTip(
        tr("[trigger] becomes the trigger words. Choosing a goal or a length puts its instruction back."));
    m_threshold->setToolTip(tr("The least probability of a tag. A lower one gives more tags, and more wrong ones."));
    m_onlySelected->setHidden(m_selection.empty());
    m_thumbnail->setFixedSize(thumbnailSide, thumbnailSide);
    m_trial->setFixedHeight(thumbnailSide - 38);
    m_trial->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    QPushButton* another = button(tr("Next image"), "nextSample");
    for (QPushButton* each : {m_try, another})
        each->setAutoDefault(false);
    connect(another, &QPushButton::clicked, this, [this] {
        ++m_sample;
        showSample();
    });

    m_form->setHorizontalSpacing(16);
    m_form->setVerticalSpacing(8);
    for (const auto& [title, field] : std::initializer_list<std::pair<QString, QWidget*>>{
             {tr("Model"), m_picker},
             {tr("Goal"), m_goal},
             {tr("Length"), m_length},
             {tr("Trigger"), m_trigger},
             {tr("Instruction"), m_instruction},
             {tr("Threshold"), m_threshold},
             {tr("Try"),
              widgetWithLayout(row({m_thumbnail, Grow{column({m_trial, row({m_try, another, Grow()}, 8)}, 6)}}))},
             {{}, widgetWithLayout(column({row({m_overwrite, m_onlySelected, Grow()}, 20), m_passedOver}, 6))}}) {
        QLabel* name = label(title);
        name->setFixedHeight(title.isEmpty() ? 0 : 32); // Level with its field.
        m_form->addRow(name, field);
    }
    layOutDialog(*this, tr("Write captions"), m_form, {{{}, "write", [this] { write(); }}});
    static_cast<QBoxLayout*>(layout())->addStrut(640);
    layout()->setSizeConstraint(QLayout::SetFixedSize);
}

std::vector<CaptionTarget> CaptionDialog::withTypedTrigger(std::vector<CaptionTarget> targets) const {
    for (CaptionTarget& target : targets)
        if (target.trigger.empty() && !target.isRegularisation)
            target.trigger = m_trigger->text().simplified().toStdString();
    return targets;
}

QString CaptionDialog::defaultInstruction() const {
    const bool hasTrigger =
        !m_trigger->text().trimmed().isEmpty() ||
        std::ranges::any_of(m_found.targets, [](const auto& each) { return !each.trigger.empty(); });
    return toQt(captionInstruction(captionGoals.at(m_goal->currentIndex()), hasTrigger,
                                   static_cast<CaptionLength>(m_length->currentIndex())));
}

CaptionRequest CaptionDialog::request() const {
    return {.captioner = m_picker->choice().value(),
            .prompt =
                m_instruction->document()->isModified() ? m_instruction->toPlainText().trimmed().toStdString() : "",
            .goal = captionGoals.at(m_goal->currentIndex()),
            .length = static_cast<CaptionLength>(m_length->currentIndex()),
            .threshold = m_threshold->value(),
            .overwrite = m_overwrite->isChecked()};
}

void CaptionDialog::findTargets() {
    const Dataset& dataset = m_workspace.setup.data().dataset();
    m_found = findCaptionTargets(dataset, m_overwrite->isChecked(),
                                 m_onlySelected->isChecked() ? m_selection : std::vector<size_t>());
    const auto isCurrent = [&](const CaptionTarget& target) {
        return !m_selection.empty() && target.image.path == dataset.images.at(m_selection.front()).file.path;
    };
    m_sample = std::ranges::find_if(m_found.targets, isCurrent) - m_found.targets.begin();
    m_passedOver->setText(m_overwrite->isChecked()
                              ? tr("Undo puts them back. %1").arg(toQt(describePassedOver(m_found)))
                              : toQt(describePassedOver(m_found)));
    showSample();
}

void CaptionDialog::refresh() {
    if (!m_instruction->document()->isModified())
        m_instruction->setPlainText(defaultInstruction());
    const auto showRow = [this](QWidget* field, bool shown) {
        field->setVisible(shown);
        m_form->labelForField(field)->setVisible(shown);
    };
    for (QWidget* field : std::initializer_list<QWidget*>{m_goal, m_length, m_instruction})
        showRow(field, m_picker->mayWriteProse());
    showRow(m_threshold, m_picker->mayWriteTags());
    showRow(m_trigger, std::ranges::any_of(m_found.targets, [](const CaptionTarget& target) {
                return target.trigger.empty() && !target.isRegularisation;
            }));

    const bool isReady = m_picker->choice() && !m_found.targets.empty();
    const auto verb = [&](const QString& plain, const QString& afterDownload, const QString& remote) {
        return m_picker->downloads() ? afterDownload : m_picker->remoteHost().isEmpty() ? plain : remote;
    };
    auto* write = findChild<QPushButton*>("write");
    write->setEnabled(isReady);
    write->setText(verb(tr("Write %1"), tr("Download and write %1"), tr("Send the images and write %1"))
                       .arg(toQt(counted(std::ssize(m_found.targets), "caption"))));
    m_try->setEnabled(isReady && !m_trying.isRunning());
    m_try->setText(verb(tr("Try on this image"), tr("Download and try"), tr("Send and try")));
}

void CaptionDialog::showSample() {
    m_trying.cancel();
    showTrial({}, "field");
    m_thumbnail->clear();
    if (m_found.targets.empty())
        return;
    m_sample %= m_found.targets.size();
    const qreal ratio = devicePixelRatioF();
    m_loadingThumbnail.start([=, file = m_found.targets[m_sample].image](
                                 const auto&) { return renderCrop(file, {}, std::lround(thumbnailSide * ratio)); },
                             [this, ratio](QImage image) {
                                 image.setDevicePixelRatio(ratio);
                                 m_thumbnail->setPixmap(QPixmap::fromImage(image));
                             });
}

void CaptionDialog::showTrial(const QString& text, const char* styleClass) {
    setStyleClass(m_trial, styleClass);
    m_trial->setPlainText(text);
    m_trial->setPlaceholderText(m_trying.isRunning() ? tr("Getting the model ready…") : tr("A trial is not saved."));
    refresh();
}

void CaptionDialog::tryOnSample() {
    m_trying.start(
        [session = m_session, request = request(),
         target = withTypedTrigger({m_found.targets.at(m_sample)}).front()](const BackgroundJob::Progress& progress) {
            return session->tryOn(
                request, target,
                {.notify = [](const Notice&) {},
                 .onProgress = [&](const std::string&, int64_t done, int64_t total) { progress(done, total); }});
        },
        [this](const std::string& caption) { showTrial(toQt(caption), "field"); });
    showTrial({}, "field");
}

// A trigger that was typed here goes to the datasets too, for their sample prompts.
void CaptionDialog::write() {
    m_trying.cancel();
    RunSetup& setup = m_workspace.setup;
    const CaptionRequest chosen = request();
    std::vector<CaptionTarget> targets = withTypedTrigger(m_found.targets);
    std::set<size_t> datasets;
    for (size_t index = 0; index < targets.size(); ++index)
        if (targets[index].trigger != m_found.targets[index].trigger)
            datasets.insert(targets[index].source);
    for (const size_t dataset : datasets)
        setup.editDatasets(
            dataset, 1, [this](DataSource& source) { source.trigger = m_trigger->text().simplified().toStdString(); });
    m_workspace.preferences.setCaptioner(chosen.captioner);
    m_workspace.captionWriter.start(chosen, std::move(targets), m_session);
}

} // namespace burnish
