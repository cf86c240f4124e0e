#include "ui/setup/run_forecaster.h"

#include "core/text.h"
#include "hub/model_headers.h"

namespace burnish {
namespace {

std::string forecastKeyOf(const RecipeChoices& choices, const LargestExample& largest) {
    return concat(choices.yaml(), join(largest.referenceAreas, " "), "\n", largest.caption);
}

RunForecast forecastOnCard(const RecipeDraft& draft, uint64_t vramBytes, const LargestExample& largest,
                           const BackgroundJob::Progress& progress) {
    return withModelHeaders(
        draft.model(), [&] { progress(0, 0); }, [&] { return forecastOnGpu(draft, vramBytes, largest); });
}

RunForecast forecastAt(const TrainingPlace& place, const RecipeDraft& draft, const LargestExample& largest,
                       const BackgroundJob::Progress& progress) {
    const std::optional<RemoteGpu> gpu = place.remoteGpu();
    if (!gpu)
        return forecastRun(draft, place.devices, largest);
    RunForecast forecast = forecastOnCard(draft, gpu->bytes, largest, progress);
    forecast.devices = concat(gpu->name, " on ", place.machineName());
    return forecast;
}

} // namespace

RunForecaster::RunForecaster(RunSetup& setup, const RunController& controller, const RunLibrary& library)
    : m_setup(&setup), m_controller(&controller), m_library(&library) {
    m_retry.setSingleShot(true);
    m_retry.setInterval(10'000);
    connect(&m_retry, &QTimer::timeout, this, &RunForecaster::invalidate);
    connect(&m_job, &BackgroundJob::failed, this, [this](const Error& error) { setForecast({}, error); });
    connect(&m_cardJob, &BackgroundJob::failed, this, [this](const Error& error) {
        m_cardForecast.reset();
        m_cardRefusal = error;
        emit updated();
    });
    connect(&setup, &RunSetup::changed, this, &RunForecaster::refresh);
    connect(&controller, &RunController::placeChanged, this, &RunForecaster::refresh);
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

void RunForecaster::setCard(uint64_t vramBytes) {
    m_cardBytes = vramBytes;
    m_cardForecast.reset();
    m_cardRefusal.reset();
    m_cardKey.clear();
    refresh();
    emit updated();
}

void RunForecaster::refreshCard(const RecipeChoices& choices) {
    const std::string key = concat(m_cardBytes, "\n", forecastKeyOf(choices, m_largest));
    if (m_cardBytes == 0 || std::exchange(m_cardKey, key) == key)
        return;
    m_cardJob.start([choices, bytes = m_cardBytes, largest = m_largest](
                        const auto& progress) { return forecastOnCard(choices.draft(), bytes, largest, progress); },
                    [this](const RunForecast& forecast) {
                        m_cardRefusal = forecast.refusal;
                        m_cardForecast = forecast.refusal ? std::nullopt : std::optional(forecast);
                        emit updated();
                    });
}

void RunForecaster::refresh() {
    if (m_setup->isChecking() || (!m_isShown && !m_setup->isReady()))
        return;
    RecipeChoices choices = m_setup->choices();
    if (m_setup->length() || choices.recipe().data.empty()) // It stays while the images are read again.
        m_largest = m_setup->length() ? m_setup->length()->largestExample : LargestExample();
    choices.setData({}); // There may be thousands of sources, and only their largest example affects the forecast.
    refreshCard(choices);
    const TrainingPlace& place = m_controller->place();
    const std::optional<RemoteGpu> gpu = place.remoteGpu();
    const bool isWanted = !m_setup->plan().problem && !m_controller->isTraining() && (gpu || !place.remote);
    const std::string where = concat(place.machineName(), " ", gpu ? gpu->bytes : 0, " ", place.devices);
    const std::string key = isWanted ? concat(where, "\n", forecastKeyOf(choices, m_largest)) : "";
    if (std::exchange(m_forecastKey, key) == key)
        return;
    if (!isWanted) {
        m_job.cancel();
        setForecast({}, {});
        return;
    }
    m_job.start(
        [choices, place, runs = m_library->folder(), largest = m_largest](const auto& progress) {
            return std::pair(forecastAt(place, choices.draft(), largest, progress), freeBytesFor(runs));
        },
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
