#pragma once

#include "ui/conversions.h"

#include <QFileDialog>

namespace burnish {

// Returns at once, and calls `onChosen` with the folder unless the user cancels.
template <class OnChosen>
void askForFolder(QWidget* parent, const QString& title, OnChosen onChosen) {
    auto* dialog = new QFileDialog(parent, title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(QFileDialog::Directory);
    QObject::connect(dialog, &QFileDialog::fileSelected, parent,
                     [=](const QString& folder) { onChosen(toPath(folder)); });
    dialog->open();
}

// Likewise, with the files.
template <class OnChosen>
void askForFiles(QWidget* parent, const QString& title, OnChosen onChosen) {
    auto* dialog = new QFileDialog(parent, title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(QFileDialog::ExistingFiles);
    QObject::connect(dialog, &QFileDialog::filesSelected, parent, [=](const QStringList& files) {
        std::vector<fs::path> paths;
        std::ranges::transform(files, std::back_inserter(paths), toPath);
        onChosen(paths);
    });
    dialog->open();
}

} // namespace burnish
