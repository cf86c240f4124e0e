#include "ui/data/picture_model.h"

#include "core/text.h"
#include "data/sources/names.h"
#include "data/survey.h"
#include "data/variants.h"
#include "ui/conversions.h"

namespace burnish {

PictureModel::PictureModel(const OpenDataset& data, DatasetEditor& editor) : m_data(data), m_editor(editor) {
    connect(&data, &OpenDataset::aboutToClose, this, [this] {
        beginResetModel();
        m_rows.clear();
        m_picturesSeen = 0;
        m_thumbnails.clear();
        endResetModel();
    });
    connect(&data, &OpenDataset::grown, this, &PictureModel::appendArrivals);
    connect(&data, &OpenDataset::scanned, this, [this] {
        if (m_filter == PictureFilter::NearDuplicates)
            refilter();
    });
    connect(&data, &OpenDataset::edited, this, [this] {
        if (!m_rows.empty())
            emit dataChanged(index(0), index(rowCount() - 1));
    });
    connect(&m_thumbnails, &Thumbnails::ready, this, &PictureModel::showThumbnail);
}

void PictureModel::setRecipe(const ResolvedRecipe& resolved) {
    m_tokens = resolved.tokens;
    m_buckets = Buckets(resolved.recipe);
    m_thumbnails.clear();
    refilter();
}

void PictureModel::setFilter(PictureFilter filter, const QString& search) {
    m_filter = filter;
    m_search = search.trimmed();
    refilter();
}

bool PictureModel::passes(const DatasetPicture& picture, PictureFilter filter) const {
    switch (filter) {
    case PictureFilter::NoCaption:
        return !picture.hasCaption();
    case PictureFilter::TooSmall:
        return isTooSmall(picture.facts.size, m_buckets);
    case PictureFilter::HeavilyCropped:
        return isHeavilyCropped(picture.facts.size, m_buckets);
    case PictureFilter::LeftOut:
        return picture.leftOut;
    case PictureFilter::Problems: // Those are no pictures.
        return false;
    default:
        return true;
    }
}

bool PictureModel::matchesSearch(const DatasetPicture& picture) const {
    if (m_search.isEmpty())
        return true;
    QString captions = toQt(join(picture.captions(), ","));
    if (m_search.size() < 3 || !m_search.startsWith('"') || !m_search.endsWith('"'))
        return captions.append('\n').append(toQt(picture.file.name)).contains(m_search, Qt::CaseInsensitive);
    const QStringView tag = QStringView(m_search).sliced(1, m_search.size() - 2);
    return std::ranges::any_of(QStringView(captions).split(u','),
                               [&](QStringView each) { return each.trimmed() == tag; });
}

int64_t PictureModel::count(PictureFilter filter) const {
    if (filter != PictureFilter::NearDuplicates)
        return std::ranges::count_if(m_data.pictures(),
                                     [&](const DatasetPicture& each) { return passes(each, filter); });
    int64_t count = 0;
    for (const std::vector<size_t>& group : m_data.nearDuplicates())
        count += std::ssize(group);
    return count;
}

std::vector<size_t> PictureModel::select(size_t firstPicture) const {
    std::vector<size_t> chosen;
    if (m_filter == PictureFilter::NearDuplicates) {
        for (const std::vector<size_t>& group : m_data.nearDuplicates())
            chosen.insert(chosen.end(), group.begin(), group.end());
    } else {
        for (size_t picture = firstPicture; picture < m_data.pictures().size(); ++picture)
            if (passes(m_data.pictures()[picture], m_filter))
                chosen.push_back(picture);
    }
    std::erase_if(chosen, [&](size_t picture) { return !matchesSearch(m_data.pictures()[picture]); });
    return chosen;
}

void PictureModel::refilter() {
    beginResetModel();
    m_rows = select(0);
    m_picturesSeen = m_data.pictures().size();
    endResetModel();
}

void PictureModel::appendArrivals() {
    if (m_filter == PictureFilter::NearDuplicates) // Those are known only at the end.
        return;
    const std::vector<size_t> arrivals = select(std::exchange(m_picturesSeen, m_data.pictures().size()));
    if (arrivals.empty())
        return;
    beginInsertRows({}, rowCount(), rowCount() + static_cast<int>(arrivals.size()) - 1);
    m_rows.insert(m_rows.end(), arrivals.begin(), arrivals.end());
    endInsertRows();
}

void PictureModel::showThumbnail(size_t picture) {
    const bool inOrder = m_filter != PictureFilter::NearDuplicates;
    const auto found = inOrder ? std::ranges::lower_bound(m_rows, picture) : std::ranges::find(m_rows, picture);
    if (found != m_rows.end()) {
        const QModelIndex row = index(static_cast<int>(found - m_rows.begin()));
        emit dataChanged(row, row, {Qt::DecorationRole});
    }
}

int PictureModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
}

Qt::ItemFlags PictureModel::flags(const QModelIndex& index) const {
    return QAbstractListModel::flags(index).setFlag(Qt::ItemIsEditable,
                                                    index.isValid() && m_editor.canEdit(m_rows.at(index.row())));
}

QString PictureModel::factsOf(const DatasetPicture& picture) const {
    if (m_filter == PictureFilter::NearDuplicates || m_filter == PictureFilter::TooSmall) // Its own size matters there.
        return toQt(
            concat(picture.facts.size.width, "×", picture.facts.size.height, " · ", lastPartOf(picture.file.name)));
    const Size bucket = m_buckets.of(picture.facts.size);
    const int64_t repeats = picture.treatment.repeats;
    const int64_t tokens = m_tokens.count(picture.caption());
    return toQt(concat(counted(tokens, "token"), tokens > m_tokens.most ? ", too long" : "",
                       repeats > 1 ? concat(" · ×", repeats) : "", " · ", bucket.width, "×", bucket.height));
}

QVariant PictureModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const size_t place = m_rows.at(index.row());
    const DatasetPicture& picture = m_data.pictures().at(place);
    switch (role) {
    case Qt::DisplayRole:
        return toQt(picture.caption());
    case Qt::EditRole:
        return toQt(picture.textOrFallback());
    case Qt::ToolTipRole:
        return plainTooltip(toQt(concat(picture.file.name, "\n", join(picture.captions(), "\n").substr(0, 1000))));
    case Qt::DecorationRole:
        return m_thumbnails.of(place, picture, cropOf(picture, m_buckets));
    case factsRole:
        return factsOf(picture);
    case leftOutRole:
        return picture.leftOut;
    case unsavedRole:
        return m_editor.isUnsaved(place);
    default:
        return {};
    }
}

bool PictureModel::setData(const QModelIndex& index, const QVariant& value, int role) {
    if (role != Qt::EditRole || !flags(index).testFlag(Qt::ItemIsEditable))
        return false;
    m_editor.setCaptions({{m_rows.at(index.row()), value.toString().toStdString()}});
    return true;
}

} // namespace burnish
