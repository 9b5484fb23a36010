#include "policy/config/conversation_names.hpp"

#include "policy/model/store.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <set>

#include <sys/stat.h>

namespace policy {
namespace {

// How agents name a directory after a path. They are written in JavaScript, so each UTF-16 unit that is no
// letter or digit becomes a dash.
std::string dashed(const std::string& path) {
    std::string name;
    for (const char c : path) {
        const auto byte = static_cast<unsigned char>(c);
        if (sys::is_name_character(c) && c != '_')
            name += c;
        else if (byte < 0x80 || byte >= 0xc0)
            name += byte >= 0xf0 && byte <= 0xf4 ? "--" : "-";
    }
    return name;
}

// Adds the projects below BASE that have the dashed name of OWN. On the way to OWN it lists no directory like
// /home or /tmp, which may have entries for all the users of a site.
void add_namesakes(const host::Host& host, const std::string& base, const std::string& own,
                   sys::Strings& found) {
    const std::string name = dashed(own);
    if (base == own) return;
    if (dashed(base) == name) {
        if (host.try_resolve(base + "/.git").exists() || host.try_resolve(base + "/.claude").exists())
            found.push_back(base);
    } else if (sys::within(own, base) &&
               (!host.can_write(base) || (host.inspect(base).mode & S_ISVTX) != 0)) {
        add_namesakes(host, own.substr(0, own.find('/', base.size() + 1)), own, found);
    } else {
        std::map<std::string, host::FileType> entries;
        sys::error_of([&] { entries = host.list_types(base); });
        for (const auto& [entry, type] : entries)
            if (const std::string path = sys::under(base, entry);
                type == host::FileType::directory && (name + "-").starts_with(dashed(path) + "-"))
                add_namesakes(host, path, own, found);
    }
}

// An agent gives ~/rna_seq and ~/rna-seq one directory, through which their sandboxes would share its
// conversations and memory. Each then has only the agent's private directory.
void keep_apart_from_namesakes(Layer& layer, const host::Host& host, const Session& session,
                               const std::string& directory, sys::Strings& warnings) {
    const auto is_named = [](const Value& it) {
        return sys::includes(it.text, ":dashed}") || sys::includes(it.text, ":joined}");
    };
    const auto has_named = [&](const Assignment& it) { return std::ranges::any_of(it.values, is_named); };
    if (std::ranges::none_of(layer.assignments, has_named)) return;
    sys::Strings projects;
    for (const auto& own : std::set{session.project, directory}) add_namesakes(host, "/", own, projects);
    // These are parts of this project.
    std::erase_if(projects, [&](const std::string& it) { return sys::within(it, session.project); });
    sys::error_of([&] {
        for (const auto& store : host.list(stores_under(store_base(session), host.account)))
            projects.push_back("/" + sys::percent_decoded(sys::replace_all(store, "+", "/")));
    });
    const auto namesake = std::ranges::find_if(projects, [&](const std::string& it) {
        return it != session.project && it != directory &&
               (dashed(it) == dashed(session.project) || dashed(it) == dashed(directory)) &&
               host.try_resolve(it).path == it && host.try_resolve(it).exists();
    });
    if (namesake == projects.end()) return;
    for (auto& assignment : layer.assignments) std::erase_if(assignment.values, is_named);
    layer.conversations.clear();
    warnings.push_back(sys::cat("agents keep this project's conversations under the same name as those of ",
                                *namesake,
                                ", so those inside and outside stay apart; rename one of the two"));
}

// A name that is too long is left out. Agents shorten it, each in its own way.
void fill_in_names(Layer& layer, const std::string& project, const std::string& directory) {
    constexpr size_t longest = 200;
    const auto filled = [&](std::string text) {
        for (const auto& [name, path] : {std::pair{"project", project}, {"directory", directory}}) {
            text = sys::replace_all(text, sys::cat("{", name, ":dashed}"), dashed(path));
            std::string joined = path.substr(1);
            std::ranges::replace_if(joined, [](char c) { return sys::includes("/\\:*", c); }, '-');
            text =
                sys::replace_all(text, sys::cat("{", name, ":joined}"), sys::replace_all(joined, "$", "$$"));
        }
        return text;
    };
    for (auto& assignment : layer.assignments) {
        if (assignment.setting->type != Type::home_paths) continue;
        for (auto& value : assignment.values) value.text = filled(value.text);
        std::erase_if(assignment.values,
                      [](const Value& value) { return sys::leaf(value.text).size() > longest; });
    }
    for (auto& conversations : layer.conversations) conversations.pattern = filled(conversations.pattern);
}

} // namespace

void name_conversations(Layer& layer, const host::Host& host, const Session& session,
                        const std::string& directory, sys::Strings& warnings) {
    keep_apart_from_namesakes(layer, host, session, directory, warnings);
    fill_in_names(layer, session.project, directory);
}

} // namespace policy
