#include "ui/widgets/error_banner.h"

#include "ui/conversions.h"
#include "ui/widgets/parts.h"

namespace burnish {

ErrorBanner::ErrorBanner() : m_problem(paragraph({}, "heading")), m_remedy(paragraph()) {
    setLook(this, "error");
    m_problem->setObjectName("problem");
    m_remedy->setObjectName("remedy");
    QPushButton* dismiss = button(tr("Dismiss"), "dismiss");
    connect(dismiss, &QPushButton::clicked, this, &QWidget::hide);
    setLayout(padded(row({Grow{column({m_problem, m_remedy}, 2)}, dismiss}), pageMargin, 10));
    hide();
}

void ErrorBanner::showError(const Error& error) {
    m_problem->setText(toSentence(error.problem()));
    m_remedy->setText(toSentence(error.remedy()));
    show();
}

} // namespace burnish
