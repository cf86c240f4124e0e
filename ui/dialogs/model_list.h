#pragma once

#include "hub/model_catalogue.h"

#include <QStandardItemModel>
#include <QTreeView>
#include <map>
#include <optional>

namespace burnish {

// The models on this machine, and those suggested, each under its heading.
class ModelList : public QTreeView {
    Q_OBJECT

public:
    ModelList();

    void showCatalogue(const ModelCatalogue& catalogue);
    void select(const std::string& base);
    std::optional<CatalogueModel> selected() const;
    bool isPresent(const CatalogueModel& model) const;
    // A sentence on how it would train here. Empty if that is not known.
    QString fitSentence(const CatalogueModel& model) const;

private:
    void addHeading(const QString& title);
    void addModel(const CatalogueModel& model);
    QString fitLabel(const CatalogueModel& model) const;

    QStandardItemModel m_rows;
    ModelCatalogue m_catalogue;
    std::map<int, CatalogueModel> m_modelsByRow;
};

} // namespace burnish
