#include "ui/data/image_list_model.h"

#include "core/text.h"
#include "data/augmentation.h"
#include "data/dataset_report.h"
#include "data/references.h"
#include "data/sources/file_names.h"
#include "ui/qt_conversions.h"

namespace burnish {

ImageListModel::ImageListModel(const DatasetDocument& data, DatasetEditor& editor) : m_data(data), m_editor(editor) {
    connect(&data, &DatasetDocument::aboutToClose, this, [this] {
        beginResetModel();
        m_rows.clear();
        m_imagesSeen = 0;
        m_thumbnails.clear();
        m_referenceThumbnails.clear();
        endResetModel();
    });
    connect(&data, &DatasetDocument::imagesAdded, this, &ImageListModel::appendNewImages);
    connect(&data, &DatasetDocument::scanned, this, [this] {
        if (m_filter == ImageFilter::NearDuplicates)
            refilter();
    });
    connect(&data, &DatasetDocument::edited, this, [this] {
        if (!m_rows.empty())
            emit dataChanged(index(0), index(rowCount() - 1));
    });
    for (const ThumbnailCache* thumbnails : {&m_thumbnails, &m_referenceThumbnails})
        connect(thumbnails, &ThumbnailCache::ready, this, &ImageListModel::showThumbnail);
}

void ImageListModel::setRecipe(const ResolvedRecipe& resolved) {
    m_tokens = resolved.tokens;
    m_buckets = Buckets(resolved.recipe);
    m_thumbnails.clear();
    m_referenceThumbnails.clear();
    refilter();
}

void ImageListModel::setFilter(ImageFilter filter, const QString& search) {
    m_filter = filter;
    m_search = search.trimmed();
    refilter();
}

void ImageListModel::setGroup(const std::optional<DatasetGroup>& group) {
    m_group = group;
    refilter();
}

bool ImageListModel::passes(const DatasetImage& image, ImageFilter filter) const {
    switch (filter) {
    case ImageFilter::NoCaption:
        return !image.hasCaption();
    case ImageFilter::TooSmall:
        return isTooSmall(image.info.size, m_buckets);
    case ImageFilter::HeavilyCropped:
        return isHeavilyCropped(image.info.size, m_buckets);
    case ImageFilter::LeftOut:
        return image.leftOut;
    case ImageFilter::Unpaired: // These two are not among the images, and have views of their own.
    case ImageFilter::Problems:
        return false;
    default:
        return true;
    }
}

bool ImageListModel::matchesSearch(const DatasetImage& image) const {
    if (m_search.isEmpty())
        return true;
    QString captions = toQt(join(image.captions(), ","));
    if (m_search.size() < 3 || !m_search.startsWith('"') || !m_search.endsWith('"'))
        return captions.append('\n').append(toQt(image.file.name)).contains(m_search, Qt::CaseInsensitive);
    const QStringView tag = QStringView(m_search).sliced(1, m_search.size() - 2);
    return std::ranges::any_of(QStringView(captions).split(u','),
                               [&](QStringView each) { return each.trimmed() == tag; });
}

int64_t ImageListModel::count(ImageFilter filter) const {
    if (filter == ImageFilter::Unpaired)
        return std::ssize(m_data.dataset().findings.unpaired);
    if (filter != ImageFilter::NearDuplicates)
        return std::ranges::count_if(m_data.images(),
                                     [&](const DatasetImage& each) { return isInGroup(each) && passes(each, filter); });
    int64_t count = 0;
    for (const std::vector<size_t>& group : m_data.nearDuplicates())
        count += std::ranges::count_if(group, [&](size_t image) { return isInGroup(m_data.images()[image]); });
    return count;
}

std::vector<size_t> ImageListModel::select(size_t firstImage) const {
    std::vector<size_t> chosen;
    if (m_filter == ImageFilter::NearDuplicates) {
        for (const std::vector<size_t>& group : m_data.nearDuplicates())
            chosen.insert(chosen.end(), group.begin(), group.end());
    } else {
        for (size_t image = firstImage; image < m_data.images().size(); ++image)
            if (passes(m_data.images()[image], m_filter))
                chosen.push_back(image);
    }
    std::erase_if(chosen, [&](size_t image) {
        return !isInGroup(m_data.images()[image]) || !matchesSearch(m_data.images()[image]);
    });
    return chosen;
}

void ImageListModel::refilter() {
    beginResetModel();
    m_rows = select(0);
    m_imagesSeen = m_data.images().size();
    endResetModel();
}

void ImageListModel::appendNewImages() {
    if (m_filter == ImageFilter::NearDuplicates) // Known only once the scan ends.
        return;
    const std::vector<size_t> newImages = select(std::exchange(m_imagesSeen, m_data.images().size()));
    if (newImages.empty())
        return;
    beginInsertRows({}, rowCount(), rowCount() + static_cast<int>(newImages.size()) - 1);
    m_rows.insert(m_rows.end(), newImages.begin(), newImages.end());
    endInsertRows();
}

void ImageListModel::showThumbnail(size_t image) {
    const bool inOrder = m_filter != ImageFilter::NearDuplicates;
    const auto found = inOrder ? std::ranges::lower_bound(m_rows, image) : std::ranges::find(m_rows, image);
    if (found != m_rows.end()) {
        const QModelIndex row = index(static_cast<int>(found - m_rows.begin()));
        emit dataChanged(row, row, {Qt::DecorationRole, referenceRole});
    }
}

int ImageListModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
}

