#pragma once

#include <QDialog>

namespace burnish {

// The pages of docs/, as they are installed with the program.
QDialog* manualDialog(QWidget* parent);

} // namespace burnish
