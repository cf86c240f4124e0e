#include "ui/widgets/device_picker.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/preferences.h"
#include "ui/qt_conversions.h"
#include "ui/remote/machine_dialog.h"
#include "ui/run_controller.h"

#include <QMenu>
#include <QThread>

namespace burnish {
namespace {

QStringList gpusIn(const TrainingPlace& place) {
    return toQt(place.devices).split(',').filter("cuda:");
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
}

void DevicePicker::showDevices(const AvailableDevices& devices) {
    m_local = devices;
    TrainingPlace place = m_preferences->place();
    const auto isGone = [&](const QString& gpu) { return gpu.section(':', 1).toULong() >= devices.gpus.size(); };
    if (!place.remote && std::ranges::any_of(gpusIn(place), isGone))
        place = {};
    m_controller->setPlace(place);
    fillMenu();
    if (devices.wanted && place == TrainingPlace()) // Not if the user has chosen the CPU or another machine.
        emit cudaLibrariesMissing(*devices.wanted);
}

void DevicePicker::fillMenu() {
    if (!m_local)
        return;
    m_choices.clear();
    menu()->clear();
    addChoice(tr("Automatic, or those that a resumed run had"), {});
    addLocalDevices();
    for (const SavedMachine& machine : m_preferences->machines())
        addMachine(machine);
    menu()->addSeparator();
    menu()->addAction(tr("Add a machine…"), this, [this] { openMachineDialog({}); })->setObjectName("addMachine");
    applyChoice();
}

void DevicePicker::addLocalDevices() {
    const AvailableDevices& devices = m_local.value();
    menu()->addSeparator();
    for (size_t index = 0; index < devices.gpus.size(); ++index)
        addChoice(tr("%1 (GPU %2)").arg(toQt(devices.gpus[index])).arg(index), {.devices = concat("cuda:", index)});
    if (devices.wanted)
        menu()->addAction(
            tr("Set up the GPU (a download of %1)…").arg(toQt(formatBytes(devices.wanted->downloadBytes()))), this,
            [this, libraries = *devices.wanted] { emit cudaInstallRequested(libraries); });
    else if (devices.gpus.empty())
        menu()->addAction(tr("No GPU was found"))->setEnabled(false);
    menu()->addSeparator();
    addChoice(tr("CPU"), {.devices = "cpu"});
    for (int workers = 2; workers <= std::min(std::max(2, QThread::idealThreadCount() / 4), 8); workers *= 2)
        addChoice(tr("CPU, %1 workers").arg(workers), {.devices = QStringList(workers, "cpu").join(',').toStdString()});
}

void DevicePicker::addMachine(const SavedMachine& machine) {
    const QString name = toQt(machine.machine.name());
    const std::vector<RemoteGpu>& gpus = machine.gpus;
    menu()->addSeparator();
    if (gpus.size() == 1)
        addChoice(tr("%1 on %2").arg(describeCard(gpus.front()), name), {machine});
    else
        addChoice((gpus.empty() ? tr("CPU on %1") : tr("Any free GPU on %1")).arg(name), {machine});
    for (size_t index = 0; gpus.size() > 1 && index < gpus.size(); ++index)
        addChoice(tr("%1 (GPU %2) on %3").arg(describeCard(gpus[index]), QString::number(index), name),
                  {machine, concat("cuda:", index)});
    menu()->addAction(tr("Settings of %1…").arg(name), this, [=, this] { openMachineDialog(machine); });
    connect(
        menu()->addAction(tr("Forget %1").arg(name)), &QAction::triggered, this,
        [=, this] { replaceMachine(machine.machine, {}); }, Qt::QueuedConnection); // It deletes this action.
}

void DevicePicker::addChoice(const QString& text, const TrainingPlace& place) {
    QAction* action = menu()->addAction(text);
    action->setObjectName(toQt(place.machineName() + place.devices));
    action->setCheckable(true);
    connect(action, &QAction::triggered, this, [this, place] { choose(place); });
    m_choices.emplace_back(action, place);
}

// A GPU joins or leaves those of its machine that are chosen.
void DevicePicker::choose(TrainingPlace place) {
    if (!gpusIn(place).isEmpty() && place.remote == m_controller->place().remote) {
        QStringList gpus = gpusIn(m_controller->place());
        if (!gpus.removeOne(toQt(place.devices)))
            gpus << toQt(place.devices);
        gpus.sort();
        place.devices = gpus.join(',').toStdString();
    }
    m_preferences->setPlace(place);
    m_controller->setPlace(place);
    applyChoice();
}

void DevicePicker::openMachineDialog(const std::optional<SavedMachine>& machine) {
    auto* dialog = new MachineDialog(window(), machine);
    std::optional<Machine> before = machine ? std::optional(machine->machine) : std::nullopt;
    connect(dialog, &MachineDialog::saved, this, [this, before](const SavedMachine& saved) mutable {
        replaceMachine(std::exchange(before, saved.machine), saved);
    });
    dialog->open();
}

void DevicePicker::replaceMachine(const std::optional<Machine>& before, const std::optional<SavedMachine>& after) {
    const auto isReplaced = [&](const SavedMachine& each) {
        return (before && each.machine.isSame(*before)) || (after && each.machine.isSame(after->machine));
    };
    std::vector<SavedMachine> machines = m_preferences->machines();
    std::erase_if(machines, isReplaced);
    if (after)
        machines.push_back(*after);
    m_preferences->setMachines(machines);
    if (const std::optional<SavedMachine>& chosen = m_controller->place().remote;
        after != chosen && (after || isReplaced(*chosen)))
        choose({after});
    fillMenu();
}

void DevicePicker::applyChoice() {
    if (!m_local)
        return;
    const TrainingPlace& current = m_controller->place();
    QStringList chosen;
    for (const auto& [action, place] : m_choices) {
        action->setChecked(place.remote == current.remote &&
                           (place.devices == current.devices || gpusIn(current).contains(toQt(place.devices))));
        if (action->isChecked())
            chosen << action->text();
    }
    if (m_controller->isTraining())
        return;
    if (current != TrainingPlace())
        showText(tr("Runs will use: %1").arg(chosen.join(", ")));
    else
        showText(tr("New runs will use: %1, because %2.")
                     .arg(toQt(m_local->best.name),
                          m_local->wanted ? tr("the GPU is not set up yet") : toQt(m_local->best.reason)));
}

// Elided, since a driver problem can take several sentences.
void DevicePicker::showText(const QString& text) {
    constexpr int maxWidth = 560;
    setText(withoutMnemonic(fontMetrics().elidedText(text, Qt::ElideRight, maxWidth)));
    setToolTip(
        tr("<p>%1</p><p>Click to choose the devices of the next runs and resumes.</p>").arg(text.toHtmlEscaped()));
}

} // namespace burnish