Qt::ItemFlags ImageListModel::flags(const QModelIndex& index) const {
    return QAbstractListModel::flags(index).setFlag(Qt::ItemIsEditable,
                                                    index.isValid() && m_editor.canEdit(m_rows.at(index.row())));
}

QString ImageListModel::infoOf(const DatasetImage& image) const {
    if (m_filter == ImageFilter::NearDuplicates || m_filter == ImageFilter::TooSmall) // Its own size matters there.
        return toQt(concat(image.info.size.width, "×", image.info.size.height, " · ", lastPartOf(image.file.name)));
    const Size bucket = m_buckets.of(image.info.size);
    const int64_t repeats = image.imageSettings.repeats;
    const int64_t tokens = m_tokens.count(image.caption());
    return toQt(concat(counted(tokens, "token"), tokens > m_tokens.maxTokens ? ", too long" : "",
                       repeats > 1 ? concat(" · ×", repeats) : "", " · ", bucket.width, "×", bucket.height));
}

QVariant ImageListModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const size_t imageIndex = m_rows.at(index.row());
    const DatasetImage& image = m_data.images().at(imageIndex);
    switch (role) {
    case Qt::DisplayRole:
        return toQt(image.caption());
    case Qt::EditRole:
        return toQt(image.textOrFallback());
    case Qt::ToolTipRole:
        return plainTooltip(toQt(concat(image.file.name, "\n", join(image.captions(), "\n").substr(0, 1000))));
    case Qt::DecorationRole:
        return m_thumbnails.of(imageIndex, image, cropOf(image, m_buckets));
    case referenceRole:
        if (image.references.empty())
            return {};
        return m_referenceThumbnails.of(
            imageIndex, image.references.front(),
            referenceCropOf(image.references.front(), image, cropOf(image, m_buckets), m_buckets));
    case referenceCountRole:
        return static_cast<int>(image.references.size());
    case infoRole:
        return infoOf(image);
    case leftOutRole:
        return image.leftOut;
    case regularisationRole:
        return image.imageSettings.isRegularisation;
    case unsavedRole:
        return m_editor.isUnsaved(imageIndex);
    default:
        return {};
    }
}

bool ImageListModel::setData(const QModelIndex& index, const QVariant& value, int role) {
    if (role != Qt::EditRole || !flags(index).testFlag(Qt::ItemIsEditable))
        return false;
    m_editor.setCaptions({{m_rows.at(index.row()), value.toString().toStdString()}});
    return true;
}

} // namespace burnish
