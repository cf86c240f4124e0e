#include "ui/pages/train_page.h"

#include "ui/widgets/factories.h"

namespace burnish {

TrainPage::TrainPage(Workspace& workspace) : m_workspace(&workspace) {
    addWidget(emptyView(tr("No run yet"),
                        tr("Choose images on the Data page and press Start, or pick one under Other runs.")));
    m_own = addView(workspace.run, workspace.overlays, workspace.controller);
    connect(&workspace.run, &RunViewModel::cleared, this, &TrainPage::showRun);
    connect(&workspace, &Workspace::shownRunChanged, this, &TrainPage::showRun);
}

RunView* TrainPage::addView(RunViewModel& run, OverlayModel& overlays, RunController& controller) {
    auto* view = new RunView(*m_workspace, run, overlays, controller);
    connect(view, &RunView::commandGiven, this, &TrainPage::commandGiven);
    addWidget(view);
    return view;
}

void TrainPage::showRun() {
    if (m_workspace->viewsOther() && m_other == nullptr)
        m_other = addView(m_workspace->otherRun, m_workspace->otherOverlays, m_workspace->otherController);
    setCurrentWidget(m_workspace->viewsOther() ? m_other : m_own);
}

} // namespace burnish
