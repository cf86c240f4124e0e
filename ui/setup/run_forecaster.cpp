#include "ui/setup/run_forecaster.h"

#include "core/text.h"

namespace burnish {

RunForecaster::RunForecaster(const RunSetup& setup, const RunController& controller)
    : m_setup(&setup), m_controller(&controller) {
    connect(&m_job, &BackgroundJob::failed, this, [this](const Error& error) {
        m_forecast.reset();
        m_refusal = error;
        emit arrived();
    });
}

void RunForecaster::refresh() {
    RecipeChoices choices = m_setup->choices();
    choices.setData({}); // There may be thousands, and none has a say.
    const bool isWanted = !m_setup->plan().problem && !m_controller->isTraining();
    const std::string question = isWanted ? concat(m_controller->devices(), "\n", choices.yaml()) : "";
    if (std::exchange(m_question, question) == question)
        return;
    if (!isWanted) {
        m_job.cancel();
        m_forecast.reset();
        m_refusal.reset();
        return;
    }
    m_job.start(
        [choices, devices = m_controller->devices()](const auto&) { return forecastRun(choices.draft(), devices); },
        [this](const RunForecast& forecast) {
            m_refusal = forecast.refusal;
            m_forecast = m_refusal ? std::nullopt : std::optional(forecast);
            emit arrived();
        });
}

} // namespace burnish
