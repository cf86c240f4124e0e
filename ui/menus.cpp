#include "ui/menus.h"

#include "core/installation.h"
#include "ui/dialogs/comfy_folder_dialog.h"
#include "ui/dialogs/dialog.h"
#include "ui/dialogs/doctor_dialog.h"
#include "ui/dialogs/manual_dialog.h"
#include "ui/widgets/file_dialogs.h"

#include <QCoreApplication>
#include <QFormLayout>
#include <QStatusTipEvent>

namespace burnish {

Menus::Menus(QWidget& window, Workspace& workspace, const QList<QAction*>& pages)
    : m_window(&window), m_workspace(&workspace) {
    const Commands& commands = workspace.commands;
    setAccessibleName(tr("Menus"));
    addFileMenu();
    QMenu* run = addMenu(tr("&Run"));
    for (const QList<QAction*>& part :
         {QList{commands.start, commands.pause, commands.stop}, QList{commands.sampleNow, commands.saveNow},
          QList{commands.enqueue, commands.vary, commands.sweep, commands.toggleQueue}}) {
        run->addActions(part);
        run->addSeparator();
    }
    addViewMenu(pages);
    addHelpMenu();
}

void Menus::addFileMenu() {
    const Commands& commands = m_workspace->commands;
    const auto open = [this](const fs::path& path) { m_workspace->open({path}); };
    QMenu* file = addMenu(tr("&File"));
    file->addActions({commands.newRecipe, commands.openRecipe});
    file->addAction(tr("Open &images…"), Qt::CTRL | Qt::SHIFT | Qt::Key_O, this,
                    [=, this] { askForFolder(m_window, tr("Choose a folder of images"), open); });
    file->addAction(tr("Open r&un…"), this,
                    [=, this] { askForFolder(m_window, tr("Choose the folder of a run"), open); });
    QMenu* recent = file->addMenu(tr("Open &recent"));
    recent->setObjectName("recent");
    file->addSeparator();
    file->addActions({commands.saveRecipe, commands.saveRecipeAs});
    file->addSeparator();
    file->addAction(commands.runsFolder);
    file->addAction(tr("&ComfyUI's folder…"), this,
                    [this] {
                        askForComfyFolder(
                            m_window, m_workspace->preferences,
                            [this] {
                                QStatusTipEvent message(
                                    tr("ComfyUI is in %1").arg(toQt(m_workspace->preferences.comfyFolder())));
                                QCoreApplication::sendEvent(m_window, &message);
                            },
                            [this](const Error& error) { emit m_workspace->failed(error); });
                    })
        ->setObjectName("comfyFolder");
    file->addSeparator();
    file->addAction(tr("&Quit"), Qt::CTRL | Qt::Key_Q, m_window, &QWidget::close);

    connect(recent, &QMenu::aboutToShow, this, [this, recent] { listRecent(*recent); });
    connect(commands.openRecipe, &QAction::triggered, this, [=, this] {
        askForFile(m_window, tr("Open a recipe"),
                   tr("Recipes, and other trainers' configs (*.yaml *.yml *.toml *.json *.sh *.bat)"), {}, open);
    });
    connect(commands.runsFolder, &QAction::triggered, this, [this] {
        askForFolder(m_window, tr("Choose where new runs are kept"),
                     [this](const fs::path& folder) { m_workspace->setRunsFolder(folder); });
    });
    connect(commands.newRecipe, &QAction::triggered, this, &Menus::newRecipe);
    connect(commands.saveRecipeAs, &QAction::triggered, this, &Menus::saveRecipeAs);
    connect(commands.saveRecipe, &QAction::triggered, this, [this] {
        if (m_workspace->setup.wroteRecipeFile())
            m_workspace->setup.save(m_workspace->setup.recipeFile());
        else
            saveRecipeAs(); // A file that the user wrote would get absolute paths and a new layout, so ask first.
    });
}

void Menus::addViewMenu(const QList<QAction*>& pages) {
    QMenu* view = addMenu(tr("&View"));
    view->addActions(pages);
    view->addSeparator();
    QMenu* themes = view->addMenu(tr("&Theme"));
    for (const auto& [choice, title] : {std::pair(ThemeChoice::System, tr("As the &system")),
                                        {ThemeChoice::Light, tr("&Light")},
                                        {ThemeChoice::Dark, tr("&Dark")}}) {
        QAction* theme =
            themes->addAction(title, this, [this, chosen = choice] { m_workspace->preferences.setTheme(chosen); });
        m_themes.addAction(theme);
        theme->setCheckable(true);
        theme->setChecked(choice == m_workspace->preferences.theme());
    }
    view->addAction(tr("&Full screen"), Qt::Key_F11, this,
                    [this] { m_window->setWindowState(m_window->windowState() ^ Qt::WindowFullScreen); });
}

void Menus::addHelpMenu() {
    QMenu* help = addMenu(tr("&Help"));
    help->addAction(tr("&Manual"), this, [this] { manualDialog(m_window)->show(); })->setObjectName("showManual");
    help->addAction(tr("&Keyboard shortcuts"), Qt::Key_F1, this, &Menus::showKeys);
    QAction* check = help->addAction(tr("&Check this machine…"), this,
                                     [this] { (new DoctorDialog(m_window, m_workspace->appPaths.program))->open(); });
    check->setObjectName("checkMachine");
    help->addAction(tr("&About Burnish"), this, &Menus::showAbout);

    // Disabled during training: it would take the run's memory, and its timings would be wrong.
    connect(&m_workspace->controller, &RunController::stateChanged, check,
            [this, check] { check->setDisabled(m_workspace->controller.isTraining()); });
}

void Menus::listRecent(QMenu& menu) {
    menu.clear();
    for (const QString& path : m_workspace->preferences.recent())
        menu.addAction(withoutMnemonic(fontMetrics().elidedText(path, Qt::ElideLeft, 520)), this,
                       [this, path] { m_workspace->open({toPath(path)}); });
    const bool isEmpty = menu.isEmpty();
    menu.addSeparator();
    menu.addAction(tr("&Clear the list"), this, [this] { m_workspace->preferences.clearRecent(); })
        ->setDisabled(isEmpty);
}

void Menus::newRecipe() {
    RunSetup& setup = m_workspace->setup;
    if (setup.hasEdits())
        confirm(m_window, tr("Start again from the defaults?"), tr("Your changes to the settings have not been saved."),
                tr("Discard them"), [&setup] { setup.clear(); });
    else
        setup.clear();
}

void Menus::saveRecipeAs() {
    RunSetup& setup = m_workspace->setup;
    const QString name = m_workspace->nextRunName().isEmpty() ? tr("recipe") : m_workspace->nextRunName();
    askForFile(m_window, tr("Save the recipe"), tr("Recipes (*.yaml *.yml)"),
               setup.recipeFile().empty() ? name + ".yaml" : toQt(setup.recipeFile()),
               [&setup](const fs::path& file) { setup.save(file); });
}

void Menus::showKeys() {
    const std::vector<std::pair<QString, QString>> keys{
        {tr("Tab, Shift+Tab"), tr("The next or the previous control")},
        {tr("Ctrl+Tab"), tr("The next view of the Train page")},
        {tr("Ctrl+F"), tr("Search the settings, on the Set up page")},
        {tr("Left, Right"), tr("Move a chart's cursor; with Shift, pan")},
        {tr("+, −, 0"), tr("Zoom a chart or an image in, out, and back")},
        {tr("Space"), tr("Measure from the cursor, or stop measuring")},
        {tr("Page Up, Page Down"), tr("The previous or the next mark; Return opens it")},
        {tr("Arrows"), tr("Through a grid of images")},
        {tr("F2, Return"), tr("Edit a caption, and save it")},
        {tr("Ctrl+E, Ctrl+H"), tr("Edit captions one by one, or many at once")},
    };
    auto* form = new QFormLayout;
    form->setHorizontalSpacing(24);
    for (const auto& [key, meaning] : keys)
        form->addRow(label(key, "heading"), label(meaning));
    infoDialog(m_window, tr("Keyboard shortcuts"), column({form, paragraph(tr("The menus show the rest."), "quiet")}))
        ->open();
}

void Menus::showAbout() {
    infoDialog(
        m_window, tr("Burnish %1").arg(version()),
        column({paragraph(tr("A studio for fine-tuning diffusion models.")),
                paragraph(tr("New runs are kept in %1").arg(toQt(m_workspace->library.folder())), "quiet"),
                paragraph(
                    tr("Burnish is free software under the GNU GPL, version 3 or later, and comes with no warranty."),
                    "quiet"),
                paragraph(tr("The kanji come from KanjiVG (Ulrich Apel) and KANJIDIC2 (EDRDG), both CC BY-SA."),
                          "quiet")}))
        ->open();
}

} // namespace burnish
