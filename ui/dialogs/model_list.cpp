#include "ui/dialogs/model_list.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

#include <QHeaderView>
#include <QStyledItemDelegate>

namespace burnish {
namespace {

constexpr int sizeColumn = 3;

class RowDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (index.flags() == Qt::NoItemFlags) // A heading, with more room above than below.
            option->rect.adjust(0, 10, 0, 0);
        if (option->widget != nullptr && !option->widget->isEnabled()) // Overrides per-cell colours.
            option->palette.setColor(QPalette::Text, colour::disabled);
    }
};

} // namespace

ModelList::ModelList() {
    m_rows.setHorizontalHeaderLabels({tr("Model"), tr("Licence"), tr("Training here"), tr("Size")});
    m_rows.horizontalHeaderItem(sizeColumn)->setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
    QTreeView::setModel(&m_rows);
    setObjectName("models");
    setAccessibleName(tr("Models"));
    setRootIsDecorated(false);
    setItemDelegate(new RowDelegate(this));
    setEditTriggers(NoEditTriggers);
    setTextElideMode(Qt::ElideMiddle);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(0, QHeaderView::Stretch);
    for (const auto& [column, width] : {std::pair{1, 244}, {2, 130}, {sizeColumn, 84}})
        header()->resizeSection(column, width);
    addHeading(tr("Looking for models…"));
}

void ModelList::showCatalogue(const ModelCatalogue& catalogue) {
    m_catalogue = catalogue;
    m_modelsByRow.clear();
    m_rows.setRowCount(0);
    addHeading(tr("On this machine"));
    for (const CatalogueModel& model : catalogue.present)
        addModel(model);
    if (!catalogue.suggested.empty())
        addHeading(tr("To download from Hugging Face"));
    for (const CatalogueModel& model : catalogue.suggested)
        addModel(model);
}

void ModelList::select(const std::string& base) {
    for (const auto& [row, model] : m_modelsByRow)
        if (model.base == base)
            setCurrentIndex(m_rows.index(row, 0));
}

std::optional<CatalogueModel> ModelList::selected() const {
    const QModelIndexList rows = selectionModel()->selectedRows();
    return rows.isEmpty() ? std::nullopt : std::optional(m_modelsByRow.at(rows.front().row()));
}

bool ModelList::isPresent(const CatalogueModel& model) const {
    return std::ranges::count(m_catalogue.present, model.base, &CatalogueModel::base) > 0;
}

QString ModelList::fitSentence(const CatalogueModel& model) const {
    const Hardware& hardware = m_catalogue.hardware;
    if (fitOf(model, hardware) == Fit::Unknown)
        return {};
    const QString sentence = hardware.hasGpu
                                 ? tr("Training takes roughly %1 of VRAM, and the GPU has %2.")
                                 : tr("Training takes roughly %1 of memory. There is no GPU, and %2 is free.");
    return sentence.arg(toQt(formatBytes(model.trainingBytes)), toQt(formatBytes(hardware.memoryBytes)));
}

void ModelList::addHeading(const QString& title) {
    QList<QStandardItem*> cells;
    while (cells.size() < m_rows.columnCount()) {
        cells << new QStandardItem(cells.isEmpty() ? title : "");
        cells.back()->setFlags(Qt::NoItemFlags); // The arrow keys pass over it.
    }
    QFont bold = font();
    bold.setWeight(QFont::DemiBold);
    cells.front()->setFont(bold);
    cells.front()->setForeground(colour::ink);
    cells.front()->setSizeHint({0, 36});
    m_rows.appendRow(cells);
}

void ModelList::addModel(const CatalogueModel& model) {
    auto* name = new QStandardItem(toQt(model.name));
    auto* licence = new QStandardItem(toQt(model.licence));
    auto* fit = new QStandardItem(fitLabel(model));
    auto* size = new QStandardItem(toQt(formatBytes(model.bytes)));
    name->setToolTip(plainTooltip(toQt(model.base)));
    licence->setForeground(colour::quiet);
    const Fit verdict = fitOf(model, m_catalogue.hardware);
    if (verdict == Fit::Recommended)
        fit->setForeground(colour::accent);
    else
        fit->setForeground(verdict == Fit::TooLarge ? colour::danger : colour::quiet);
    size->setForeground(colour::quiet);
    size->setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
    m_modelsByRow[m_rows.rowCount()] = model;
    m_rows.appendRow({name, licence, fit, size});
}

QString ModelList::fitLabel(const CatalogueModel& model) const {
    switch (fitOf(model, m_catalogue.hardware)) {
    case Fit::Recommended:
        return tr("Recommended");
    case Fit::Fits:
        return tr("Fits");
    case Fit::SlowOnCpu:
        return tr("Slow on a CPU");
    case Fit::TooLarge:
        return tr("Too large");
    case Fit::Unknown:
        break;
    }
    return {};
}

} // namespace burnish
