#include "ui/dialogs/import_dialog.h"

#include "core/hub_cache.h"
#include "core/text.h"
#include "session/import_job.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace burnish {

ImportDialog::ImportDialog(QWidget* parent, fs::path file, const std::string& model, fs::path run)
    : TaskDialog(parent), m_file(std::move(file)), m_run(std::move(run)),
      m_contents(named(paragraph(tr("Reading…"), "quiet"), "contents")),
      m_model(lineEdit(tr("A folder, a single file or a hub id"), "base")),
      m_emaFile(lineEdit(tr("Optional: a second file, with the EMA weights"), "averages")),
      m_images(lineEdit(tr("A folder, if you mean to continue training"), "importImages")) {
    m_model->setText(toQt(model));
    addPathField(tr("Base model"), m_model, [this](const auto& onChosen) {
        askForFile(this, tr("Choose the base model"), tr("Models (*.safetensors *.gguf *.ckpt model_index.json)"), {},
                   [=](const fs::path& path) { onChosen(path.extension() == ".json" ? path.parent_path() : path); });
    });
    addPathField(tr("EMA weights"), m_emaFile, [this](const auto& onChosen) {
        askForFile(this, tr("Choose the EMA weights"), tr("Weights (*.safetensors *.ckpt *.pt *.pth *.bin)"), {},
                   onChosen);
    });
    addPathField(tr("Images"), m_images,
                 [this](const auto& onChosen) { askForFolder(this, tr("Choose the images"), onChosen); });
    layOut(tr("Import %1").arg(toQt(m_file.filename())), m_contents, tr("Import"), [this] { start(); });
    mainButton().setEnabled(false);

    connect(&m_reading, &BackgroundJob::failed, this, [this](const Error& error) {
        m_contents->hide();
        showError(error);
    });
    m_reading.start([path = m_file](const auto& progress) { return reportOn(path, 1, progress); },
                    [this](const FileReport& report) { showReport(report); });
}

void ImportDialog::showReport(const FileReport& report) {
    QStringList lines;
    for (const auto& [name, value] : report.overview)
        lines << toQt(concat(name, ": ", value));
    m_contents->setText(lines.join('\n'));
    if (!m_model->isModified() && (report.baseName == starterModel || isHubId(report.baseName)))
        m_model->setText(toQt(report.baseName));
    showOutcome(toSentence(join(report.problems, "\n\n")), "warning");
    mainButton().setEnabled(!report.tensors.empty());
}

void ImportDialog::start() {
    ImportRequest request{.source = m_file, .averages = toPath(m_emaFile->text().trimmed()), .out = m_run};
    request.draft.addLiteral("model.base", toPath(m_model->text().trimmed()), "The base model");
    if (!m_images->text().trimmed().isEmpty())
        request.draft.addData({toPath(m_images->text().trimmed())});
    perform(std::bind_front(importRun, request), [this] {
        mainButton().hide();
        emit imported(m_run);
    });
}

} // namespace burnish
