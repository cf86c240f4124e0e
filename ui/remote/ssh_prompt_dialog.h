#pragma once

#include <QDialog>

namespace burnish {

// Asks what ssh would ask in a terminal: whether to trust a host key, or for a passphrase or a password.
QDialog* sshPromptDialog(const QString& prompt, const std::function<void(const QString& answer)>& onAnswer);

} // namespace burnish
