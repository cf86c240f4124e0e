// Runs one suite, with Qt Test's own arguments after its name: train_tests test_resume [FUNCTION[:ROW]...]
#include "support/suites.h"

#include <QTest>
#include <iostream>

#ifdef QT_WIDGETS_LIB
#include <QApplication>
using Application = QApplication;
#else
using Application = QCoreApplication;
#endif

int main(int argc, char** argv) {
    const auto& suites = burnish::testing::suites();
    const auto suite = suites.find(argc > 1 ? argv[1] : "");
    if (suite == suites.end()) {
        std::cerr << "Name one of these suites:\n";
        for (const auto& [name, make] : suites)
            std::cerr << "  " << name << "\n";
        return 2;
    }
    qputenv("BURNISH_DINOV2", "none"); // Or every run would download it. The suites that score name a tiny one.
    const Application application(argc, argv);
    QCoreApplication::setAttribute(Qt::AA_Use96Dpi);
    return QTest::qExec(suite->second().get(), argc - 1, argv + 1);
}
