#include "ui/playground/xy_grid_model.h"

#include "core/text.h"
#include "ui/data/thumbnail_cache.h"
#include "ui/qt_conversions.h"

#include <QPainter>
#include <QThreadPool>
#include <mutex>
#include <ranges>

namespace burnish {

// The mutex is needed because a cancelled image may still be generating when the next starts.
struct XyGridModel::SharedSession {
    std::mutex mutex;
    InferenceSession inference;
};

XyGridModel::XyGridModel() : m_session(std::make_shared<SharedSession>()) {
    connect(&m_generating, &BackgroundJob::failed, this, [this](const Error& error) {
        m_failure = error;
        emit changed();
    });
    connect(this, &XyGridModel::changed, this, [this] { isGenerating() ? m_idle.stop() : m_idle.start(); });
}

void XyGridModel::generate(XyGrid grid, QSize viewSize) {
    beginResetModel();
    m_grid = std::move(grid);
    m_checkpointLabels = m_grid.checkpointLabels();
    m_variationLabels = m_grid.variationLabels();
    const int count = m_grid.imageCount();
    const auto tileSide = [&](int columns) {
        return std::min(viewSize.width() / columns, viewSize.height() / ((count + columns - 1) / columns));
    };
    constexpr int maxSideBySide = 4;
    m_columns = isWrapped() && (count > maxSideBySide || m_grid.checkpointCount() == 1)
                    ? std::ranges::max(std::views::iota(1, count + 1), {}, tileSide)
                    : m_grid.checkpointCount();
    m_images.clear();
    m_shown.clear();
    m_references.clear();
    m_failure.reset();
    endResetModel();
    generateNext();
}

void XyGridModel::setRunNames(const std::function<QString(const fs::path& run)>& nameOf) {
    bool hasChanged = false;
    for (XyGrid::Checkpoint& checkpoint : m_grid.checkpoints) {
        const QString name = nameOf(runOf(checkpoint.folder));
        hasChanged |= std::exchange(checkpoint.runName, name) != name;
    }
    if (!hasChanged)
        return;
    m_checkpointLabels = m_grid.checkpointLabels();
    emit headerDataChanged(Qt::Horizontal, 0, m_columns - 1);
    emit dataChanged(index(0, 0), index(rowCount() - 1, m_columns - 1));
    emit changed();
}

void XyGridModel::stop() {
    m_generating.cancel();
    emit changed();
}

void XyGridModel::releaseModel() {
    QThreadPool::globalInstance()->start([session = std::exchange(m_session, std::make_shared<SharedSession>())] {});
}

void XyGridModel::generateNext() {
    if (const int number = generatedCount(); number < m_grid.imageCount()) {
        const SampleRequest request = requestOf(number);
        const fs::path reference = request.references.empty() ? fs::path() : request.references.front();
        m_generating.start(
            [request, reference, session = m_session,
             isPrivate = m_grid.isPrivate(toQt(request.prompt))](const BackgroundJob::Progress& progress) {
                const std::scoped_lock lock(session->mutex);
                const ImageFile generated = session->inference.generate(request, [&](const Event&) { progress(0, 0); });
                QImage image = toQtWithAlpha(generated.image);
                for (const auto& [key, text] : generated.text)
                    if (!isPrivate || key != "prompt")
                        image.setText(toQt(key), toQt(text));
                const int64_t side = std::max(image.width(), image.height());
                return std::pair(image,
                                 reference.empty() ? QImage() : renderCrop(DataFile::onDisk(reference), {}, side));
            },
            [this, reference](const std::pair<QImage, QImage>& images) {
                m_images.push_back(images.first);
                m_shown.push_back(onCheckerboard(images.first));
                m_references.emplace(reference, images.second);
                emit dataChanged(index(0, 0), index(rowCount() - 1, m_columns - 1));
                generateNext();
            });
    }
    emit changed();
}

int XyGridModel::numberOf(const QModelIndex& index) const {
    return isWrapped() ? index.row() * m_columns + index.column()
                       : index.column() * m_grid.variationCount() + index.row();
}

QImage XyGridModel::imageAt(const QModelIndex& index) const {
    return index.isValid() && numberOf(index) < generatedCount() ? m_images[numberOf(index)] : QImage();
}

QImage XyGridModel::shownAt(const QModelIndex& index) const {
    return imageAt(index).isNull() ? QImage() : m_shown[numberOf(index)];
}

QImage XyGridModel::referenceAt(const QModelIndex& index) const {
    if (imageAt(index).isNull())
        return {};
    const std::vector<fs::path> files = requestOf(numberOf(index)).references;
    return files.empty() ? QImage() : m_references.at(files.front());
}

const XyGrid::Checkpoint& XyGridModel::checkpointOf(const QModelIndex& index) const {
    return m_grid.checkpoints.at(numberOf(index) / m_grid.variationCount());
}

QString XyGridModel::titleOf(const QModelIndex& index) const {
    return m_grid.titleOf(numberOf(index) / m_grid.variationCount(), numberOf(index) % m_grid.variationCount());
}

QString XyGridModel::captionOf(int number, const QStringList& variationLabels) const {
    if (!isWrapped())
        return {};
    return (m_grid.variationCount() == 1 ? m_checkpointLabels : variationLabels).value(number).replace('\n', " · ");
}

QImage XyGridModel::asImage() const {
    QSize tile(120, 0); // Room for a label.
    for (const QImage& image : m_images)
        tile = tile.expandedTo(image.size());
    QFont font;
    font.setPixelSize(std::max(13, tile.width() / 20));
    const int line = QFontMetrics(font).lineSpacing();
    const int gap = line / 2;
    const QPoint origin = isWrapped() ? QPoint(gap, 2 * line) : QPoint(9 * line, 4 * line);
    const QSize cell = tile + QSize(gap, gap + (isWrapped() ? line : 0));
    QImage sheet(origin.x() + m_columns * cell.width(), origin.y() + rowCount() * cell.height(), QImage::Format_RGB32);
    sheet.fill(Qt::white);
    QPainter painter(&sheet);
    painter.setFont(font);

    QStringList title;
    if (m_grid.prompts.size() == 1 && !m_grid.isPrivate(m_grid.prompts.front()))
        title << tr("“%1”").arg(m_grid.prompts.front());
    if (!m_checkpointLabels.front().contains('\n'))
        title << m_grid.checkpoints.front().runName;
    if (m_grid.checkpointCount() == 1)
        title << m_checkpointLabels.front();
    if (m_grid.seeds.size() == 1)
        title << tr("seed %1").arg(m_grid.seeds.front());
    painter.drawText(gap, line + gap / 2,
                     painter.fontMetrics().elidedText(title.join(", "), Qt::ElideMiddle, sheet.width() - 2 * gap));

    const QStringList variations = m_grid.variationLabels(true);
    for (int row = 0; row < rowCount(); ++row) {
        for (int column = 0; column < m_columns; ++column) {
            const QRect frame(origin + QPoint(column * cell.width(), row * cell.height()), tile);
            painter.drawImage(frame.topLeft(), shownAt(index(row, column)));
            painter.drawText(QRect(frame.bottomLeft(), QSize(tile.width(), line)), Qt::TextSingleLine,
                             captionOf(numberOf(index(row, column)), variations));
            if (row == 0 && !isWrapped())
                painter.drawText(QRect(frame.left(), frame.top() - 2 * line - gap / 2, tile.width(), 2 * line),
                                 Qt::AlignBottom, m_checkpointLabels[column]);
            if (column == 0 && !isWrapped())
                painter.drawText(QRect(gap, frame.top(), origin.x() - 2 * gap, tile.height()),
                                 Qt::AlignVCenter | Qt::TextWordWrap, variations[row]);
        }
    }
    painter.end();
    return sheet;
}

int XyGridModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() || m_columns == 0 ? 0 : (m_grid.imageCount() + m_columns - 1) / m_columns;
}

int XyGridModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : m_columns;
}

QVariant XyGridModel::data(const QModelIndex& index, int role) const {
    if (!isInGrid(index))
        return {};
    if (role == Qt::DecorationRole)
        return shownAt(index);
    if (role == Qt::DisplayRole)
        return captionOf(numberOf(index), m_variationLabels);
    const QString title = checkpointOf(index).runName + '\n' + titleOf(index);
    if (role == Qt::ToolTipRole)
        return plainTooltip(title);
    return role == Qt::AccessibleTextRole ? title : QVariant();
}

QVariant XyGridModel::headerData(int section, Qt::Orientation orientation, int role) const {
    const QString text = isWrapped()
                             ? QString()
                             : (orientation == Qt::Horizontal ? m_checkpointLabels : m_variationLabels).value(section);
    if (role == Qt::ToolTipRole && !text.isEmpty())
        return plainTooltip(text);
    return role == Qt::DisplayRole ? text : QVariant();
}

Qt::ItemFlags XyGridModel::flags(const QModelIndex& index) const {
    return isInGrid(index) ? QAbstractTableModel::flags(index) : Qt::NoItemFlags;
}

} // namespace burnish
