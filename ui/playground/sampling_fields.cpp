#include "ui/playground/sampling_fields.h"

#include "ui/playground/xy_grid.h"
#include "ui/widgets/factories.h"

#include <QCheckBox>

namespace burnish {

QLayout* titledField(QWidget* field) {
    return column({label(field->accessibleName(), "quiet"), Grow{field}}, 3);
}

SamplingFields::SamplingFields()
    : m_negative(lineEdit(tr("Negative prompt"), "playNegative")),
      m_sampler(comboBox(tr("Sampler"), "playSampler",
                         {tr("The run's"), "euler", "euler_karras", "euler_a", "euler_a_karras", "dpmpp_2m",
                          "dpmpp_2m_karras", "ddim", "ddpm"})),
      m_steps(lineEdit(tr("Steps"), "playSteps")), m_guidance(lineEdit(tr("CFG"), "playGuidance")),
      m_width(lineEdit(tr("Width"), "playWidth")), m_height(lineEdit(tr("Height"), "playHeight")),
      m_ema(checkBox(tr("EMA"), "playEma")) {
    for (QLineEdit* field : {m_negative, m_steps, m_guidance, m_width, m_height}) {
        field->setPlaceholderText(field == m_negative ? tr("The run's") : "auto");
        connect(field, &QLineEdit::textChanged, this, &SamplingFields::changed);
    }
    m_ema->setToolTip(tr("Generates with the EMA weights, which the run must have kept"));
    setLayout(
        column({titledField(m_negative), row({Grow{titledField(m_sampler)}, column({label(), m_ema}, 3)}, 12),
                row({titledField(m_steps), titledField(m_guidance), titledField(m_width), titledField(m_height)}, 6)},
               6));
}

std::optional<SampleRequest> SamplingFields::settings() const {
    bool isValid = true;
    const auto read = [&]<class Number>(QLineEdit* field, Number min, Number max) {
        const std::vector<double> numbers =
            parseNumbers(field->text(), static_cast<double>(min), static_cast<double>(max));
        const bool isNumber = numbers.size() == 1 && static_cast<double>(static_cast<Number>(numbers[0])) == numbers[0];
        const bool isWrong = !isNumber && !field->text().trimmed().isEmpty();
        setStyleClass(field, isWrong ? "wrong" : "");
        field->setToolTip(tr("From %1 to %2").arg(min).arg(max));
        isValid &= !isWrong;
        return isNumber ? std::optional(static_cast<Number>(numbers[0])) : std::nullopt;
    };
    SampleRequest request{.steps = read(m_steps, 1L, 999L),
                          .guidance = read(m_guidance, 0.0, 100.0),
                          .width = read(m_width, minImageSide, maxImageSide),
                          .height = read(m_height, minImageSide, maxImageSide),
                          .useEma = m_ema->isChecked()};
    if (!m_negative->text().isEmpty())
        request.negative = m_negative->text().trimmed().toStdString();
    if (m_sampler->currentIndex() > 0)
        request.sampler = m_sampler->currentText().toStdString();
    return isValid ? std::optional(request) : std::nullopt;
}

} // namespace burnish
