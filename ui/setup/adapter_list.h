#pragma once

#include "ui/run_setup.h"

#include <QWidget>

class QBoxLayout;
class QComboBox;
class QDoubleSpinBox;
class QLabel;
class QLineEdit;
class QPushButton;

namespace burnish {

// The frozen adapters, each with its strength and when it acts. It offers to download one that is still on the hub.
class AdapterList : public QWidget {
    Q_OBJECT

public:
    explicit AdapterList(RunSetup& setup);

private:
    using Adapters = std::vector<FrozenAdapterSettings>;
    struct Line {
        QWidget* whole = nullptr;
        QLineEdit* name = nullptr;
        QDoubleSpinBox* strength = nullptr;
        QComboBox* during = nullptr;
        QWidget* offer = nullptr;
    };

    void addLine();
    void edit(const std::function<void(Adapters&)>& change);
    void chooseAdapter();
    void download(size_t index);
    void showRecipe();
    void offerDownloads();

    RunSetup* m_setup;
    QBoxLayout* m_rows;
    QPushButton* m_add;
    QLabel* m_purpose;
    std::vector<Line> m_lines;
    std::vector<std::string> m_paths; // Those that the offers are for.
    BackgroundJob m_search;
};

} // namespace burnish
