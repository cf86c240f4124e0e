#include "ui/pages/setup_page.h"

#include "ui/setup/layer_groups_view.h"
#include "ui/setup/lr_sweep_dialog.h"
#include "ui/setup/parameter_sweep_dialog.h"
#include "ui/setup/plan_card.h"
#include "ui/setup/settings_form.h"
#include "ui/setup/yaml_view.h"
#include "ui/widgets/factories.h"

#include <QButtonGroup>
#include <QTabWidget>

namespace burnish {
namespace {

struct GoalText {
    const char* value;
    QString title;
    QString meaning;
};

// In the order of Goal.
std::array<GoalText, 4> goals() {
    return {{{"auto", SetupPage::tr("Default"), SetupPage::tr("What suits the model for most work.")},
             {"subject", SetupPage::tr("Subject"),
              SetupPage::tr("One person, animal or thing, as a small LoRA. Give it trigger words.")},
             {"style", SetupPage::tr("Style"),
              SetupPage::tr("A look that many images share, as a LoRA on the whole denoiser.")},
             {"full", SetupPage::tr("Full fine-tune"),
              SetupPage::tr("The weights themselves. It learns most, and its checkpoints are large.")}}};
}

} // namespace

SetupPage::SetupPage(Workspace& workspace)
    : m_workspace(&workspace), m_goals(new QButtonGroup(this)), m_goalHelp(paragraph({}, "help")), m_lock(new QFrame) {
    RunSetup& setup = workspace.setup;
    const Commands& commands = workspace.commands;
    setStyleClass(m_lock, "notice");
    m_lock->setLayout(
        padded(row({Grow{paragraph(tr("These settings are locked while their run trains."))},
                    choiceButton({tr("Set up another run"), "unlock", [&setup] { setup.setLocked(false); }})}),
               16, 6));

    auto* plan =
        new PlanCard(setup, workspace.forecaster,
                     row({buttonFor(commands.enqueue), buttonFor(commands.vary), buttonFor(commands.sweep), Grow(),
                          buttonFor(commands.openRecipe, "chip"), buttonFor(commands.saveRecipe, "chip")},
                         8));
    auto* tabs = named(new QTabWidget, "setupViews", tr("Views of the recipe"));
    tabs->addTab(new SettingsForm(setup, goalButtons()), tr("Settings"));
    tabs->addTab(new LayerGroupsView(setup), tr("Layers"));
    tabs->addTab(widgetWithLayout(
                     column({new YamlView(setup),
                             paragraph(tr("Only what you have chosen. The model and the goal give the rest."), "help")},
                            6)),
                 tr("YAML"));
    tabs->setCornerWidget(buttonFor(commands.runsFolder, "link"));
    tabs->widget(2)->layout()->setContentsMargins(0, 10, 0, 0);
    setLayout(padded(column({m_lock, plan, Grow{card(column({tabs}))}})));

    connect(&setup, &RunSetup::settingsWanted, tabs, [tabs] { tabs->setCurrentIndex(0); });
    connect(&setup, &RunSetup::changed, this, &SetupPage::showSetup);
    connect(commands.vary, &QAction::triggered, this, &SetupPage::vary);
    connect(commands.sweep, &QAction::triggered, this, &SetupPage::sweep);
    showSetup();
}

QLayout* SetupPage::goalButtons() {
    QLabel* title = label(tr("Goal"), "heading");
    title->setFixedWidth(44);
    QBoxLayout* buttons = row({title}, 2);
    for (int index = 0; const GoalText& goal : goals()) {
        QPushButton* each = button(goal.title, QString("goal ") + goal.value, "chip");
        each->setCheckable(true);
        each->setAccessibleDescription(goal.meaning);
        m_goals->addButton(each, index++);
        buttons->addWidget(each);
    }
    buttons->addSpacing(12);
    buttons->addWidget(m_goalHelp, 1);
    connect(m_goals, &QButtonGroup::idClicked, this,
            [this](int index) { m_workspace->setup.set("goal", goals().at(index).value); });
    return buttons;
}

void SetupPage::showSetup() {
    const RunSetup& setup = m_workspace->setup;
    const auto goal = static_cast<int>(setup.choices().recipe().goal);
    m_lock->setVisible(setup.isLocked());
    m_goals->button(goal)->setChecked(true);
    for (QAbstractButton* each : m_goals->buttons())
        each->setEnabled(!setup.isLocked());
    const bool keepsGroups = setup.choices().isChosen("groups");
    m_goalHelp->setText(goals().at(goal).meaning +
                        (keepsGroups ? " " + tr("Your own groups stay until you reset them.") : QString()));
}

void SetupPage::vary() {
    const RunSetup& setup = m_workspace->setup;
    const QString focused = focusWidget() != nullptr ? focusWidget()->objectName() : QString();
    auto* dialog = new ParameterSweepDialog(this, setup.choices(), setup.plan().unusedKeys, m_workspace->nextRunName(),
                                            focused.endsWith(" field") && focused != "name field"
                                                ? focused.section(' ', 0, 0).toStdString()
                                                : "groups.0.lr");
    connect(dialog, &ParameterSweepDialog::chosen, m_workspace, &Workspace::enqueue);
    dialog->open();
}

void SetupPage::sweep() {
    RunSetup& setup = m_workspace->setup;
    auto* dialog = new LrSweepDialog(this, {setup.choices().draft(), m_workspace->controller.place().localDevices()});
    connect(dialog, &LrSweepDialog::chosen, &setup, [&setup](const std::map<std::string, double>& rates) {
        std::vector<Group> groups = setup.choices().recipe().groups;
        for (Group& group : groups)
            if (rates.contains(group.name))
                group.learningRate = rates.at(group.name);
        setup.setGroups(groups);
    });
    dialog->open();
}

} // namespace burnish
