#include "ui/playground/xy_grid_model.h"

#include "core/text.h"
#include "ui/qt_conversions.h"

#include <QPainter>
#include <QThreadPool>
#include <mutex>

namespace burnish {

// The mutex is needed because a cancelled image may still be generating when the next starts.
struct XyGridModel::SharedSession {
    std::mutex mutex;
    InferenceSession inference;
};

std::vector<double> parseStrengths(const QString& text) {
    constexpr qsizetype maxCount = 12;
    const QStringList words = text.split(QRegularExpression(R"([,;]?\s+|[,;]$)"), Qt::SkipEmptyParts);
    QLocale plain = QLocale::c();
    plain.setNumberOptions(QLocale::RejectGroupSeparator);
    std::vector<double> strengths;
    for (const QString& word : words) {
        bool isNumber = false;
        strengths.push_back(plain.toDouble(word, &isNumber));
        if (!isNumber || std::isnan(strengths.back()) || std::abs(strengths.back()) > maxStrength ||
            words.size() > maxCount)
            return {};
    }
    return strengths;
}

XyGridModel::XyGridModel() : m_session(std::make_shared<SharedSession>()) {
    connect(&m_generating, &BackgroundJob::failed, this, [this](const Error& error) {
        m_failure = error;
        emit changed();
    });
    connect(this, &XyGridModel::changed, this, [this] { isGenerating() ? m_idle.stop() : m_idle.start(); });
}

void XyGridModel::generate(SampleRequest request, std::vector<CheckpointSummary> checkpoints,
                           std::vector<double> strengths) {
    beginResetModel();
    m_request = std::move(request);
    m_checkpoints = std::move(checkpoints);
    m_strengths = std::move(strengths);
    m_images.clear();
    m_failure.reset();
    endResetModel();
    generateNext();
}

void XyGridModel::stop() {
    m_generating.cancel();
    emit changed();
}

void XyGridModel::releaseModel() {
    QThreadPool::globalInstance()->start([session = std::exchange(m_session, std::make_shared<SharedSession>())] {});
}

void XyGridModel::generateNext() {
    if (const int columns = columnCount(); columns > 0 && generatedCount() < rowCount() * columns) {
        const QModelIndex cell = index(generatedCount() / columns, generatedCount() % columns);
        SampleRequest request = m_request;
        request.checkpoint = checkpointOf(cell.row()).folder;
        request.strength = m_strengths.at(cell.column());
        m_generating.start(
            [request, session = m_session, isPromptOwn = m_isPromptOwn](const BackgroundJob::Progress& progress) {
                const std::scoped_lock lock(session->mutex);
                const ImageFile generated = session->inference.generate(request, [&](const Event&) { progress(0, 0); });
                QImage image = toQt(generated.image);
                for (const auto& [key, text] : generated.text)
                    if (isPromptOwn || key != "prompt")
                        image.setText(toQt(key), toQt(text));
                return image;
            },
            [this, cell](const QImage& image) {
                m_images.push_back(image);
                emit dataChanged(cell, cell);
                generateNext();
            });
    }
    emit changed();
}

QImage XyGridModel::imageAt(const QModelIndex& index) const {
    const int imageIndex = index.row() * columnCount() + index.column();
    return index.isValid() && imageIndex < generatedCount() ? m_images[imageIndex] : QImage();
}

QString XyGridModel::titleOf(const QModelIndex& index) const {
    return tr("Step %L1 at strength %2")
        .arg(checkpointOf(index.row()).step)
        .arg(toQt(toText(m_strengths.at(index.column()))));
}

QImage XyGridModel::asImage() const {
    constexpr int gap = 8;
    constexpr QPoint origin(110, 56);
    const QSize size = m_images.at(0).size();
    const QSize cell = (size + QSize(gap, gap)).expandedTo({56, 0}); // Room for a heading.
    QImage sheet(origin.x() + columnCount() * cell.width(), origin.y() + rowCount() * cell.height(),
                 QImage::Format_RGB32);
    sheet.fill(Qt::white);
    QPainter painter(&sheet);
    QString title = tr("%1, seed %2").arg(shortName(runOf(checkpointOf(0).folder)), QString::number(m_request.seed));
    if (m_isPromptOwn)
        title = tr("“%1”, %2").arg(toQt(m_request.prompt), title);
    painter.drawText(gap, 20, painter.fontMetrics().elidedText(title, Qt::ElideMiddle, sheet.width() - 2 * gap));
    for (int row = 0; row < rowCount(); ++row) {
        for (int column = 0; column < columnCount(); ++column) {
            const QPoint corner = origin + QPoint(column * cell.width(), row * cell.height());
            painter.drawImage(corner, imageAt(index(row, column)));
            if (row == 0)
                painter.drawText(corner - QPoint(0, gap),
                                 headerData(column, Qt::Horizontal, Qt::DisplayRole).toString());
            if (column == 0)
                painter.drawText(gap, corner.y() + size.height() / 2,
                                 headerData(row, Qt::Vertical, Qt::DisplayRole).toString());
        }
    }
    painter.end();
    return sheet;
}

int XyGridModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_checkpoints.size());
}

int XyGridModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_strengths.size());
}

QVariant XyGridModel::data(const QModelIndex& index, int role) const {
    if (role == Qt::DecorationRole)
        return imageAt(index);
    return role == Qt::AccessibleTextRole || role == Qt::ToolTipRole ? titleOf(index) : QVariant();
}

QVariant XyGridModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (role != Qt::DisplayRole || section < 0 ||
        section >= (orientation == Qt::Horizontal ? columnCount() : rowCount()))
        return {};
    if (orientation == Qt::Horizontal)
        return "× " + toQt(toText(m_strengths.at(section)));
    return tr("Step %L1").arg(checkpointOf(section).step);
}

} // namespace burnish
