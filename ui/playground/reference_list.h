#pragma once

#include "core/files.h"

#include <QWidget>

#include <vector>

class QBoxLayout;
class QLabel;
class QPushButton;

namespace burnish {

// The images that the playground edits, as thumbnails. A click on one takes it away.
class ReferenceList : public QWidget {
    Q_OBJECT

public:
    ReferenceList();

    const std::vector<fs::path>& files() const { return m_files; }
    // Whether the user has changed them.
    bool isModified() const { return m_isModified; }
    // Has no effect once they are modified.
    void suggest(std::vector<fs::path> files);
    // The first that the user adds replace those that were suggested.
    void add(const std::vector<fs::path>& files);

private:
    void showFiles();
    QPushButton* makeThumbnail(size_t index);

    std::vector<fs::path> m_files;
    bool m_isModified = false;
    QBoxLayout* m_thumbnails;
    QLabel* m_hint;
    QPushButton* m_add;
};

} // namespace burnish
