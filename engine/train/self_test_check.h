#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace burnish {

// One result of a device's self-test.
struct SelfTestCheck {
    enum class Result : std::uint8_t {
        Passed,
        Failed,
        Lacking, // The device has no such precision.
        Skipped, // The time was up.
    };

    std::string name;
    Result result = Result::Passed;
    std::optional<double> value;     // The error, or else a speed.
    std::optional<double> tolerance; // A speed has none.
    std::string note;                // A speed's unit, or what went wrong.
};

using OnCheck = std::function<void(const SelfTestCheck&)>;

} // namespace burnish
