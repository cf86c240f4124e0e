#pragma once

#include "ui/data/dataset_groups.h"
#include "ui/run_setup.h"

#include <QFrame>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QSpinBox;

namespace burnish {

// One dataset of the next run: its trigger, its references, its repeats or share of the steps, and whether it is for
// regularisation.
class DatasetCard : public QFrame {
    Q_OBJECT

public:
    // Its widgets' names end in `number`.
    DatasetCard(RunSetup& setup, size_t number);

    // `images` counts those that are not left out, nor in a `reg` folder among training images.
    void showGroup(const DatasetGroup& group, int64_t images, bool isSelected);

signals:
    void clicked();

protected:
    void mousePressEvent(QMouseEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    const DataSource& source() const { return m_setup.choices().recipe().data.at(m_group.first); }
    QString title() const;
    QString status(int64_t images) const;
    std::optional<double> shareOfSteps() const;
    void showAmount();
    void showReferences();
    void addReferences(const fs::path& folder);
    void edit(const DatasetEdit& change);
    void setAmount(bool isShare, int amount);
    void setRegularisation(bool on);

    RunSetup& m_setup;
    DatasetGroup m_group;
    std::map<fs::path, std::string> m_clearedTriggers; // Put back if the switch is turned off again.
    QLabel* m_title;
    QLabel* m_status;
    QPushButton* m_filter;
    QPushButton* m_remove;
    QLabel* m_wordsTitle;
    QLineEdit* m_words; // The trigger, the instruction of pairs, or the class prompt of regularisation images.
    QLabel* m_references;
    QPushButton* m_addReferences;
    QPushButton* m_clearReferences;
    QComboBox* m_unit;
    QSpinBox* m_amount;
    QCheckBox* m_regularisation;
};

} // namespace burnish
