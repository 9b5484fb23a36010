#pragma once

#include <string>

#include <doctest/doctest.h>

// The message of what ACTION throws; empty if it throws nothing.
std::string failure_of(const auto& action) {
    try {
        action();
    } catch (const std::exception& error) {
        return error.what();
    }
    return {};
}

#define CHECK_FAILS(expression, text)                                                                        \
    CHECK_EQ(doctest::String(failure_of([&] { (void)(expression); }).c_str()), doctest::Contains(text))
