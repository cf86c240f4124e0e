#include "ui/pages/checkpoints_page.h"

#include "ui/checkpoints/checkpoint_browser.h"
#include "ui/checkpoints/diff_view.h"
#include "ui/checkpoints/inspect_view.h"
#include "ui/widgets/factories.h"

namespace burnish {

CheckpointsPage::CheckpointsPage(RunLibrary& library, QAction* chooseFolder)
    : m_library(&library),
      m_empty(emptyView(tr("No checkpoints yet"), tr("A run saves one when it finishes, and when you stop it."))),
      m_browser(new CheckpointBrowser(library, chooseFolder)) {
    auto* inspection = new InspectView;
    auto* diff = new DiffView;
    for (QWidget* view :
         std::initializer_list<QWidget*>{emptyView(tr("Looking for runs…"), {}), m_empty, m_browser, inspection, diff})
        addWidget(view);

    connect(this, &QStackedWidget::currentChanged, this, [this] { paintOnceSettled(this); });
    connect(&library, &RunLibrary::listed, this, [=, this](const std::vector<RunSummary>& runs) {
        if (currentWidget() != inspection && currentWidget() != diff)
            showList();
        if (std::ranges::count(runs, RunStatus::Training, &RunSummary::status) > 0)
            m_poll.start();
    });

    connect(m_browser, &CheckpointBrowser::failed, this, &CheckpointsPage::failed);
    connect(inspection, &InspectView::failed, this, &CheckpointsPage::failed);
    connect(m_browser, &CheckpointBrowser::inspectionRequested, this, [=, this](const fs::path& checkpoint) {
        inspection->inspect(checkpoint);
        setCurrentWidget(inspection);
    });
    connect(m_browser, &CheckpointBrowser::diffRequested, this, [=, this](const fs::path& a, const fs::path& b) {
        diff->open(m_browser->runs(), a, b);
        setCurrentWidget(diff);
    });
    const auto goBack = [this] {
        showList();
        m_library->refresh();
    };
    connect(inspection, &InspectView::left, this, goBack);
    connect(diff, &DiffView::left, this, goBack);
}

void CheckpointsPage::select(const fs::path& checkpoint) {
    showList();
    m_browser->select(checkpoint);
}

void CheckpointsPage::refreshIfBrowsing() {
    if (m_browser->isVisible())
        m_library->refresh();
}

void CheckpointsPage::showList() {
    setCurrentWidget(m_browser->runs().empty() ? m_empty : m_browser);
}

} // namespace burnish
