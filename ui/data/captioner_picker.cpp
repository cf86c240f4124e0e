#include "ui/data/captioner_picker.h"

#include "core/text.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

#include <QUrl>

namespace burnish {

CaptionerPicker::CaptionerPicker(const CaptionerChoice& initial, const fs::path& comfyFolder)
    : m_initial(initial), m_models(comboBox(tr("Model"), "captionModel")),
      m_path(lineEdit(tr("A model's folder, or ComfyUI's Qwen3-VL file"), "captionModelPath")),
      m_address(lineEdit(tr("Address, as in http://127.0.0.1:8080/v1"), "serverAddress")),
      m_name(lineEdit(tr("Name of its model, if it has several"), "serverModel")),
      m_key(lineEdit(tr("Key, if it needs one. It is not saved"), "serverKey")),
      m_note(named(paragraph(tr("Looking for models…"), "quiet"), "captionModelNote")) {
    QPushButton* folder = button(tr("Folder…"), "captionModelFolder");
    QPushButton* file = button(tr("File…"), "captionModelFile");
    folder->setAutoDefault(false);
    file->setAutoDefault(false);
    m_key->setEchoMode(QLineEdit::Password);
    m_key->setText(toQt(initial.server.key));
    m_address->setText(toQt(initial.server.url));
    m_pathFields = widgetWithLayout(row({Grow{m_path}, folder, file}, 8));
    m_serverFields = widgetWithLayout(column({m_address, row({Grow{m_name}, Grow{m_key}}, 8)}, 8));
    m_note->setAlignment(Qt::AlignTop);
    m_note->setMinimumHeight(2 * fontMetrics().lineSpacing());
    setLayout(column({m_models, m_pathFields, m_serverFields, m_note}, 8));
    m_pathFields->hide();
    m_serverFields->hide();

    const PathCallback showPath = [this](const fs::path& path) { m_path->setText(toQt(path)); };
    connect(folder, &QPushButton::clicked, this,
            [=, this] { askForFolder(this, tr("Choose a model's folder"), showPath); });
    connect(file, &QPushButton::clicked, this,
            [=, this] { askForFile(this, tr("Choose Qwen3-VL's file"), tr("Weights (*.safetensors)"), {}, showPath); });
    connect(m_address, &QLineEdit::textChanged, this, [this](const QString& address) { // A key is for one server.
        const QString earlier = QUrl(toQt(m_initial.server.url)).authority();
        if (!earlier.isEmpty() && !m_key->isModified() && QUrl(address).authority() != earlier)
            m_key->clear();
    });
    connect(m_models, &QComboBox::currentIndexChanged, this, &CaptionerPicker::showChoice);
    for (const QLineEdit* field : {m_path, m_address, m_name, m_key})
        connect(field, &QLineEdit::textChanged, this, &CaptionerPicker::showChoice);
    connect(&m_finding, &BackgroundJob::failed, this,
            [this](const Error& error) { m_note->setText(toSentence(error.withRemedy())); });
    m_finding.start(
        [device = initial.device, comfyFolder](const auto&) { return findCaptionModels(device, comfyFolder); },
        [this](const CaptionModelChoices& found) { showModels(found); });
}

void CaptionerPicker::showModels(const CaptionModelChoices& found) {
    m_found = found;
    QStringList items;
    for (const CaptionModel& model : found.models)
        items << (model.kind == CaptionModelKind::Tagger ? tr("%1 (booru tags)") : "%1").arg(toQt(model.name));
    items.front() = tr("%1 (recommended)").arg(items.front());
    m_models->addItems(items << tr("From a folder or a file") << tr("An OpenAI-compatible server"));

    const auto listed = std::ranges::find(found.models, m_initial.model, &CaptionModel::source);
    if (!m_initial.server.url.empty()) {
        m_name->setText(toQt(m_initial.model));
        m_models->setCurrentIndex(m_models->count() - 1);
    } else if (!m_initial.model.empty()) {
        m_path->setText(listed == found.models.end() ? toQt(m_initial.model) : "");
        m_models->setCurrentIndex(static_cast<int>(listed - found.models.begin()));
    }
}

const CaptionModel* CaptionerPicker::listedModel() const {
    const auto index = static_cast<size_t>(m_models->currentIndex());
    return index < m_found.models.size() ? &m_found.models[index] : nullptr;
}

bool CaptionerPicker::isPath() const {
    return m_models->currentIndex() == std::ssize(m_found.models);
}

bool CaptionerPicker::isServer() const {
    return m_models->currentIndex() > std::ssize(m_found.models);
}

bool CaptionerPicker::mayWriteTags() const {
    return isPath() || !mayWriteProse();
}

bool CaptionerPicker::mayWriteProse() const {
    return listedModel() == nullptr || listedModel()->kind != CaptionModelKind::Tagger;
}

bool CaptionerPicker::downloads() const {
    return listedModel() != nullptr && !listedModel()->isPresent;
}

// A path is made absolute, so that it cannot pass for a hub id, and be downloaded unannounced.
std::optional<CaptionerChoice> CaptionerPicker::choice() const {
    const auto typed = [](const QLineEdit* field) { return field->text().trimmed().toStdString(); };
    if (isServer() && m_isAddressValid)
        return CaptionerChoice{.model = typed(m_name), .server = {typed(m_address), typed(m_key)}};
    if (isPath() && !typed(m_path).empty())
        return CaptionerChoice{.model = resolvePath(typed(m_path)), .device = m_initial.device};
    if (const CaptionModel* model = listedModel())
        return CaptionerChoice{.model = model->source, .device = m_initial.device};
    return std::nullopt;
}

QString CaptionerPicker::describe(const CaptionModel& model) const {
    const QString size = toQt(formatBytes(model.bytes));
    QStringList sentences{model.isPresent ? tr("On this machine, %1.").arg(size)
                                          : tr("A download of %1 from Hugging Face.").arg(size)};
    if (!model.licence.empty())
        sentences << tr("Licence: %1.").arg(toQt(model.licence));
    if (!model.suits(m_found.hardware))
        sentences << (m_found.hardware.hasGpu ? tr("It is too large for this GPU.") : tr("It is slow without a GPU."));
    else if (model.kind == CaptionModelKind::SmolVlm)
        sentences << tr("It runs anywhere, but follows an instruction only loosely.");
    else if (model.kind == CaptionModelKind::Tagger)
        sentences << tr("For illustration, and for models that are prompted with tags.");
    return sentences.join(' ');
}

void CaptionerPicker::showChoice() {
    QString note = tr("Qwen3-VL, SmolVLM or a WD ViT tagger. With a file, Qwen's tokenizer may be downloaded.");
    m_remoteHost.clear();
    m_isAddressValid = false;
    if (const CaptionModel* model = listedModel()) {
        note = describe(*model);
    } else if (isServer() && m_address->text().isEmpty()) {
        note = tr("Such as llama-server, Ollama or LM Studio, with a model that takes images.");
    } else if (isServer()) {
        try {
            m_remoteHost = toQt(remoteHostOf(m_address->text().toStdString()).value_or(""));
            m_isAddressValid = true;
            note = m_remoteHost.isEmpty() ? tr("This address is on this machine.")
                                          : tr("Your images will leave this machine, for %1.").arg(m_remoteHost);
        } catch (const Error& error) {
            note = toSentence(error.withRemedy());
        }
    }
    setStyleClass(m_note, m_remoteHost.isEmpty() ? "quiet" : "warning");
    m_note->setText(note);
    m_pathFields->setVisible(isPath());
    m_serverFields->setVisible(isServer());
    emit changed();
}

} // namespace burnish
