#pragma once

#include "core/error.h"
#include "ui/widgets/factories.h"

#include <optional>

namespace burnish {

// An error with its remedy, above the page. It blocks nothing.
class ErrorBanner : public QFrame {
    Q_OBJECT

public:
    // Its labels are named <prefix>problem and <prefix>remedy.
    explicit ErrorBanner(const QString& prefix = {});

    void showError(const Error& error) { offer(error, {}); }
    // Shows the error with these buttons and Dismiss.
    void offer(const Error& error, std::vector<Choice> choices);
    // Shows the error with these buttons only.
    void ask(const Error& error, const std::vector<Choice>& choices);
    // Hides an error about a recipe key that has been changed since.
    void withdraw(const std::string& key);

private:
    std::optional<Error> m_error;
    QLabel* m_problem;
    QLabel* m_remedy;
    QBoxLayout* m_buttons;
};

} // namespace burnish
