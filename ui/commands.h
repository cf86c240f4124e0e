#pragma once

#include "ui/queue/run_queue.h"
#include "ui/run_setup.h"

#include <QAction>

namespace burnish {

// The QActions that menus and buttons share. Their text and enabled state derive from the set-up, the run and the
// queue.
class Commands : public QObject {
    Q_OBJECT

public:
    Commands(const RunSetup& setup, const RunController& controller, const RunQueue& queue);

    QAction* const newRecipe = add(tr("&New recipe"), "newRecipe", QKeySequence::New);
    QAction* const openRecipe = add(tr("&Open recipe…"), "openRecipe", QKeySequence::Open);
    QAction* const saveRecipe = add(tr("&Save recipe"), "saveRecipe", QKeySequence::Save);
    QAction* const saveRecipeAs = add(tr("Save recipe &as…"), "saveRecipeAs", Qt::CTRL | Qt::SHIFT | Qt::Key_S);
    QAction* const runsFolder = add(tr("Runs &folder…"), "runsFolder", {});
    QAction* const start = add(tr("&Start"), "start", Qt::CTRL | Qt::Key_Return);
    QAction* const pause = add({}, "pause", Qt::CTRL | Qt::Key_P);
    QAction* const stop = add({}, "stop", Qt::CTRL | Qt::Key_Period);
    QAction* const sampleNow = add(tr("Sa&mple now"), "sampleNow", Qt::CTRL | Qt::SHIFT | Qt::Key_M);
    QAction* const saveNow = add(tr("Save &now"), "saveNow", Qt::CTRL | Qt::SHIFT | Qt::Key_K);
    QAction* const enqueue = add(tr("&Add to queue"), "enqueue", Qt::CTRL | Qt::SHIFT | Qt::Key_Return);
    QAction* const vary = add(tr("&Vary a setting…"), "vary", Qt::CTRL | Qt::SHIFT | Qt::Key_E);
    QAction* const sweep = add(tr("Suggest a learning &rate…"), "sweep", Qt::CTRL | Qt::SHIFT | Qt::Key_L);
    QAction* const toggleQueue = add({}, "toggleQueue", {});

private:
    QAction* add(const QString& text, const QString& name, const QKeySequence& shortcut);
    void refresh();

    const RunSetup* m_setup;
    const RunController* m_controller;
    const RunQueue* m_queue;
};

} // namespace burnish
