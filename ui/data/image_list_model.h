#pragma once

#include "data/buckets.h"
#include "session/dataset_preview.h"
#include "ui/data/dataset_editor.h"
#include "ui/data/dataset_groups.h"
#include "ui/data/thumbnail_cache.h"

#include <QAbstractListModel>

namespace burnish {

enum class ImageFilter : std::uint8_t {
    All,
    NoCaption,
    TooSmall,
    HeavilyCropped,
    NearDuplicates,
    LeftOut,
    Unpaired,
    Problems
};

// The images that pass a filter and a search, cropped as the model gets them. Edits do not refilter, so that rows stay
// put while the user works.
class ImageListModel : public QAbstractListModel {
    Q_OBJECT

public:
    static constexpr int infoRole = Qt::UserRole + 1; // A line on its bucket, tokens and repeats.
    static constexpr int leftOutRole = Qt::UserRole + 2;
    static constexpr int unsavedRole = Qt::UserRole + 3;
    static constexpr int regularisationRole = Qt::UserRole + 4;
    static constexpr int referenceRole = Qt::UserRole + 5; // The first reference's thumbnail. Invalid if it has none.
    static constexpr int referenceCountRole = Qt::UserRole + 6;

    ImageListModel(const DatasetDocument& data, DatasetEditor& editor);

    void setRecipe(const ResolvedRecipe& resolved);
    // The search is for captions and names. In double quotes, it is for a whole tag.
    void setFilter(ImageFilter filter, const QString& search);
    // Narrows the rows and the counts to one dataset.
    void setGroup(const std::optional<DatasetGroup>& group);

    const Buckets& buckets() const { return m_buckets; }
    const TokenCounter& tokens() const { return m_tokens; }
    int64_t count(ImageFilter filter) const;
    const std::vector<size_t>& shown() const { return m_rows; }

    int rowCount(const QModelIndex& parent = {}) const override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    bool setData(const QModelIndex& index, const QVariant& value, int role) override;

private:
    bool passes(const DatasetImage& image, ImageFilter filter) const;
    bool isInGroup(const DatasetImage& image) const { return !m_group || m_group->contains(image.source); }
    bool matchesSearch(const DatasetImage& image) const;
    std::vector<size_t> select(size_t firstImage) const;
    QString infoOf(const DatasetImage& image) const;
    void refilter();
    void appendNewImages();
    void showThumbnail(size_t image);

    const DatasetDocument& m_data;
    DatasetEditor& m_editor;
    Buckets m_buckets;
    TokenCounter m_tokens;
    ImageFilter m_filter = ImageFilter::All;
    QString m_search;
    std::optional<DatasetGroup> m_group;
    std::vector<size_t> m_rows; // Each row's image.
    size_t m_imagesSeen = 0;
    mutable ThumbnailCache m_thumbnails;
    mutable ThumbnailCache m_referenceThumbnails;
};

} // namespace burnish
