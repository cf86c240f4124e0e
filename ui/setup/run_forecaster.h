#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/run_controller.h"
#include "ui/run_setup.h"

namespace burnish {

// Keeps a forecast of the memory and time that the settings would take on the chosen devices, and tells the set-up of a
// refusal. Start does not wait for it, since the trainer makes its own.
class RunForecaster : public QObject {
    Q_OBJECT

public:
    RunForecaster(RunSetup& setup, const RunController& controller, const RunLibrary& library);

    // While shown, a forecast is made even before there are images.
    void setShown(bool shown);
    // Forces a new forecast, since other programs may have taken or freed memory.
    void invalidate();
    // Makes forecast() that of an empty GPU with this much VRAM, or with 0 that of the chosen devices again.
    void setCard(uint64_t vramBytes);

    // The old forecast stays until a new one arrives. None while a run trains, which would skew memory and time.
    const std::optional<RunForecast>& forecast() const { return m_cardBytes > 0 ? m_cardForecast : m_forecast; }
    // Why the run would not fit that card, or else those devices.
    const std::optional<Error>& refusal() const { return m_cardBytes > 0 ? m_cardRefusal : m_setup->refusal(); }
    uint64_t freeDiskBytes() const { return m_freeDiskBytes; }

signals:
    void updated();

private:
    void refresh();
    void refreshCard(const RecipeChoices& choices);
    void setForecast(std::optional<RunForecast> forecast, const std::optional<Error>& refusal);

    RunSetup* m_setup;
    const RunController* m_controller;
    const RunLibrary* m_library;
    bool m_isShown = false;
    LargestExample m_largest;
    std::optional<std::string> m_forecastKey; // The devices and the recipe that the forecast is for.
    std::optional<RunForecast> m_forecast;
    uint64_t m_freeDiskBytes = UINT64_MAX;
    QTimer m_retry; // Re-enables Start once another program has freed the GPU.
    BackgroundJob m_job;

    uint64_t m_cardBytes = 0;
    std::string m_cardKey;
    std::optional<RunForecast> m_cardForecast;
    std::optional<Error> m_cardRefusal;
    BackgroundJob m_cardJob;
};

} // namespace burnish
