// The one encoding of everything that crosses a process boundary or is stored.
//
// A value is a netstring, "LENGTH:BYTES". Text is its bytes, a number is decimal, and a list, map or
// struct is its members one after another. A class that is no aggregate lists its members in a static
// fields() function. Members may be appended: an older record lacks them, and they keep their defaults. A
// record with members that the reader does not know is refused.
#pragma once

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <tuple>

#include <boost/pfr/core.hpp>

namespace sys {

// Removes the first netstring from BYTES and returns its content.
std::string_view take_netstring(std::string_view& bytes);
// Makes a netstring of the BYTES from START on.
void close_netstring(std::string& bytes, size_t start);
void append_number(std::string& bytes, unsigned long number);

template <class T>
auto members_of(T& value) {
    if constexpr (requires { T::fields(value); })
        return T::fields(value);
    else
        return boost::pfr::structure_tie(value);
}

// The shortest leaves out the last members of each struct for as long as they have their defaults. A reader
// from before those were appended then takes the record.
enum class Encoding : std::uint8_t { full, shortest };

template <class T>
std::string encode(const T& value, Encoding encoding = Encoding::full);

template <class T>
void append_value(std::string& bytes, const T& value, Encoding encoding) {
    const size_t start = bytes.size();
    if constexpr (std::is_same_v<T, std::string>) {
        bytes += value;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        append_number(bytes, static_cast<unsigned long>(value));
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (const auto& [key, item] : value) {
            append_value(bytes, key, Encoding::full);
            append_value(bytes, item, encoding);
        }
    } else if constexpr (requires { typename T::value_type; }) {
        for (const auto& item : value) append_value(bytes, item, encoding);
    } else if (encoding == Encoding::full || !std::is_aggregate_v<T>) {
        std::apply([&](const auto&... member) { (append_value(bytes, member, encoding), ...); },
                   members_of(value));
    } else {
        const auto encode_members = [&](const T& record) {
            return std::apply([&](const auto&... member) { return Strings{encode(member, encoding)...}; },
                              members_of(record));
        };
        Strings members = encode_members(value);
        for (const Strings defaults = encode_members(T{});
             !members.empty() && members.back() == defaults[members.size() - 1];)
            members.pop_back();
        bytes += join(members, "");
    }
    close_netstring(bytes, start);
}

template <class T>
std::string encode(const T& value, Encoding encoding) {
    std::string bytes;
    append_value(bytes, value, encoding);
    return bytes;
}

template <class T>
void take_value(std::string_view& bytes, T& value) {
    std::string_view body = take_netstring(bytes); // NOLINT(misc-const-correctness): only for some types
    if constexpr (std::is_same_v<T, std::string>) {
        value = body;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        const auto number = to_number(body);
        if (!number || static_cast<unsigned long>(static_cast<T>(*number)) != *number)
            fail("malformed record: bad number");
        value = static_cast<T>(*number);
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (value.clear(); !body.empty();) {
            typename T::key_type key;
            take_value(body, key);
            take_value(body, value[key]);
        }
    } else if constexpr (requires { typename T::value_type; }) {
        for (value.clear(); !body.empty();) take_value(body, value.emplace_back());
    } else {
        std::apply([&](auto&... field) { ((body.empty() ? void() : take_value(body, field)), ...); },
                   members_of(value));
        if (!body.empty()) fail("the record comes from a newer agent-sandbox; upgrade this one");
    }
}

template <class T>
T decode(std::string_view bytes) {
    T value{};
    take_value(bytes, value);
    if (!bytes.empty()) fail("malformed record: trailing bytes");
    return value;
}

} // namespace sys
