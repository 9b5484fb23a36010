#include "slurm/node_list.hpp"

#include "sys/error.hpp"

#include <utility>

namespace slurm {
namespace {

constexpr size_t max_nodes = 100'000;

// 01-04,07
sys::Strings expand_numbers(std::string_view text) {
    sys::Strings numbers;
    for (const auto& range : sys::split(text, ',')) {
        const std::string first = sys::before(range, '-');
        const auto low = sys::to_number(first);
        const auto high = sys::to_number(sys::after(range, '-'));
        if (!low || !high || *high - *low >= max_nodes - numbers.size())
            sys::fail("the job's node list has the bad range ", range);
        for (unsigned long i = 0; i <= *high - *low; ++i) {
            const std::string digits = std::to_string(*low + i);
            numbers.push_back(std::string(first.size() - std::min(first.size(), digits.size()), '0') +
                              digits);
        }
    }
    return numbers;
}

} // namespace

sys::Strings expand_node_list(std::string_view list) {
    sys::Strings names;
    sys::Strings stems{""};
    while (true) {
        const size_t mark = list.find_first_of("[,");
        for (auto& stem : stems) stem += list.substr(0, mark);
        if (mark == std::string_view::npos || list[mark] == ',') {
            if (stems != sys::Strings{""}) sys::append(names, std::exchange(stems, {""}));
            if (mark == std::string_view::npos) return names;
            list.remove_prefix(mark + 1);
            continue;
        }
        const size_t end = list.find(']', mark);
        if (end == std::string_view::npos) sys::fail("the job's node list lacks a ]");
        const sys::Strings numbers = expand_numbers(list.substr(mark + 1, end - mark - 1));
        if (names.size() + stems.size() * numbers.size() > max_nodes)
            sys::fail("the job's node list has more than ", max_nodes, " nodes");
        for (const auto& stem : std::exchange(stems, {}))
            for (const auto& number : numbers) stems.push_back(stem + number);
        list.remove_prefix(end + 1);
    }
}

} // namespace slurm
