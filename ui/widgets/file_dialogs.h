#pragma once

#include "core/error.h"
#include "ui/qt_conversions.h"

#include <QWidget>
#include <functional>

// Each dialog returns at once, and calls `onChosen` unless the user cancels.
namespace burnish {

using PathCallback = std::function<void(const fs::path&)>;

void askForFolder(QWidget* parent, const QString& title, const PathCallback& onChosen);
// `filter` is such as "Recipes (*.yaml)". With a `suggested` name it is a save dialog.
void askForFile(QWidget* parent, const QString& title, const QString& filter, const QString& suggested,
                const PathCallback& onChosen);
void askForFiles(QWidget* parent, const QString& title,
                 const std::function<void(const std::vector<fs::path>&)>& onChosen);

// Shows it in the desktop's file manager, or returns why not.
std::optional<Error> openFolder(const fs::path& folder);

} // namespace burnish
