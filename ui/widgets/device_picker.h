#pragma once

#include "session/setup_queries.h"
#include "ui/background_job.h"
#include "ui/remote/saved_machine.h"

#include <QToolButton>

namespace burnish {

class Preferences;
class RunController;

// Says which devices train, and opens a menu in which to choose those of the next runs, here or on another machine.
class DevicePicker : public QToolButton {
    Q_OBJECT

public:
    DevicePicker(Preferences& preferences, RunController& controller);

    // Without one, it adds a machine.
    void openMachineDialog(const std::optional<SavedMachine>& machine);

signals:
    // A GPU is unusable only because these are missing.
    void cudaLibrariesMissing(const CudaLibraries& libraries);
    void cudaInstallRequested(const CudaLibraries& libraries);
    void failed(const Error& error);

private:
    void showDevices(const AvailableDevices& devices);
    void fillMenu();
    void addLocalDevices();
    void addMachine(const SavedMachine& machine);
    void addChoice(const QString& text, const TrainingPlace& place);
    void choose(TrainingPlace place);
    void replaceMachine(const std::optional<Machine>& before, const std::optional<SavedMachine>& after);
    void applyChoice();
    void showText(const QString& text);

    Preferences* m_preferences;
    RunController* m_controller;
    std::optional<AvailableDevices> m_local;
    std::vector<std::pair<QAction*, TrainingPlace>> m_choices;
    BackgroundJob m_search;
};

} // namespace burnish
