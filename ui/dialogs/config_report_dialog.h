#pragma once

#include <QDialog>
#include <string>

namespace burnish {

// Shows how Burnish mapped each setting of another tool's config.
QDialog* configReportDialog(QWidget* parent, const std::string& report);

} // namespace burnish
