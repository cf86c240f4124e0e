#include "ui/playground/reference_list.h"

#include "ui/background_job.h"
#include "ui/data/thumbnail_cache.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/layouts.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

namespace burnish {
namespace {

constexpr int referenceIconSide = 30;
constexpr size_t maxReferenceIcons = 3;

} // namespace

ReferenceList::ReferenceList()
    : m_thumbnails(row({}, 0)), m_hint(named(elidedLabel("help", Qt::ElideRight), "referencesHint")),
      m_add(button(tr("Add…"), "addReference", "chip")) {
    m_add->setAccessibleName(tr("Add references"));
    m_add->setToolTip(tr("Choose images to edit, or drop them on this page. The prompt is then the instruction."));
    setLayout(row({label(tr("References"), "quiet"), m_thumbnails, Grow{m_hint}, m_add}, 6));
    connect(m_add, &QPushButton::clicked, this, [this] {
        askForFiles(this, tr("Choose images to edit"), [this](const std::vector<fs::path>& files) { add(files); });
    });
    showFiles();
}

void ReferenceList::suggest(std::vector<fs::path> files) {
    if (m_isModified)
        return;
    m_files = std::move(files);
    showFiles();
}

void ReferenceList::add(const std::vector<fs::path>& files) {
    if (!std::exchange(m_isModified, true))
        m_files.clear();
    m_files.insert(m_files.end(), files.begin(), files.end());
    showFiles();
}

QPushButton* ReferenceList::makeThumbnail(size_t index) {
    const fs::path file = m_files[index];
    QPushButton* thumbnail = named(button({}, {}, "chip"), QString("reference%1").arg(index),
                                   tr("Remove the reference %1").arg(toQt(file.filename())));
    thumbnail->setStyleSheet("padding: 1px;");
    thumbnail->setIconSize({referenceIconSide, referenceIconSide});
    thumbnail->setFixedSize(referenceIconSide + 4, referenceIconSide + 4);
    thumbnail->setToolTip(plainTooltip(tr("%1\nClick to remove it.").arg(toQt(file))));
    connect(thumbnail, &QPushButton::clicked, this, [this, index] {
        m_isModified = true;
        m_files.erase(m_files.begin() + static_cast<ptrdiff_t>(index));
        showFiles();
    });
    auto* loading = new BackgroundJob;
    loading->setParent(thumbnail);
    loading->start([file](const auto&) { return renderCrop(DataFile::onDisk(file), {}, 2L * referenceIconSide); },
                   [thumbnail](const QImage& image) {
                       thumbnail->setIcon(QPixmap::fromImage(image));
                       thumbnail->setText(image.isNull() ? "?" : "");
                   });
    return thumbnail;
}

void ReferenceList::showFiles() {
    discardWidgets(*m_thumbnails);
    const size_t shown = std::min(m_files.size(), maxReferenceIcons);
    for (size_t index = 0; index < shown; ++index) {
        QPushButton* thumbnail = makeThumbnail(index);
        m_thumbnails->addWidget(thumbnail);
        setTabOrder(m_add->previousInFocusChain(), thumbnail);
    }
    if (m_files.empty())
        m_hint->setText(tr("Drop an image"));
    else
        m_hint->setText(shown < m_files.size() ? tr("+%L1").arg(m_files.size() - shown) : QString());
}

} // namespace burnish
