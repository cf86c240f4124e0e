#include "ui/pages/checkpoints_page.h"

#include "ui/checkpoints/browse_view.h"
#include "ui/checkpoints/diff_view.h"
#include "ui/checkpoints/inspect_view.h"
#include "ui/widgets/parts.h"

namespace burnish {

CheckpointsPage::CheckpointsPage(RunLibrary& library)
    : m_library(&library),
      m_empty(emptyView(tr("No checkpoints yet"), tr("A run saves one when it finishes, and when you stop it."))),
      m_browse(new BrowseView(library)) {
    auto* inspection = new InspectView;
    auto* diff = new DiffView;
    for (QWidget* view :
         std::initializer_list<QWidget*>{emptyView(tr("Looking for runs…"), {}), m_empty, m_browse, inspection, diff})
        addWidget(view);

    connect(this, &QStackedWidget::currentChanged, this, [this] { paintOnceSettled(this); });
    connect(&library, &RunLibrary::listed, this, [=, this](const std::vector<RunSummary>& runs) {
        if (currentWidget() != inspection && currentWidget() != diff)
            showList();
        if (std::ranges::count(runs, RunStatus::Training, &RunSummary::status) > 0)
            m_poll.start();
    });

    connect(m_browse, &BrowseView::failed, this, &CheckpointsPage::failed);
    connect(inspection, &InspectView::failed, this, &CheckpointsPage::failed);
    connect(m_browse, &BrowseView::inspectionRequested, this, [=, this](const fs::path& checkpoint) {
        inspection->inspect(checkpoint);
        setCurrentWidget(inspection);
    });
    connect(m_browse, &BrowseView::diffRequested, this, [=, this](const fs::path& a, const fs::path& b) {
        diff->open(m_browse->runs(), a, b);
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
    m_browse->select(checkpoint);
}

void CheckpointsPage::refreshIfBrowsing() {
    if (m_browse->isVisible())
        m_library->refresh();
}

void CheckpointsPage::showList() {
    setCurrentWidget(m_browse->runs().empty() ? m_empty : m_browse);
}

} // namespace burnish
