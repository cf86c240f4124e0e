#pragma once

#include "train/events.h"

class QDialog;
class QWidget;
namespace burnish {

// Lists what a resume would change, and draws the learning rate before and after. Accepting resumes.
QDialog* resumeChangesDialog(QWidget* parent, const ResumeChangesFound& changes);

} // namespace burnish
