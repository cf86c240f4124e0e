#include "ui/dialogs/model_dialog.h"

#include "core/hub_cache.h"
#include "core/text.h"
#include "hub/download_plan.h"
#include "hub/model_download.h"
#include "recipe/recipe.h"
#include "ui/dialogs/comfy_folder_dialog.h"
#include "ui/dialogs/dialog.h"
#include "ui/dialogs/model_list.h"
#include "ui/widgets/file_dialogs.h"

#include <QProgressBar>

namespace burnish {
namespace {

QString sizeText(uint64_t bytes) {
    return toQt(formatBytes(bytes));
}

// Converts the Hugging Face URL of a model or a file to its hub id.
std::string parseModelId(QString typed) {
    static const QRegularExpression site(R"(^https://(huggingface|hf)\.co/([^?#]*?)/?([?#].*)?$)");
    static const QRegularExpression revision(R"(^([^/]+/[^/]+)/(blob|resolve|tree)/)");
    static const QRegularExpression mainBranch("@main(?=/|$)");
    typed = typed.trimmed();
    if (const QRegularExpressionMatch page = site.match(typed); page.hasMatch())
        typed = QUrl::fromPercentEncoding(page.captured(2).toUtf8()).replace(revision, "\\1@").remove(mainBranch);
    return toPath(typed);
}

} // namespace

ModelDialog::ModelDialog(QWidget* parent)
    : QDialog(parent), m_typed(lineEdit(tr("A Hugging Face id, such as org/name"), "hubId")),
      m_subject(named(elidedLabel("heading", Qt::ElideMiddle), "subject")),
      m_details(named(paragraph({}, "quiet"), "details")), m_progress(progressBar(tr("Download"))) {
    m_details->setAlignment(Qt::AlignTop);
    m_details->setMinimumHeight(3 * fontMetrics().lineSpacing());
    retainSizeWhenHidden(m_progress);

    connect(m_typed, &QLineEdit::textEdited, this, &ModelDialog::onTextEdited);
    connect(&m_download, &BackgroundJob::progressed, this, &ModelDialog::showProgress);
    for (const BackgroundJob* job : {&m_listing, &m_lookUp, &m_download}) {
        connect(job, &BackgroundJob::failed, this, &ModelDialog::showError);
        connect(this, &QDialog::finished, job, &BackgroundJob::cancel);
    }
}

ModelDialog::ModelDialog(QWidget* parent, const std::string& current, Preferences& preferences) : ModelDialog(parent) {
    m_list = new ModelList;
    const auto list = [=, this, &preferences] { listModels(preferences.comfyFolder(), current); };
    QPushButton* comfy =
        choiceButton({tr("ComfyUI's folder…"), "comfyModels", [=, this, &preferences] {
                          askForComfyFolder(this, preferences, list, [this](const Error& error) { showError(error); });
                      }});
    comfy->setAutoDefault(false);
    comfy->setToolTip(tr("Say once where ComfyUI is, and its models are listed"));
    layOut(
        tr("Choose a model"),
        widgetWithLayout(column({Grow{card(column({m_list}))},
                                 row({Grow{manualEntryRow(tr("Models (*.safetensors *.gguf *.ckpt)"))}, comfy}, 8)})));
    resize(780, 640);

    connect(m_list->selectionModel(), &QItemSelectionModel::selectionChanged, this, &ModelDialog::onSelectionChanged);
    connect(m_list, &ModelList::doubleClicked, this, [this] {
        if (m_candidate && m_candidate->isPresent)
            accept();
    });
    list();
    m_list->setFocus();
}

void ModelDialog::listModels(const fs::path& comfyFolder, const std::string& current) {
    m_listing.start([comfyFolder](const auto&) { return readModelCatalogue(comfyFolder); },
                    [this, current](const ModelCatalogue& catalogue) {
                        m_list->showCatalogue(catalogue);
                        if (m_typed->text().isEmpty())
                            m_list->select(current);
                    });
}

ModelDialog::ModelDialog(QWidget* parent, const QString& title, const std::string& suggested) : ModelDialog(parent) {
    m_typed->setText(toQt(suggested));
    layOut(title, widgetWithLayout(manualEntryRow(
                      tr("Weights and tokenizers (*.safetensors *.gguf *.ckpt *.pt *.bin *.json *.model)"))));
    setMinimumWidth(780);
    m_typed->setFocus();
}

void ModelDialog::layOut(const QString& title, QWidget* choices) {
    m_choices = choices;
    layOutDialog(*this, title, column({Grow{m_choices}, column({m_subject, m_progress, m_details}, 4)}, 16),
                 {{{}, "proceed"}});
    findChild<QPushButton*>("proceed")->setMinimumWidth(180); // Keeps Cancel in place as the text changes.
    refresh();
}

void ModelDialog::accept() {
    if (!m_candidate)
        lookUp();
    else if (m_candidate->isPresent || !m_machine.isEmpty())
        choose(m_candidate->model.base);
    else
        download();
}

ModelDialog::Candidate ModelDialog::candidateFor(const std::string& typed, const BackgroundJob::Progress& progress) {
    if (const fs::path path = resolvePath(typed); isFile(path) || isFolder(path))
        return {{.base = path}, true};
    if (typed == starterModel || isFetched(typed))
        return {{.base = typed}, true};
    if (!isHubId(typed))
        throw badInput(concat("There is nothing at ", typed, "."),
                       "Give a file, a folder, or a Hugging Face id such as org/name.");
    const FetchPlan plan = planFetch(typed, [&] { progress(0, 0); });
    const Licence licence = licenceOf(plan.listing.licence, plan.listing.repository);
    return {{.base = typed, .licence = licence.name, .bytes = plan.bytes(), .licenceTerms = licence.terms}};
}

QLayout* ModelDialog::manualEntryRow(const QString& fileFilter) {
    const auto onChosen = [this](const fs::path& path) { choose(path); };
    const auto askFolder = [=, this] { askForFolder(this, tr("Choose a folder"), onChosen); };
    const auto askFile = [=, this] { askForFile(this, tr("Choose a file"), fileFilter, {}, onChosen); };
    QPushButton* folder = choiceButton({tr("Folder…"), "modelFolder", askFolder});
    QPushButton* file = choiceButton({tr("File…"), "modelFile", askFile});
    for (QPushButton* each : {folder, file})
        each->setAutoDefault(false);
    return row({Grow{m_typed}, folder, file}, 8);
}

void ModelDialog::onSelectionChanged() {
    const std::optional<CatalogueModel> model = m_list->selected();
    if (!model)
        return;
    m_lookUp.cancel();
    m_typed->clear();
    m_candidate = {*model, m_list->isPresent(*model)};
    refresh();
}

void ModelDialog::onTextEdited() {
    m_lookUp.cancel();
    if (m_list != nullptr)
        m_list->clearSelection();
    m_candidate.reset();
    refresh();
}

void ModelDialog::lookUp() {
    m_lookUp.start(
        [typed = parseModelId(m_typed->text())](const auto& progress) { return candidateFor(typed, progress); },
        [this](const Candidate& candidate) {
            m_candidate = candidate;
            if (candidate.isPresent)
                choose(candidate.model.base);
            else
                refresh();
        });
    refresh();
}

void ModelDialog::download() {
    m_download.start(
        [id = m_candidate->model.base](const BackgroundJob::Progress& progress) {
            fetchModel(id, [&](uint64_t done, uint64_t total) {
                progress(static_cast<int64_t>(done / kibibyte), static_cast<int64_t>(total / kibibyte));
            });
            return id;
        },
        [this](const std::string& id) { choose(id); });
    m_progress->setRange(0, 1);
    m_progress->setValue(0);
    refresh();
    setFocus(); // Otherwise focus moves to Cancel, which a second Return would press.
}

void ModelDialog::choose(const std::string& base) {
    emit chosen(base);
    QDialog::accept();
}

void ModelDialog::showProgress(int doneKibibytes, int totalKibibytes) {
    if (totalKibibytes == 0)
        return;
    m_progress->setRange(0, totalKibibytes);
    m_progress->setValue(doneKibibytes);
    m_details->setText(tr("Downloaded %1 of %2. If you cancel, the download resumes next time.")
                           .arg(sizeText(doneKibibytes * kibibyte), sizeText(totalKibibytes * kibibyte)));
}

void ModelDialog::showError(const Error& error) {
    refresh();
    setStyleClass(m_details, "warning");
    m_details->setText(toSentence(error.withRemedy()));
}

void ModelDialog::refresh() {
    const bool isBusy = m_lookUp.isRunning() || m_download.isRunning();
    const bool isHubIdTyped =
        !m_typed->text().isEmpty() && !m_typed->text().startsWith('/') && !m_typed->text().startsWith('~');
    QString action = isHubIdTyped ? tr("Look up") : tr("Use");
    QStringList details;
    if (m_candidate) {
        const CatalogueModel& model = m_candidate->model;
        details = {toQt(model.note), m_list != nullptr ? m_list->fitSentence(model) : ""};
        action =
            m_candidate->isPresent || !m_machine.isEmpty() ? tr("Use") : tr("Download %1").arg(sizeText(model.bytes));
        if (!m_candidate->isPresent)
            details << (model.licence.empty()
                            ? tr("It states no licence.")
                            : tr("Licence: %1. %2").arg(toQt(model.licence), toQt(model.licenceTerms)).trimmed());
        if (!m_candidate->isPresent && !m_machine.isEmpty())
            details << tr("%1 downloads it (%2) when a run starts.").arg(m_machine, sizeText(model.bytes));
        details.removeAll("");
    } else if (isHubIdTyped) {
        details << tr("Look up shows its licence and size, and then you can download it.");
    }
    m_subject->setText(toQt(m_candidate ? m_candidate->model.base : parseModelId(m_typed->text())));
    setStyleClass(m_details, "quiet");
    m_details->setText(isBusy ? tr("Asking Hugging Face…") : details.join('\n'));
    m_progress->setVisible(m_download.isRunning());
    m_choices->setEnabled(!m_download.isRunning());
    auto* proceed = findChild<QPushButton*>("proceed");
    proceed->setText(action);
    proceed->setEnabled(!isBusy && !m_subject->text().isEmpty());
}

} // namespace burnish
