#include "gateway/docker/docker_images.hpp"

#include "sys/json.hpp"

namespace gateway::docker {
namespace {

using Mode = policy::Network::Mode;

policy::Destination server_of(const std::string& registry) {
    const auto server = sys::host_and_port(registry == "docker.io" ? "registry-1.docker.io" : registry);
    return policy::Destination::of(server.host, server.port.value_or(443));
}

// Clients send either a list or a set.
sys::Strings values_in(const Json& filter) {
    sys::Strings values;
    for (const auto& item : filter.items())
        values.push_back(filter.is_array() ? item.value().get<std::string>() : item.key());
    return values;
}

bool has_reference(const Json& image, const sys::Strings& patterns) {
    return std::ranges::any_of(image["RepoTags"], [&](const Json& tag) {
        std::string name = tag;
        for (const std::string_view usual : {"docker.io/", "library/"})
            if (name.starts_with(usual)) name.erase(0, usual.size());
        return std::ranges::any_of(patterns, [&](const std::string& it) {
            return sys::glob_matches(it, name) || sys::glob_matches(it + ":*", name);
        });
    });
}

} // namespace

// Only the last part of a name may have a colon.
std::string Images::own_tag(const std::string& name) const {
    auto [registry, rest] = split_image(name);
    if (registry == "docker.io" && rest.starts_with("library/"))
        rest.erase(0, std::string_view("library/").size());
    return sys::cat(engine_.tag_prefix(), sys::replace_all(registry, ":", "__"), "/", rest);
}

std::string Images::with_plain_tags(const std::string& text) const {
    const std::string prefix = engine_.tag_prefix();
    sys::Strings parts = sys::split(sys::replace_all(text, prefix + "docker.io/", ""), prefix);
    for (size_t i = 1; i < parts.size(); ++i)
        if (const size_t mark = parts[i].find("__"); mark < parts[i].find('/'))
            parts[i].replace(mark, 2, ":");
    return sys::join(parts, "");
}

bool Images::may_pull(const std::string& name) const try {
    const std::string registry = split_image(name).first;
    const Mode mode = gateway_.config.network.mode;
    if (registry == "localhost" || mode == Mode::isolated) return false;
    if (mode == Mode::open) return true;
    judge_registry(gateway_.config.session.policy, registry);
    return !gateway_.judge.blocks(server_of(registry));
} catch (const sys::Error&) {
    return false;
}

// One that the user has built has no digest from a registry, whatever its name.
bool Images::filter(Json& image) const {
    const auto keep = [&](const char* key, const auto& is_shown) {
        sys::Strings names;
        for (const auto& name : image[key])
            if (is_shown(name.template get<std::string>())) names.push_back(with_plain_tags(name));
        image[key] = names;
        return !names.empty();
    };
    const bool is_pulled = keep("RepoDigests", [&](const std::string& name) { return may_pull(name); });
    keep("RepoTags",
         [&](const std::string& name) { return name.starts_with(engine_.tag_prefix()) || may_pull(name); });
    return is_pulled || engine_.is_ours(image);
}

Task<Images::Found> Images::find(std::string name) {
    const sys::Strings candidates = sys::includes(name, '@') || name.starts_with("sha256:")
                                        ? sys::Strings{name}
                                        : sys::Strings{own_tag(name), name};
    for (const auto& candidate : candidates) {
        const std::string target = sys::cat("/images/", candidate, "/json");
        Json image = co_await engine_.call("GET", target);
        if (!image.is_null() && filter(image)) co_return Found{candidate, image};
    }
    co_return Found{name, nullptr};
}

Task<Images::Found> Images::get(std::string name) {
    Found found = co_await find(name);
    if (found.image.is_null()) throw Unknown("No such image: " + name);
    co_return found;
}

void Images::check_variables(const Found& found) {
    for (const auto& entry : found.image.value(Json::json_pointer("/Config/Env"), Json()))
        if (!sys::includes(entry.get<std::string>(), '='))
            sys::fail(found.name, " is not allowed: its variable ", entry.dump(), " has no value");
}

// The engine would match a reference against its own names, and tell the age of any image that a filter
// names.
Task<Json> Images::list(Call call) {
    Json filters = Json::parse(call.query["filters"].empty() ? "{}" : call.query["filters"]);
    if (!sys::is_shallow(filters)) sys::fail("the filters are nested too deeply");
    const sys::Strings references = values_in(filters.value("reference", Json::array()));
    filters.erase("reference");
    for (const auto& item : filters.items())
        if (!sys::is_one_of(item.key(), "dangling label"))
            sys::fail("the filter ", item.key(), " is not allowed");
    call.query["filters"] = filters.dump();
    const std::string target = call.target();
    Json all = co_await engine_.call("GET", target);
    Json shown = Json::array();
    for (auto& image : all)
        if (filter(image) && (references.empty() || has_reference(image, references))) shown.push_back(image);
    co_return shown;
}

Task<> Images::tag(Call call) {
    const Found found = co_await get(call.name);
    const std::string name =
        own_tag(sys::cat(call.query["repo"], ":", call.query["tag"].empty() ? "latest" : call.query["tag"]));
    call.name = found.name;
    call.query = {{"repo", name.substr(0, name.rfind(':'))}, {"tag", name.substr(name.rfind(':') + 1)}};
    const std::string target = call.target();
    co_await engine_.call("POST", target);
}

Task<Json> Images::remove(std::string name) {
    const Found found = co_await get(name);
    if (!found.name.starts_with(engine_.tag_prefix()) && !engine_.is_ours(found.image))
        sys::fail("removing ", name, " is not allowed: this session has not built it");
    const std::string target = "/images/" + found.name;
    const Json removed = co_await engine_.call("DELETE", target);
    co_return Json::parse(with_plain_tags(removed.dump()));
}

Task<> Images::refuse_to_replace(std::string name) {
    const std::string target = sys::cat("/images/", name, "/json");
    Json image = co_await engine_.call("GET", target);
    if (!image.is_null() && !filter(image))
        sys::fail("pulling ", name, " is not allowed: it would replace an image that was made outside");
}

Task<> Images::judge_pull(Call& call) {
    const auto image = split_image(call.query["fromImage"]);
    const std::string& tag = call.query["tag"];
    if (tag.empty() && !sys::includes(image.second, ':')) sys::fail("pulling all tags is not allowed");
    if (!tag.empty() && split_image("a:" + tag).second != "a:" + tag) sys::fail("\"", tag, "\" is no tag");
    const policy::Destination registry = server_of(image.first);
    call.query["fromImage"] = sys::cat(image.first, "/", image.second);
    if (gateway_.config.network.mode != Mode::open) {
        gateway_.judge.check(registry);
        judge_registry(gateway_.config.session.policy, image.first);
        co_await gateway_.dialler.allowed_addresses(registry);
    }
    const std::string name =
        tag.empty() ? call.query["fromImage"]
                    : sys::cat(image.first, "/", sys::before(sys::before(image.second, '@'), ':'),
                               sys::includes(tag, ':') ? "@" : ":", tag);
    co_await refuse_to_replace(name);
}

Task<> Images::pull(std::string name) {
    const bool has_tag = sys::includes(split_image(name).second, ':');
    Call call = parse_call("POST", "/images/create?fromImage=" +
                                       sys::percent_encoded(has_tag ? name : name + ":latest"));
    co_await judge_pull(call);
    const std::string target = call.target();
    co_await engine_.work(target);
}

} // namespace gateway::docker
