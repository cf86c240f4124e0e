#include "ui/widgets/run_bar.h"

#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/parts.h"

#include <QComboBox>
#include <QSpinBox>
#include <QStyledItemDelegate>

namespace burnish {

RunBar::RunBar(RunSetup& setup, RunController& controller)
    : m_setup(&setup), m_controller(&controller), m_dataName(yieldingLabel("title", Qt::ElideRight)),
      m_nextRun(new QWidget), m_recipe(button({}, "recipe")), m_model(new QComboBox), m_steps(new QSpinBox),
      m_start(button(tr("Start"), "start", "primary")), m_pause(button({}, "pause")), m_stop(button({}, "stop")) {
    setLook(this, "bar");
    m_recipe->setToolTip(tr("Stop using this recipe"));

    m_model->setObjectName("model");
    m_model->setAccessibleName(tr("Model"));
    m_model->setFixedWidth(210);
    m_model->setItemDelegate(new QStyledItemDelegate(m_model)); // The default one ignores the style sheet.
    m_model->addItem(tr("Starter (built in)"), toQt(std::string(starterModel)));
    m_model->addItem(tr("Choose a folder…"));

    m_steps->setObjectName("steps");
    m_steps->setAccessibleName(tr("Steps"));
    m_steps->setRange(0, static_cast<int>(maxSteps));
    m_steps->setSpecialValueText(tr("Default"));
    m_steps->setButtonSymbols(QAbstractSpinBox::NoButtons);
    m_steps->setFixedWidth(96);

    for (QPushButton* each : {m_start, m_pause, m_stop})
        each->setMinimumWidth(100);
    m_nextRun->setLayout(
        row({m_recipe, row({label(tr("Model"), "quiet"), m_model}, 8), row({label(tr("Steps"), "quiet"), m_steps}, 8)},
            20));
    setLayout(padded(row({Grow{m_dataName}, m_nextRun, row({m_start, m_pause, m_stop}, 8)}, 20), pageMargin, 12));

    connect(m_recipe, &QPushButton::clicked, this, [this] {
        emit choiceChanged();
        m_setup->setRecipeFile({});
    });
    connect(m_model, &QComboBox::activated, this, &RunBar::chooseModel);
    connect(m_steps, &QSpinBox::valueChanged, &setup, &RunSetup::setSteps);
    connect(m_start, &QPushButton::clicked, this, &RunBar::startRequested);
    connect(m_pause, &QPushButton::clicked, &controller, &RunController::togglePause);
    connect(m_stop, &QPushButton::clicked, &controller, &RunController::stop);
    connect(&setup, &RunSetup::changed, this, &RunBar::refresh);
    connect(&controller, &RunController::stateChanged, this, &RunBar::refresh);
    refresh();
}

void RunBar::refresh() {
    const RunState state = m_controller->state();
    const bool idle = !m_controller->isTraining();
    const bool steerable = state == RunState::Running || state == RunState::Pausing || state == RunState::Paused;

    // A resumed or followed run has settings of its own, which those of the next new run must not be taken for.
    const bool resuming =
        idle ? state != RunState::Idle && !m_setup->isReady() : !m_controller->request()->from.empty();
    m_nextRun->setVisible(!resuming);
    m_dataName->setText(m_setup->dataName().isEmpty() || resuming ? "Burnish" : m_setup->dataName());
    const QString recipe = fontMetrics().elidedText(toQt(m_setup->recipeFile().filename()), Qt::ElideMiddle, 160);
    m_recipe->setText(QString(recipe).replace("&", "&&") + "  ×");
    m_recipe->setVisible(!recipe.isEmpty());
    m_recipe->setEnabled(idle);
    showModel(m_setup->model());
    m_model->setEnabled(idle);
    const QSignalBlocker notTheUser(m_steps);
    m_steps->setValue(static_cast<int>(m_setup->steps()));
    m_steps->setEnabled(idle);

    m_start->setEnabled(idle && m_setup->isReady());
    m_pause->setEnabled(steerable);
    if (state == RunState::Paused)
        m_pause->setText(tr("Continue"));
    else
        m_pause->setText(state == RunState::Pausing ? tr("Pausing…") : tr("Pause"));
    m_stop->setEnabled(steerable);
    m_stop->setText(state == RunState::Stopping ? tr("Stopping…") : tr("Stop"));
}

void RunBar::showModel(const std::string& model) {
    if (m_model->findData(toQt(model)) < 0)
        m_model->insertItem(m_model->count() - 1, toQt(fs::path(model).filename()), toQt(model));
    m_model->setCurrentIndex(m_model->findData(toQt(model)));
    m_model->setToolTip(plainTooltip(toQt(model)));
}

void RunBar::chooseModel(int index) {
    const auto choose = [this](const fs::path& model) {
        emit choiceChanged();
        m_setup->setModel(model);
    };
    if (const QVariant model = m_model->itemData(index); model.isValid()) {
        choose(toPath(model.toString()));
    } else {
        showModel(m_setup->model()); // Stays so if the dialog is cancelled.
        askForFolder(this, tr("Choose a model: a diffusers folder"), choose);
    }
}

} // namespace burnish
