#include "ui/widgets/error_banner.h"

#include "ui/qt_conversions.h"

namespace burnish {

ErrorBanner::ErrorBanner(const QString& prefix)
    : m_problem(paragraph({}, "heading")), m_remedy(paragraph()), m_buttons(row({}, 8)) {
    setStyleClass(this, "error");
    m_problem->setObjectName(prefix + "problem");
    m_remedy->setObjectName(prefix + "remedy");
    setLayout(padded(row({Grow{column({m_problem, m_remedy}, 2)}, m_buttons}), pageMargin, 10));
    hide();
}

void ErrorBanner::offer(const Error& error, std::vector<Choice> choices) {
    choices.push_back({tr("Dismiss"), "dismiss", [this] { hide(); }});
    ask(error, choices);
}

void ErrorBanner::ask(const Error& error, const std::vector<Choice>& choices) {
    m_error = error;
    m_problem->setText(toSentence(error.problem()));
    m_remedy->setText(toSentence(error.remedy()));
    discardWidgets(*m_buttons);
    for (const Choice& choice : choices)
        m_buttons->addWidget(choiceButton(choice));
    show();
}

void ErrorBanner::withdraw(const std::string& key) {
    if (m_error && m_error->isAbout(key))
        hide();
}

} // namespace burnish
