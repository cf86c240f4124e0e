#include "session/doctor.h"
#include "train/errors.h"

#include <iostream>

int main(int count, char** arguments) {
    using namespace burnish;
    try {
        const DoctorReport report = examineMachine(count > 1 ? arguments[1] : "", "not in this build", std::cout);
        return report.count(Check::Result::Failed) == 0 ? 0 : 1;
    } catch (...) {
        const Error error = currentError();
        std::cerr << "error: " << error.problem() << '\n' << error.remedy() << '\n';
        return 2;
    }
}
