#include "ui/widgets/run_bar.h"

#include "ui/dialogs/model_dialog.h"
#include "ui/dialogs/rename_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"

#include <QMenu>
#include <QSpinBox>
#include <ranges>

namespace burnish {

RunBar::RunBar(Workspace& workspace)
    : m_workspace(&workspace), m_setup(&workspace.setup), m_controller(&workspace.controller),
      m_title(named(elidedLabel("title", Qt::ElideMiddle), "barTitle")), m_recipe(button({}, "recipe")),
      m_model(comboBox(tr("Model"), "model")), m_steps(spinBox(tr("Steps"), "steps", 0, static_cast<int>(maxSteps))),
      m_start(buttonFor(workspace.commands.start, "primary")),
      m_enqueue(buttonFor(workspace.commands.enqueue, "primary")),
      m_resume(button(tr("Resume"), "resumeRun", "primary")),
      m_back(button(tr("Back to the run in training"), "backToTraining")) {
    setStyleClass(this, "bar");
    m_recipe->setToolTip(tr("Close this recipe, and start again from the defaults"));
    m_model->setFixedWidth(190);
    m_model->addItem(tr("Starter (built in)"), toQt(std::string(starterModel)));
    m_model->addItem(tr("More models…"));
    m_steps->setSpecialValueText(tr("By epochs"));
    m_steps->setFixedWidth(100);
    QPushButton* pause = buttonFor(workspace.commands.pause);
    QPushButton* stop = buttonFor(workspace.commands.stop);
    for (QPushButton* each : {m_start, m_resume, pause, stop})
        each->setMinimumWidth(100);
    m_nextRun = widgetWithLayout(
        row({m_recipe, row({label(tr("Model"), "quiet"), m_model}, 8), row({label(tr("Steps"), "quiet"), m_steps}, 8)},
            20));
    m_controls = widgetWithLayout(row({pause, stop}, 8));
    m_others = button(tr("Other runs"), "otherRuns", "chip");
    m_others->setIcon(themedIcon("chevron"));
    m_others->setLayoutDirection(Qt::RightToLeft); // The chevron follows the text.
    auto* menu = new QMenu(this);
    m_others->setMenu(menu);
    const auto rename = [this] { askToRename(this, m_workspace->library, m_workspace->shownRun().history().folder); };
    m_rename = choiceButton({tr("Rename…"), "renameRun", rename}, "chip");
    setLayout(padded(row({Grow{m_title}, row({m_rename, m_others}, 2), m_nextRun,
                          row({m_start, m_enqueue, m_resume, m_back, m_controls}, 8)},
                         20),
                     pageMargin, 8));

    connect(menu, &QMenu::aboutToShow, this, [this, menu] { listRuns(*menu); });
    connect(m_resume, &QPushButton::clicked, this, [this] { emit resumeRequested(runToResume().history().folder); });
    connect(m_back, &QPushButton::clicked, &workspace, &Workspace::viewOwn);
    connect(&workspace, &Workspace::shownRunChanged, this, &RunBar::refresh);
    connect(&workspace.queue, &RunQueue::changed, this, &RunBar::refresh);
    connect(&workspace.library, &RunLibrary::listed, this, &RunBar::refresh);
    for (const RunViewModel* run : {&workspace.run, &workspace.otherRun}) {
        connect(run, &RunViewModel::started, this, &RunBar::refresh);
        for (const auto signal : {&RunViewModel::statusChanged, &RunViewModel::listed})
            connect(run, signal, this, &RunBar::refresh);
    }
    connect(m_recipe, &QPushButton::clicked, this, [this, &workspace] {
        emit choiceChanged();
        workspace.commands.newRecipe->trigger();
    });
    connect(m_model, &QComboBox::activated, this, &RunBar::chooseModel);
    connect(m_steps, &QSpinBox::valueChanged, this,
            [this](int steps) { m_setup->set("steps", std::to_string(steps)); });
    connect(m_setup, &RunSetup::changed, this, &RunBar::refresh);
    connect(m_controller, &RunController::stateChanged, this, &RunBar::refresh);
    refresh();
}

void RunBar::setPage(Page page) {
    m_page = page;
    refresh();
}

bool RunBar::namesShownRun() const {
    return m_page == Page::Train && (m_workspace->shownRun().hasStarted() || m_workspace->viewsOther() ||
                                     m_controller->state() != RunState::Idle);
}

void RunBar::refresh() {
    showNextRun();
    showButtons();
    const RunViewModel& shown = m_workspace->shownRun();
    m_rename->setVisible(namesShownRun() && shown.hasStarted());
    m_others->setVisible(m_page == Page::Train && !m_workspace->library.runs().empty());
    if (namesShownRun()) {
        m_title->setText(shown.hasStarted() ? m_workspace->library.nameOf(shown.history().folder) : QString());
        return;
    }
    const QString name = m_setup->choices().recipe().name.empty() ? m_setup->dataName() : m_workspace->nextRunName();
    // A run that has settings of its own must not be taken to have these.
    const bool isForNextRun = (m_controller->state() != RunState::Idle && !m_setup->isLocked()) ||
                              (m_page == Page::Train && shown.hasEnded());
    if (name.isEmpty())
        m_title->setText("Burnish");
    else
        m_title->setText(isForNextRun ? tr("Next run: %1").arg(name) : name);
}

const RunViewModel& RunBar::runToResume() const {
    return m_page == Page::Train ? m_workspace->shownRun() : m_workspace->run;
}

void RunBar::showButtons() {
    const bool isTraining = m_controller->isTraining();
    const bool hasData = !m_setup->dataName().isEmpty();
    const bool isOverOther =
        m_page == Page::Train && m_workspace->viewsOther() && m_controller->state() != RunState::Idle;
    // Elsewhere than over its charts, only while the set-up is still that run's.
    const bool resumes =
        !isTraining && runToResume().isResumable() && (m_page == Page::Train || m_workspace->isSetUpForRun());
    const bool queues = isTraining && hasData && !m_setup->isLocked() && !namesShownRun();
    m_start->setVisible(namesShownRun() ? !isTraining && hasData : !queues);
    m_start->setText(namesShownRun() || resumes ? tr("Start a new run") : tr("Start"));
    const bool queueLeads = m_page == Page::Queue && m_workspace->queue.unfinishedCount() > 0;
    setStyleClass(m_start, namesShownRun() || resumes || queueLeads ? "" : "primary");
    m_enqueue->setVisible(queues);
    m_resume->setVisible(resumes);
    m_back->setVisible(isOverOther);
    m_controls->setVisible(!isOverOther && (m_controller->state() != RunState::Idle || !(namesShownRun() || resumes)));
}

void RunBar::listRuns(QMenu& menu) {
    constexpr size_t maxRuns = 20;
    menu.clear();
    for (const RunSummary& run : m_workspace->library.runs() | std::views::take(maxRuns)) {
        const QString name = withoutMnemonic(toQt(run.name));
        QAction* action = menu.addAction(run.status == RunStatus::Training ? tr("%1 (training)").arg(name) : name, this,
                                         [this, folder = run.folder] { m_workspace->view(folder); });
        action->setEnabled(run.folder != m_workspace->shownRun().history().folder);
    }
}

void RunBar::showNextRun() {
    const bool isIdleOrOwn = m_controller->state() == RunState::Idle || m_setup->isLocked();
    m_nextRun->setVisible(!namesShownRun() && (isIdleOrOwn || !m_setup->dataName().isEmpty()));
    m_nextRun->setEnabled(!m_setup->isLocked());
    const QString recipe = fontMetrics().elidedText(toQt(m_setup->recipeFile().filename()), Qt::ElideMiddle, 130);
    m_recipe->setText((m_setup->hasEdits() ? tr("%1, edited") : "%1").arg(withoutMnemonic(recipe)) + "  ×");
    m_recipe->setAccessibleName(tr("Close %1").arg(recipe));
    m_recipe->setVisible(!recipe.isEmpty());
    if (!m_setup->isChecking()) // A model that is refused must not stay on the list.
        showModel(m_setup->model());
    const QSignalBlocker blocker(m_steps);
    if (const auto steps = static_cast<int>(m_setup->choices().recipe().steps); steps != m_steps->value())
        m_steps->setValue(steps);
}

void RunBar::showModel(const std::string& model) {
    if (m_model->findData(toQt(model)) < 0)
        m_model->insertItem(m_model->count() - 1, toQt(fs::path(model).filename()).remove(".safetensors"), toQt(model));
    m_model->setCurrentIndex(m_model->findData(toQt(model)));
    m_model->setToolTip(plainTooltip(toQt(model)));
}

void RunBar::chooseModel(int index) {
    const auto choose = [this](const std::string& model) {
        emit choiceChanged();
        m_setup->setModel(model);
    };
    if (const QVariant model = m_model->itemData(index); model.isValid()) {
        choose(toPath(model.toString()));
    } else {
        showModel(m_setup->model()); // Stays so if the dialog is cancelled.
        auto* dialog = new ModelDialog(this, m_setup->model(), m_workspace->preferences);
        dialog->setMachine(m_setup->machine());
        connect(dialog, &ModelDialog::chosen, this, choose);
        dialog->open();
    }
}

} // namespace burnish
