#pragma once

#include "core/error.h"

#include <QFrame>

class QLabel;

namespace burnish {

// An error with its remedy, above the page. It blocks nothing.
class ErrorBanner : public QFrame {
    Q_OBJECT

public:
    ErrorBanner();

    void showError(const Error& error);

private:
    QLabel* m_problem;
    QLabel* m_remedy;
};

} // namespace burnish
