#pragma once

#include "session/setup_queries.h"
#include "ui/background_job.h"

#include <QToolButton>

namespace burnish {

class Preferences;
class RunController;

// Says which devices train, and opens a menu in which to choose those of the next runs.
class DevicePicker : public QToolButton {
    Q_OBJECT

public:
    DevicePicker(Preferences& preferences, RunController& controller);

signals:
    // A GPU is unusable only because these are missing.
    void cudaLibrariesMissing(const CudaLibraries& libraries);
    void cudaInstallRequested(const CudaLibraries& libraries);
    void failed(const Error& error);

private:
    void showDevices(const AvailableDevices& devices);
    void addChoice(const QString& text, const QString& request);
    void choose(const QString& request);
    void toggleGpu(const QString& gpu);
    void applyChoice();
    void showText(const QString& text);

    Preferences* m_preferences;
    RunController* m_controller;
    QString m_autoChoiceText; // Describes the automatic choice.
    QString m_request;        // As for --devices.
    BackgroundJob m_search;
};

} // namespace burnish
