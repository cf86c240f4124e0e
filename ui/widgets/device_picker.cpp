#include "ui/widgets/device_picker.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/preferences.h"
#include "ui/qt_conversions.h"
#include "ui/run_controller.h"

#include <QMenu>
#include <QThread>

namespace burnish {
namespace {

QStringList gpusIn(const QString& request) {
    return request.split(',').filter("cuda:");
}

} // namespace

DevicePicker::DevicePicker(Preferences& preferences, RunController& controller)
    : m_preferences(&preferences), m_controller(&controller) {
    setObjectName("device");
    setAccessibleName(tr("Devices"));
    showText(tr("Looking for a GPU…"));
    setMinimumWidth(1);
    setPopupMode(InstantPopup);
    setMenu(new QMenu(this));

    connect(&m_search, &BackgroundJob::failed, this, &DevicePicker::failed);
    m_search.start([](const auto&) { return findDevices(); },
                   [this](const AvailableDevices& found) { showDevices(found); });
    connect(m_controller, &RunController::stateChanged, this, &DevicePicker::applyChoice);
    connect(m_controller, &RunController::eventReceived, this, [this](const Event& event) {
        if (const auto* chosen = std::get_if<DeviceChosen>(&event))
            showText(toQt(describe(*chosen)));
    });
    m_controller->setDevices(preferences.devices().toStdString());
}

void DevicePicker::showDevices(const AvailableDevices& devices) {
    m_autoChoiceText =
        tr("New runs will use: %1, because %2.")
            .arg(toQt(devices.best.name), devices.wanted ? tr("the GPU is not set up yet") : toQt(devices.best.reason));
    addChoice(tr("Automatic, or those that a resumed run had"), "");
    menu()->addSeparator();
    for (size_t index = 0; index < devices.gpus.size(); ++index)
        addChoice(tr("%1 (GPU %2)").arg(toQt(devices.gpus[index])).arg(index), QString("cuda:%1").arg(index));
    if (devices.wanted)
        menu()->addAction(
            tr("Set up the GPU (a download of %1)…").arg(toQt(formatBytes(devices.wanted->downloadBytes()))), this,
            [this, libraries = *devices.wanted] { emit cudaInstallRequested(libraries); });
    else if (devices.gpus.empty())
        menu()->addAction(tr("No GPU was found"))->setEnabled(false);
    menu()->addSeparator();
    addChoice(tr("CPU"), "cpu");
    for (int workers = 2; workers <= std::min(std::max(2, QThread::idealThreadCount() / 4), 8); workers *= 2)
        addChoice(tr("CPU, %1 workers").arg(workers), QStringList(workers, "cpu").join(','));

    const QString remembered = m_preferences->devices();
    const auto isOffered = [this](const QString& gpu) { return menu()->findChild<QAction*>(gpu) != nullptr; };
    m_request = std::ranges::all_of(gpusIn(remembered), isOffered) ? remembered : "";
    applyChoice();
    if (devices.wanted && m_request.isEmpty()) // Not if the user has chosen the CPU.
        emit cudaLibrariesMissing(*devices.wanted);
}

void DevicePicker::addChoice(const QString& text, const QString& request) {
    QAction* action = menu()->addAction(text);
    action->setObjectName(request);
    action->setCheckable(true);
    connect(action, &QAction::triggered, this,
            [this, request] { gpusIn(request).isEmpty() ? choose(request) : toggleGpu(request); });
}

void DevicePicker::toggleGpu(const QString& gpu) {
    QStringList gpus = gpusIn(m_request);
    if (!gpus.removeOne(gpu))
        gpus << gpu;
    gpus.sort();
    choose(gpus.join(','));
}

void DevicePicker::choose(const QString& request) {
    m_request = request;
    m_preferences->setDevices(request);
    applyChoice();
}

void DevicePicker::applyChoice() {
    if (m_autoChoiceText.isEmpty())
        return;
    m_controller->setDevices(m_request.toStdString());
    QStringList chosen;
    for (QAction* action : menu()->actions()) {
        action->setChecked(action->objectName() == m_request || gpusIn(m_request).contains(action->objectName()));
        if (action->isChecked())
            chosen << action->text();
    }
    if (!m_controller->isTraining())
        showText(m_request.isEmpty() ? m_autoChoiceText : tr("Runs will use: %1").arg(chosen.join(", ")));
}

// Elided, since a driver problem can take several sentences.
void DevicePicker::showText(const QString& text) {
    constexpr int maxWidth = 560;
    setText(withoutMnemonic(fontMetrics().elidedText(text, Qt::ElideRight, maxWidth)));
    setToolTip(
        tr("<p>%1</p><p>Click to choose the devices of the next runs and resumes.</p>").arg(text.toHtmlEscaped()));
}

} // namespace burnish
