#include "ui/data/data_header.h"

#include "core/text.h"
#include "data/dataset_report.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QProgressBar>

namespace burnish {
namespace {

QString describeCaptions(const Dataset& dataset) {
    const int64_t uncaptioned = dataset.uncaptionedCount();
    if (uncaptioned == 0)
        return DataHeader::tr("all with captions");
    const bool anyEmpty = std::ranges::any_of(
        dataset.images, [](const DatasetImage& image) { return !image.leftOut && image.caption().empty(); });
    return (anyEmpty ? DataHeader::tr("%L1 with no caption") : DataHeader::tr("%L1 with trigger words alone"))
        .arg(uncaptioned);
}

} // namespace

DataHeader::DataHeader(RunSetup& setup, const RunController& controller)
    : m_setup(setup), m_controller(controller), m_summary(named(paragraph({}, "heading"), "dataSummary")),
      m_plan(named(paragraph({}, "quiet"), "plan")),
      m_starterHint(paragraph(tr("The starter learns small, 64 px copies of your images. For full-size work, choose "
                                 "a larger model under Model."),
                              "warning")),
      m_progress(progressBar(tr("Progress"))), m_cancel(button(tr("Cancel"), "cancelScan")),
      m_reload(button(tr("Reload"), "reload")), m_writeCaptions(button(tr("Write captions…"), "writeCaptions")) {
    m_reload->setShortcut(QKeySequence::Refresh);
    m_reload->setToolTip(tr("Read the files again (F5)"));
    QPushButton* folder = button(tr("Add folder…"), "another");
    QPushButton* files = button(tr("Add files…"), "otherFiles");
    files->setToolTip(tr("Choose images, an archive, Parquet, a table of captions or a dataset file"));
    setLayout(column({row({Grow{column({m_summary, m_plan, m_starterHint}, 2)},
                           row({m_writeCaptions, m_cancel, m_reload, folder, files}, 8)}),
                      m_progress},
                     8));

    connect(m_writeCaptions, &QPushButton::clicked, this, &DataHeader::captionsRequested);
    connect(&setup, &RunSetup::changed, this, &DataHeader::showCaptionsButton);
    connect(&controller, &RunController::stateChanged, this, &DataHeader::showCaptionsButton);
    connect(folder, &QPushButton::clicked, this, &DataHeader::folderRequested);
    connect(files, &QPushButton::clicked, this, &DataHeader::filesRequested);
    connect(m_cancel, &QPushButton::clicked, &setup, &RunSetup::revertDatasets);
    connect(m_reload, &QPushButton::clicked, &setup.data(), &DatasetDocument::reload);
    connect(&setup, &RunSetup::changed, this, &DataHeader::showSummary);
    connect(&setup.data(), &DatasetDocument::progressed, this, &DataHeader::showProgress);
    connect(&setup.data(), &DatasetDocument::closed, this, [this] { showProgress(0, 0); });
}

void DataHeader::showProgress(int done, int total) {
    m_progress->setRange(0, total);
    m_progress->setValue(done);
    m_plan->setText(total > 0 ? tr("%L1 of %L2").arg(done).arg(total) : tr("Listing the files"));
}

// A captioning model could take the memory that a run needs.
bool DataHeader::canWriteCaptions() const {
    const bool isBusy = m_setup.data().isScanning() || m_setup.editor().isSaving() || m_setup.editor().isCaptioning();
    return !m_setup.data().images().empty() && !isBusy && !m_controller.isTraining();
}

void DataHeader::showCaptionsButton() {
    const Dataset& dataset = m_setup.data().dataset();
    m_writeCaptions->setEnabled(canWriteCaptions());
    m_writeCaptions->setToolTip(m_controller.isTraining() ? tr("Not while a run trains")
                                                          : tr("Have a model describe or tag the images"));
    setStyleClass(m_writeCaptions, dataset.uncaptionedCount() > 0 ? "primary" : "");
}

void DataHeader::showSummary() {
    const bool scanning = m_setup.data().isScanning() || (m_setup.isChecking() && m_setup.data().images().empty());
    m_progress->setVisible(scanning);
    m_cancel->setVisible(scanning);
    m_reload->setVisible(!scanning);
    m_reload->setEnabled(!m_setup.editor().isSaving());
    const Dataset& dataset = m_setup.data().dataset();
    const auto isLarge = [](const DatasetImage& image) { return image.info.size.width > 128; };
    m_starterHint->setVisible(m_setup.model() == starterModel && std::ranges::any_of(dataset.images, isLarge));
    if (scanning) {
        m_summary->setText(tr("Checking images…"));
        return;
    }
    const int64_t regularisation = dataset.regularisationCount();
    const int64_t used = std::ranges::count(dataset.images, false, &DatasetImage::leftOut) - regularisation;
    QStringList parts{toQt(counted(used, m_setup.choices().recipe().teachesEditing() ? "pair" : "image"))};
    if (regularisation > 0)
        parts.front() = tr("%1 and %2").arg(parts.front(), toQt(counted(regularisation, "regularisation image")));
    if (!dataset.images.empty())
        parts << describeCaptions(dataset);
    const int64_t unpaired = std::ssize(dataset.findings.unpaired);
    if (unpaired > 0)
        parts << toQt(counted(unpaired, "unpaired image"));
    if (const int64_t others = std::ssize(dataset.findings.problems) - unpaired; others > 0)
        parts << toQt(counted(others, unpaired > 0 ? "other problem" : "problem"));
    m_summary->setText(parts.join(", "));
    setStyleClass(m_plan, m_setup.problem() || m_setup.refusal() ? "invalid" : "quiet");
    if (const std::optional<Error> problem = m_setup.problem();
        problem && (problem->isAbout("data") || dataset.images.empty()))
        m_plan->setText(toSentence(problem->withRemedy()));
    else if (problem)
        m_plan->setText(tr("Start is waiting for a change on the Set up page. %1").arg(toSentence(problem->problem())));
    else if (const std::optional<Error>& refusal = m_setup.refusal())
        m_plan->setText(tr("%1 The Set up page says what to change.").arg(toSentence(refusal->problem())));
    else
        m_plan->setText(toQt(describePlan(m_setup.plan().resolved.recipe,
                                          m_setup.length() ? m_setup.length()->itemsPerEpoch : 0, used)));
}

} // namespace burnish
