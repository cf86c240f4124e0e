#pragma once

#include "ui/run_controller.h"
#include "ui/run_setup.h"

namespace burnish {

// Keeps a forecast of the memory and time that the settings would take on the chosen devices. Start does not wait for
// it, since the trainer makes its own.
class RunForecaster : public QObject {
    Q_OBJECT

public:
    RunForecaster(const RunSetup& setup, const RunController& controller);

    // Starts on a new one if anything that bears on it has changed.
    void refresh();
    // Other programs may have taken or freed memory, so the next refresh() asks again.
    void outdate() { m_question.reset(); }

    // The last stays until the next has come. Both are empty while a run trains, which would skew memory and time.
    const std::optional<RunForecast>& forecast() const { return m_forecast; }
    const std::optional<Error>& refusal() const { return m_refusal; }

signals:
    void arrived();

private:
    const RunSetup* m_setup;
    const RunController* m_controller;
    std::optional<std::string> m_question; // What the forecast answers.
    std::optional<RunForecast> m_forecast;
    std::optional<Error> m_refusal;
    BackgroundJob m_job;
};

} // namespace burnish
