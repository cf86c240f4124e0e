#include "ui/widgets/run_bar.h"

#include "ui/dialogs/model_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QSpinBox>

namespace burnish {

RunBar::RunBar(Workspace& workspace)
    : m_setup(&workspace.setup), m_controller(&workspace.controller), m_dataName(elidedLabel("title", Qt::ElideRight)),
      m_recipe(button({}, "recipe")), m_model(comboBox(tr("Model"), "model")),
      m_steps(spinBox(tr("Steps"), "steps", 0, static_cast<int>(maxSteps))),
      m_start(buttonFor(workspace.commands.start, "primary")),
      m_enqueue(buttonFor(workspace.commands.enqueue, "primary")) {
    setStyleClass(this, "bar");
    m_recipe->setToolTip(tr("Close this recipe, and start again from the defaults"));
    m_model->setFixedWidth(190);
    m_model->addItem(tr("Starter (built in)"), toQt(std::string(starterModel)));
    m_model->addItem(tr("More models…"));
    m_steps->setSpecialValueText(tr("By epochs"));
    m_steps->setFixedWidth(100);
    QPushButton* pause = buttonFor(workspace.commands.pause);
    QPushButton* stop = buttonFor(workspace.commands.stop);
    for (QPushButton* each : {m_start, pause, stop})
        each->setMinimumWidth(100);
    m_nextRun = widgetWithLayout(
        row({m_recipe, row({label(tr("Model"), "quiet"), m_model}, 8), row({label(tr("Steps"), "quiet"), m_steps}, 8)},
            20));
    setLayout(padded(row({Grow{m_dataName}, m_nextRun, row({m_start, m_enqueue, pause, stop}, 8)}, 20), pageMargin, 8));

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

void RunBar::refresh() {
    // A run that has settings of its own must not be taken to have these.
    const bool isForNextRun = m_controller->state() != RunState::Idle && !m_setup->isLocked();
    const QString name = m_setup->dataName();
    m_nextRun->setVisible(!isForNextRun || !name.isEmpty());
    m_nextRun->setEnabled(!m_setup->isLocked());
    if (name.isEmpty())
        m_dataName->setText("Burnish");
    else
        m_dataName->setText(isForNextRun ? tr("Next run: %1").arg(name) : name);
    const QString recipe = fontMetrics().elidedText(toQt(m_setup->recipeFile().filename()), Qt::ElideMiddle, 130);
    m_recipe->setText((m_setup->hasEdits() ? tr("%1, edited") : "%1").arg(withoutMnemonic(recipe)) + "  ×");
    m_recipe->setAccessibleName(tr("Close %1").arg(recipe));
    m_recipe->setVisible(!recipe.isEmpty());
    if (!m_setup->isChecking()) // A model that is refused must not stay on the list.
        showModel(m_setup->model());
    const QSignalBlocker blocker(m_steps);
    if (const auto steps = static_cast<int>(m_setup->choices().recipe().steps); steps != m_steps->value())
        m_steps->setValue(steps);

    const bool queues = isForNextRun && m_controller->isTraining() && !name.isEmpty();
    m_start->setVisible(!queues);
    m_enqueue->setVisible(queues);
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
        auto* dialog = new ModelDialog(this, m_setup->model());
        connect(dialog, &ModelDialog::chosen, this, choose);
        dialog->open();
    }
}

} // namespace burnish
