#include "ui/setup/run_forecaster.h"

#include "core/text.h"

namespace burnish {

RunForecaster::RunForecaster(RunSetup& setup, const RunController& controller, fs::path runsFolder)
    : m_setup(&setup), m_controller(&controller), m_runsFolder(std::move(runsFolder)) {
    m_retry.setSingleShot(true);
    m_retry.setInterval(10'000);
    connect(&m_retry, &QTimer::timeout, this, &RunForecaster::invalidate);
    connect(&m_job, &BackgroundJob::failed, this, [this](const Error& error) { setForecast({}, error); });
    connect(&setup, &RunSetup::changed, this, &RunForecaster::refresh);
    connect(&controller, &RunController::devicesChanged, this, &RunForecaster::refresh);
    connect(&controller, &RunController::stateChanged, this, &RunForecaster::refresh);
}

void RunForecaster::setShown(bool shown) {
    m_isShown = shown;
    if (shown)
        invalidate();
}

void RunForecaster::invalidate() {
    m_forecastKey.reset();
    refresh();
}

void RunForecaster::refresh() {
    if (m_setup->isChecking() || (!m_isShown && !m_setup->isReady()))
        return;
    RecipeChoices choices = m_setup->choices();
    choices.setData({}); // There may be thousands of sources, and none affects the forecast.
    const bool isWanted = !m_setup->plan().problem && !m_controller->isTraining();
    const std::string key = isWanted ? concat(m_controller->devices(), "\n", choices.yaml()) : "";
    if (std::exchange(m_forecastKey, key) == key)
        return;
    if (!isWanted) {
        m_job.cancel();
        setForecast({}, {});
        return;
    }
    m_job.start([choices, devices = m_controller->devices(), runs = m_runsFolder](
                    const auto&) { return std::pair(forecastRun(choices.draft(), devices), freeBytesFor(runs)); },
                [this](const std::pair<RunForecast, uint64_t>& result) {
                    m_freeDiskBytes = result.second;
                    setForecast(result.first, result.first.refusal);
                });
}

void RunForecaster::setForecast(std::optional<RunForecast> forecast, const std::optional<Error>& refusal) {
    m_forecast = refusal ? std::nullopt : std::move(forecast);
    if (refusal)
        m_retry.start();
    m_setup->setRefusal(refusal);
    emit updated();
}

} // namespace burnish
