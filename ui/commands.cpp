#include "ui/commands.h"

namespace burnish {

Commands::Commands(const RunSetup& setup, const RunController& controller, const RunQueue& queue)
    : m_setup(&setup), m_controller(&controller), m_queue(&queue) {
    connect(&setup, &RunSetup::changed, this, &Commands::refresh);
    connect(&controller, &RunController::stateChanged, this, &Commands::refresh);
    connect(&queue, &RunQueue::changed, this, &Commands::refresh);
    refresh();
}

QAction* Commands::add(const QString& text, const QString& name, const QKeySequence& shortcut) {
    auto* action = new QAction(text, this);
    action->setObjectName(name);
    action->setShortcut(shortcut);
    return action;
}

void Commands::refresh() {
    const RunState state = m_controller->state();
    for (QAction* action : {start, sweep})
        action->setEnabled(m_setup->isReady() && !m_setup->refusal() && !m_controller->isTraining());
    for (QAction* action : {enqueue, vary})
        action->setEnabled(m_setup->isReady() && !m_setup->isLocked());
    for (QAction* action : {pause, stop})
        action->setEnabled(m_controller->isControllable());
    for (QAction* action : {sampleNow, saveNow})
        action->setEnabled(m_controller->acceptsCommands());
    for (QAction* action : {saveRecipe, saveRecipeAs})
        action->setEnabled(m_setup->invalidInputs().empty());
    toggleQueue->setEnabled(m_queue->unfinishedCount() > 0 && (m_queue->isRunning() || !m_setup->isCaptioning()));

    if (state == RunState::Paused)
        pause->setText(tr("&Continue"));
    else
        pause->setText(state == RunState::Pausing ? tr("Pausing…") : tr("&Pause"));
    stop->setText(state == RunState::Stopping ? tr("Stopping…") : tr("S&top"));
    toggleQueue->setText(m_queue->isRunning() ? tr("Pause &queue") : tr("Start &queue"));
}

} // namespace burnish
