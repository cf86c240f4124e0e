#pragma once

#include <QWidget>

class QFrame;

namespace burnish {

class WelcomePage : public QWidget {
    Q_OBJECT

public:
    WelcomePage();

    void setDragOver(bool over);

signals:
    void browseRequested();
    void exampleRequested();

private:
    QFrame* m_dropArea;
};

} // namespace burnish
