#pragma once

#include "session/inference_session.h"

#include <QWidget>

class QCheckBox;
class QComboBox;
class QLineEdit;

namespace burnish {

// The settings that all images of a grid share. One that is left empty follows each checkpoint's run.
class SamplingFields : public QWidget {
    Q_OBJECT

public:
    SamplingFields();

    // Nothing while a number is out of its range. Marks those that are.
    std::optional<SampleRequest> settings() const;

signals:
    void changed();

private:
    QLineEdit* m_negative;
    QComboBox* m_sampler;
    QLineEdit* m_steps;
    QLineEdit* m_guidance;
    QLineEdit* m_width;
    QLineEdit* m_height;
    QCheckBox* m_ema;
};

// The field under its accessible name.
QLayout* titledField(QWidget* field);

} // namespace burnish
