#pragma once

#include "core/error.h"
#include "ui/conversions.h"

#include <QDesktopServices>
#include <QFileDialog>

namespace burnish {

// Returns at once, and calls `onChosen` with the folder unless the user cancels.
template <class OnChosen>
void askForFolder(QWidget* parent, const QString& title, const OnChosen& onChosen) {
    auto* dialog = new QFileDialog(parent, title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(QFileDialog::Directory);
    QObject::connect(dialog, &QFileDialog::fileSelected, parent,
                     [=](const QString& folder) { onChosen(toPath(folder)); });
    dialog->open();
}

// Likewise, with a file of the `kind`, such as "Recipes (*.yaml)". To save one, give the name to suggest.
template <class OnChosen>
void askForFile(QWidget* parent, const QString& title, const QString& kind, const QString& suggested,
                const OnChosen& onChosen) {
    auto* dialog = new QFileDialog(parent, title, {}, kind);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    if (suggested.isEmpty()) {
        dialog->setFileMode(QFileDialog::ExistingFile);
    } else {
        dialog->setAcceptMode(QFileDialog::AcceptSave);
        dialog->setDefaultSuffix(QFileInfo(suggested).suffix());
        dialog->selectFile(suggested);
    }
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, [=](const QString& file) { onChosen(toPath(file)); });
    dialog->open();
}

// Likewise, with any number of files.
template <class OnChosen>
void askForFiles(QWidget* parent, const QString& title, const OnChosen& onChosen) {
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

// Shows it in the desktop's file manager, or returns why not.
inline std::optional<Error> openFolder(const fs::path& folder) {
    if (QDesktopServices::openUrl(QUrl::fromLocalFile(toQt(folder))))
        return {};
    return failure("No file manager could be started.", "The folder is " + folder.string());
}

} // namespace burnish
