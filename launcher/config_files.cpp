#include "launcher/config_files.hpp"

#include "launcher/launch.hpp"
#include "policy/config/render.hpp"
#include "policy/model/network_rule.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <unistd.h>

namespace launcher {
namespace {

bool write_new(const std::string& path, const std::string& text) {
    sys::make_directories(sys::parent(path), 0700);
    return sys::create_file(path, text, 0600);
}

// Converted text is read back before it is used, so a file that we write always loads.
std::string convert(const std::vector<policy::Layer>& layers, const std::string& name) {
    for (const auto& layer : layers) report_all(layer.unknown);
    std::string text = policy::to_toml(layers);
    policy::parse_toml(text, name);
    return text;
}

} // namespace

void deploy_template(const host::Host& host) {
    const policy::ConfigSlot slot = policy::config_slots(host).front();
    const auto exists = [&](const std::string& path) { return host.resolve(path).exists(); };
    // A full or read-only home directory is no reason not to launch.
    sys::error_of([&] {
        if (!exists(slot.toml) && std::ranges::none_of(slot.shell, exists))
            write_new(slot.toml, policy::config_template());
        // `explain` advises files in here.
        if (const std::string more = sys::parent(slot.toml) + "/conf.d"; !exists(more))
            sys::make_directories(more, 0700);
    });
}

void config_init(const host::Host& host) {
    const std::string path = policy::config_slots(host).front().toml;
    const bool written = write_new(path, policy::config_template());
    sys::report(written ? "wrote " + path : path + " exists, and is left as it is");
}

void config_import(const host::Host& host, const std::string& file) {
    if (!file.empty()) {
        const auto text = host.read(file, policy::max_config_size);
        if (!text) sys::fail(file, " does not exist");
        sys::write_all(STDOUT_FILENO, convert({policy::parse_shell(*text, file)}, file));
        return;
    }
    std::map<std::string, std::string> converted;
    for (const auto& slot : policy::config_slots(host)) {
        std::vector<policy::Layer> layers;
        for (const auto& path : slot.shell)
            if (auto layer = policy::read_layer(host, path)) layers.push_back(std::move(*layer));
        if (layers.empty()) continue;
        const auto present = host.read(slot.toml, policy::max_config_size);
        const std::string text = convert(layers, slot.toml);
        if (present && *present != text && *present != policy::config_template())
            sys::fail(slot.toml,
                      " exists; move it away, or print the TOML with: agent-sandbox config import ",
                      slot.shell.front());
        converted[slot.toml] = text;
    }
    if (converted.empty())
        sys::fail("there is no sandbox.conf, user.conf or conf.d/*.conf in ",
                  policy::config_directory_of(host));
    for (const auto& [path, text] : converted) {
        const std::string draft = sys::cat(path, ".", sys::random_token());
        write_new(draft, text);
        sys::check(rename(draft.c_str(), path.c_str()), "cannot write ", path);
        sys::report("wrote " + path);
    }
}

std::string describe_path_rules(const policy::Policy& policy) {
    sys::Strings parts;
    for (const auto& [key, effect] :
         {std::pair{policy::Key("network_blocklist"), "the whole host is blocked for "},
          {policy::Key("network_blocklist_except"), "there is no exception for "}}) {
        sys::Strings rules = policy.texts(key);
        std::erase_if(rules, [](const std::string& rule) { return !policy::has_url_path(rule); });
        if (!rules.empty()) parts.push_back(effect + sys::join(rules, ", "));
    }
    return parts.empty() ? ""
                         : "network rules cannot see the path of a request, so " + sys::join(parts, ", and ");
}

void say_once(const policy::Session& session, const std::string& notice) {
    const std::string mark = sys::cat(session.state_directory, "/notices/", std::hash<std::string>()(notice));
    if (notice.empty() || access(mark.c_str(), F_OK) == 0) return;
    sys::report(notice);
    sys::error_of([&] { write_new(mark, notice + "\n"); });
}

} // namespace launcher
