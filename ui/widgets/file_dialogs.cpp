#include "ui/widgets/file_dialogs.h"

#include <QDesktopServices>
#include <QFileDialog>

namespace burnish {
namespace {

QFileDialog* fileDialog(QWidget* parent, const QString& title, QFileDialog::FileMode mode, const QString& filter = {}) {
    auto* dialog = new QFileDialog(parent, title, {}, filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(mode);
    return dialog;
}

void openForOnePath(QFileDialog* dialog, const PathCallback& onChosen) {
    QObject::connect(dialog, &QFileDialog::fileSelected, dialog->parent(),
                     [onChosen](const QString& path) { onChosen(toPath(path)); });
    dialog->open();
}

} // namespace

void askForFolder(QWidget* parent, const QString& title, const PathCallback& onChosen) {
    openForOnePath(fileDialog(parent, title, QFileDialog::Directory), onChosen);
}

void askForFile(QWidget* parent, const QString& title, const QString& filter, const QString& suggested,
                const PathCallback& onChosen) {
    QFileDialog* dialog =
        fileDialog(parent, title, suggested.isEmpty() ? QFileDialog::ExistingFile : QFileDialog::AnyFile, filter);
    if (!suggested.isEmpty()) {
        dialog->setAcceptMode(QFileDialog::AcceptSave);
        dialog->setDefaultSuffix(QFileInfo(suggested).suffix());
        dialog->selectFile(suggested);
    }
    openForOnePath(dialog, onChosen);
}

void askForFiles(QWidget* parent, const QString& title,
                 const std::function<void(const std::vector<fs::path>&)>& onChosen) {
    QFileDialog* dialog = fileDialog(parent, title, QFileDialog::ExistingFiles);
    QObject::connect(dialog, &QFileDialog::filesSelected, parent, [onChosen](const QStringList& files) {
        std::vector<fs::path> paths;
        std::ranges::transform(files, std::back_inserter(paths), toPath);
        onChosen(paths);
    });
    dialog->open();
}

std::optional<Error> openFolder(const fs::path& folder) {
    if (QDesktopServices::openUrl(QUrl::fromLocalFile(toQt(folder))))
        return {};
    return failure("No file manager could be started.", "The folder is " + folder.string());
}

} // namespace burnish
