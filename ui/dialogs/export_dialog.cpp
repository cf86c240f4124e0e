#include "ui/dialogs/export_dialog.h"

#include "core/text.h"
#include "ui/dialogs/comfy_folder_dialog.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace burnish {
namespace {

using enum ExportFormat;

constexpr std::array precisions{Precision::Auto, Precision::Fp16, Precision::Bf16, Precision::Fp32};

} // namespace

ExportDialog::ExportDialog(QWidget* parent, fs::path checkpoint, const QString& runName, Preferences& preferences,
                           std::optional<Image> cover)
    : TaskDialog(parent), m_checkpoint(std::move(checkpoint)), m_runName(runName.toStdString()),
      m_preferences(&preferences), m_coverImage(std::move(cover)), m_about(paragraph(tr("Reading…"), "quiet")),
      m_format(comboBox(tr("Format"), "format")),
      m_precision(comboBox(tr("Precision"), "precision",
                           {tr("Usual: fp16 for ComfyUI, otherwise lossless"), "fp16", "bf16", "fp32"})),
      m_ema(checkBox(tr("Export the EMA weights instead of the live ones"), "averaged")),
      m_merge(checkBox(tr("Merge the adapters into the base model"), "merge")),
      m_cover(checkBox(m_coverImage ? tr("Add this image as a cover, for LoRA browsers")
                                    : tr("Add a sample as a cover image, for LoRA browsers"),
                       "cover")),
      m_overwrite(checkBox(tr("Replace an earlier export"), "overwrite")), m_out(lineEdit({}, "out")),
      m_comfy(button(tr("ComfyUI's folder…"), "exportToComfy")), m_reveal(button(tr("Open folder"), "revealExport")) {
    addField(tr("For"), m_format);
    addField(tr("Precision"), m_precision);
    addField({}, m_ema);
    addField({}, m_merge);
    addField({}, m_cover);
    addOutputField(tr("Save as"), m_out, tr("Choose where the export goes"));
    addField({}, widgetWithLayout(row({m_overwrite, Grow(), m_comfy, m_reveal}, 8)));
    layOut(tr("Export from %1").arg(runName), m_about, tr("Export"), [this] { start(); });
    mainButton().setEnabled(false);
    if (!m_coverImage)
        m_cover->setToolTip(
            tr("That of your first prompt, or else of a scene or a caption. To pick one, export from the playground"));
    m_comfy->setAutoDefault(false);
    m_comfy->setToolTip(tr("Say once where ComfyUI is, and exports for it go there"));
    connect(m_comfy, &QPushButton::clicked, this, [this] {
        const auto useIt = [this] {
            m_out->setText({}); // Unlike clear(), this does not count as the user's edit.
            showOutcome({}, "");
            onFormatChanged();
        };
        askForComfyFolder(this, *m_preferences, useIt, [this](const Error& error) { showError(error); });
    });
    m_reveal->setAutoDefault(false);
    m_reveal->setEnabled(false);

    connect(m_reveal, &QPushButton::clicked, this, &ExportDialog::reveal);
    connect(&m_reading, &BackgroundJob::failed, this, &ExportDialog::showError);
    m_reading.start([folder = m_checkpoint](const auto&) { return readManifest(folder); },
                    [this](const Manifest& manifest) { showFormats(manifest); });
}

