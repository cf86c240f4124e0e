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

} // namespace burnish
