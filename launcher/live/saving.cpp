#include "launcher/live/saving.hpp"

#include "host/this_host.hpp"
#include "launcher/launch.hpp"
#include "policy/config/render.hpp"
#include "policy/config/toml_edit.hpp"
#include "policy/plan/agent_places.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace launcher {
namespace {

// The last file in conf.d that is for this project alone, or else a new name there.
std::string file_for(const host::Host& host, const policy::Session& session) {
    const policy::Context context{policy::Author::user, session.home, host.environment};
    const auto is_project = [&](const policy::Value& match) {
        const std::string path = sys::tidy(policy::expand(match.text, context, true));
        return match.text == policy::match_for(session.project) ||
               (path.starts_with('/') && !policy::is_pattern(path) &&
                host.try_resolve(path).path == session.project);
    };
    std::string found;
    for (const auto& slot : policy::config_slots(host))
        if (const auto layer = policy::read_layer(host, slot.toml);
            layer && layer->match && layer->match->size() == 1 && is_project(layer->match->front()) &&
            std::ranges::none_of(slot.shell,
                                 [&](const std::string& it) { return host.resolve(it).exists(); }))
            found = slot.toml;
    std::string name = sys::leaf(session.project).substr(0, 100);
    std::ranges::replace_if(name, [](char c) { return !sys::is_name_character(c); }, '-');
    for (int number = 1; found.empty(); ++number) {
        const std::string stem =
            sys::cat(session.config_directory, "/conf.d/", name, number == 1 ? "" : sys::cat("-", number));
        if (host.inspect(stem + ".toml").type == host::FileType::missing &&
            host.inspect(stem + ".conf").type == host::FileType::missing)
            found = stem + ".toml";
    }
    return found;
}

// A link that leads to the path itself is saved in its place if nobody else can change it, so that the next
// launch has the link too.
std::string entry_for(const host::Host& host, const policy::Session& session, const policy::Target& target) {
    std::string entry = target.text;
    const auto is_trusted = [&](const host::Route::Link& link) {
        const host::Entry directory = host.inspect(sys::parent(link.path));
        return (directory.owner == 0 || directory.owner == host.account.uid) &&
               (directory.mode & (S_IWGRP | S_IWOTH)) == 0;
    };
    for (const auto& link : target.links)
        if (const host::Route route = host.try_resolve(link.first);
            route.path == target.text && std::ranges::all_of(route.links, is_trusted) &&
            policy::AgentPlaces(session, host).link_on(route) == nullptr)
            entry = link.first;
    const std::string home = host.resolve(session.home).path;
    return sys::replace_all(sys::within(entry, home) ? "~" + entry.substr(home.size()) : entry, "$", "$$");
}

} // namespace

std::string save_grant(const policy::Launch& launch, const policy::Target& target) {
    const auto to_native = sandbox::obstacle_to_native();
    const host::ThisHost host;
    Prepared prepared = prepare(host, launch, to_native);
    policy::Session& session = prepared.session;
    const std::string entry = entry_for(host, session, target);
    policy::Rules rules = policy::rules_of(session, host, prepared.plan);
    if (!target.is_host && policy::is_granted(rules, target)) return {};
    if (target.is_host)
        policy::grant_host(session, rules, target);
    else if (target.is_repository)
        policy::grant_repository(session, rules, target);
    else
        policy::grant_path(session, target, host, prepared.plan.inputs);

    const std::string directory = session.config_directory + "/conf.d";
    sys::make_directories(directory, 0700);
    const sys::Fd held = sys::open_file(directory, O_RDONLY | O_DIRECTORY);
    const sys::FileLock lock(held.get(), ".save");
    // The file may be a link into the user's own collection of settings.
    const host::ThisHost now;
    std::string file = file_for(now, session);
    const host::Route real = now.resolve(file);
    const std::string text =
        now.read(file, policy::max_config_size)
            .value_or(sys::cat("match = [", policy::toml_string(policy::match_for(session.project)), "]\n"));
    sys::replace_file(sys::open_file(sys::parent(real.path), O_PATH).get(), sys::leaf(real.path),
                      policy::with_entry(text, file, target.key(), entry), real.exists() ? real.mode : 0600);
    return file;
}

} // namespace launcher