void ExportDialog::showFormats(const Manifest& manifest) {
    m_isAdapter = manifest.adaptersOnly;
    m_about->setText(
        m_isAdapter
            ? tr("Step %L1 holds adapters, which make a small file to use with the base model.").arg(manifest.step)
            : tr("Step %L1 holds some of the model's own weights.").arg(manifest.step));
    const auto offer = [this](const QString& text, const char* name) { m_format->addItem(text, name); };
    // A1111 and stable-diffusion-burn know only UNets.
    m_holdsOnlyEmbeddings = m_isAdapter && manifest.adapters.empty();
    m_hasTransformer = manifest.baseFingerprints.contains("transformer");
    offer(m_hasTransformer ? tr("ComfyUI") : tr("ComfyUI and A1111"), "comfy");
    if (m_isAdapter) {
        offer(tr("kohya's scripts"), "kohya");
        offer(tr("PEFT"), "peft");
    }
    offer(tr("diffusers"), "diffusers");
    offer(tr("Any tool: the whole model in a single file"), "single-file");
    if (!m_hasTransformer)
        offer(tr("stable-diffusion-burn"), "burn");
    offer(tr("PyTorch: a plain state dict"), "torch");
    if (!m_isAdapter && manifest.draft().model().base == starterModel) // No single-file format can hold its VAE.
        m_format->setCurrentIndex(m_format->findData("diffusers"));
    m_ema->setEnabled(manifest.files.contains(emaFileName));
    connect(m_format, &QComboBox::currentIndexChanged, this, &ExportDialog::onFormatChanged);
    for (const QCheckBox* box : {m_ema, m_merge})
        connect(box, &QCheckBox::toggled, this, &ExportDialog::onFormatChanged);
    onFormatChanged();
    mainButton().setEnabled(true);
}

ExportFormat ExportDialog::format() const {
    return exportFormats().at(m_format->currentData().toString().toStdString());
}

// Where ComfyUI looks for this kind of file, or else among the run's exports.
fs::path ExportDialog::usualFolder() const {
    const fs::path comfy = m_preferences->comfyFolder();
    if (comfy.empty() || format() != Comfy)
        return RunFolder{runOf(m_checkpoint)}.exportsFolder();
    if (m_isAdapter && !m_merge->isChecked())
        return comfy / (m_holdsOnlyEmbeddings ? "models/embeddings" : "models/loras");
    return comfy / (m_hasTransformer ? "models/diffusion_models" : "models/checkpoints");
}

void ExportDialog::onFormatChanged() {
    m_merge->setEnabled(format() == Torch || (m_isAdapter && (format() == Comfy || format() == Diffusers)));
    m_merge->setText(m_isAdapter ? tr("Merge the adapters into the base model")
                                 : tr("Include the rest of the base model"));
    m_precision->setEnabled(format() != Burn);
    m_comfy->setVisible(format() == Comfy);
    if (m_out->isModified())
        return;
    const char* extension = format() == Torch ? ".pt" : ".safetensors";
    fs::path folder = toPath(m_out->text()).parent_path();
    if (folder.empty() || folder == m_suggestedFolder) // One that the user has browsed to stays.
        folder = m_suggestedFolder = usualFolder();
    // The run's own exports are named without the format.
    const bool namesFormat = format() != Comfy || folder == RunFolder{runOf(m_checkpoint)}.exportsFolder();
    m_out->setText(toQt(folder / concat(m_runName, "-", m_checkpoint.filename(),
                                        namesFormat ? "-" + m_format->currentData().toString().toStdString() : "",
                                        m_ema->isChecked() ? "-ema" : "",
                                        m_merge->isEnabled() && m_merge->isChecked() ? "-merged" : "",
                                        isFolderFormat(format()) ? "" : extension)));
}

void ExportDialog::start() {
    // Other tools list only files with this extension.
    const QString name = m_out->text().trimmed();
    if (isSafetensorsFormat(format()) && !name.endsWith(".safetensors") && !name.isEmpty() &&
        !QFileInfo(name).isDir()) {
        m_out->setText(name + ".safetensors");
        m_out->setModified(true);
    }
    const ExportRequest request{.source = m_checkpoint,
                                .format = format(),
                                .out = toPath(m_out->text().trimmed()),
                                .precision =
                                    format() == Burn ? Precision::Auto : precisions.at(m_precision->currentIndex()),
                                .useEma = m_ema->isChecked(),
                                .merge = m_merge->isEnabled() && m_merge->isChecked(),
                                .overwrite = m_overwrite->isChecked(),
                                .withCover = m_cover->isChecked(),
                                .cover = m_coverImage};
    perform(std::bind_front(exportTo, request), [this, out = request.out] {
        m_written = fs::absolute(out);
        m_reveal->setEnabled(true);
    });
}

void ExportDialog::reveal() {
    if (const std::optional<Error> error = openFolder(m_written.parent_path()))
        showError(*error);
}

} // namespace burnish
