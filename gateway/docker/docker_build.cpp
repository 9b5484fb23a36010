#include "gateway/docker/docker_build.hpp"

#include "host/installation.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

namespace gateway::docker {
namespace {

constexpr Duration timeout{30'000};
constexpr unsigned long max_context_size = 8UL << 30;
constexpr const char* own_name_prefix = ".agent-sandbox-dockerfile.";

// Runs a program of the system's, which may write files up to LIMIT.
Task<sys::ProgramOutput> run_program(sys::Strings words, std::vector<int> fds, unsigned long limit) {
    sys::ProgramOutput output{0, -1, ""};
    const std::function<void()> work = [&] {
        sys::error_of([&] {
            output = sys::run_and_capture(
                {"/bin/" + words[0], words, {}, fds, {}, {{RLIMIT_FSIZE, limit}, {RLIMIT_CORE, 0}}});
        });
    };
    co_await off_thread(work);
    co_return output;
}

// A directory of files to put in an archive.
class Draft {
public:
    explicit Draft(const State& state)
        : parent_(state.directory_lock.get()), path(sys::under(state.directory, name_)) {
        sys::make_directories(path, 0700);
    }
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() { sys::remove_tree(parent_, name_); }

private:
    int parent_;
    std::string name_ = sys::random_token();

public:
    std::string path;
};

// A bare name would take its value from the engine's environment.
std::map<std::string, std::string> texts_in(const std::string& parameter) {
    std::map<std::string, std::string> texts;
    const Json object = Json::parse(parameter.empty() ? "{}" : parameter, nullptr, false);
    if (!object.is_object() && !object.is_null()) sys::fail("a JSON object is expected, not ", parameter);
    for (const auto& item : object.items())
        if (item.value().is_string()) texts[item.key()] = item.value();
    return texts;
}

// The holder needs no library that this program does not.
sys::Strings own_libraries() {
    sys::Strings paths;
    dl_iterate_phdr(
        [](dl_phdr_info* library, size_t, void* found) {
            if (*library->dlpi_name == '/')
                static_cast<sys::Strings*>(found)->emplace_back(library->dlpi_name);
            return 0;
        },
        &paths);
    return paths;
}

} // namespace

sys::Fd Build::new_file() const {
    const std::string path = sys::under(state_of(gateway_).directory, sys::random_token());
    sys::Fd file = sys::open_file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    unlink(path.c_str());
    return file;
}

Task<> Build::receive(Connection& client, MessageParser& parser) {
    const sys::Fd sent = new_file();
    for (size_t size = 0; !parser.is_done();) {
        const std::string piece = co_await client.read_body(parser, timeout);
        size += piece.size();
        if (size > max_context_size)
            sys::fail(
                "the build's context is larger than the limit of 8 GiB; list its data in .dockerignore");
        sys::write_all(sent.get(), piece);
    }
    lseek(sent.get(), 0, SEEK_SET);
    context = new_file();
    const sys::Strings words{"gzip", "--decompress", "--stdout", "--force"};
    const std::vector fds{sent.get(), context.get(), sys::captured};
    const sys::ProgramOutput output = co_await run_program(words, fds, max_context_size);
    if (output.status != 0)
        sys::fail("cannot unpack the build's context, whose limit is 8 GiB: ", output.text);
}

// Empty if the context has no such file.
Task<std::string> Build::read_member(std::string name) const {
    const std::vector fds{-1, sys::captured, -1, context.get()};
    for (const char* start : {"", "./"}) {
        const sys::Strings words{"tar",
                                 "--extract",
                                 "--to-stdout",
                                 "--occurrence",
                                 "--no-recursion",
                                 "--file=/dev/fd/3",
                                 "--add-file=" + (start + name)};
        const sys::ProgramOutput output = co_await run_program(words, fds, max_dockerfile_size);
        if (output.status == 0) co_return output.text;
    }
    co_return "";
}

Task<Dockerfile::Base> Build::base_for(std::string image, bool pulls) {
    Images::Found found = co_await images_.find(image);
    if (found.image.is_null() || (pulls && !engine_.is_ours(found.image))) {
        co_await images_.pull(image);
        found = co_await images_.get(image);
    }
    if (const Json::json_pointer triggers("/Config/OnBuild");
        found.image.contains(triggers) && !found.image[triggers].empty())
        sys::fail(
            image,
            " is not allowed as a base: it has ONBUILD instructions, which the engine would follow unjudged");
    Images::check_variables(found);
    Dockerfile::Base base{found.image.at("Id")};
    for (const auto& word : found.image.value(Json::json_pointer("/Config/Shell"), Json()))
        base.shell.push_back(word);
    co_return base;
}

// It comes first, since a header in the client's archive can change how later members are read. The agent
// cannot know its name, so nothing can take its place. Podman takes what to ignore from beside it, and would
// otherwise follow a link in the context.
Task<> Build::add_dockerfile(std::string name, std::string text, std::string ignored) {
    const Draft draft(state_of(gateway_));
    const std::string ignore_file = ".dockerignore";
    const std::string patterns =
        sys::cat(ignored, "\n", own_name_prefix, "*\n", ignored.empty() ? ignore_file : "", "\n");
    sys::create_file(sys::under(draft.path, name), text, 0644);
    for (const auto& each : {name + ignore_file, ignore_file})
        sys::create_file(sys::under(draft.path, each), patterns, 0644);
    const std::string directory = "--directory=" + draft.path;
    sys::Strings creating{"tar", "--create", "--blocking-factor=1", directory, name};
    if (is_podman_) creating.push_back(name + ignore_file);
    const std::vector to_memory{-1, sys::captured, -1};
    const sys::ProgramOutput ours = co_await run_program(creating, to_memory, max_context_size);
    if (ours.status != 0) sys::fail("cannot put the Dockerfile in an archive");
    constexpr size_t end_marker_size = 1024;
    front = ours.text.substr(0, ours.text.size() - end_marker_size);

    const sys::Strings appending{"tar", "--append", "--file=/dev/fd/3", directory, ignore_file};
    const std::vector fds{-1, -1, sys::captured, context.get()};
    const sys::ProgramOutput output = co_await run_program(appending, fds, 2 * max_context_size);
    if (output.status != 0)
        sys::fail("the build's context must be a tar archive, plain or with gzip: ", output.text);
}

// An engine ignores a parameter that it does not know, and Podman with chroot isolation ignores this one. The
// step would then have the host's network. So the first build is one of ours, which fails unless it is in the
// holder's.
Task<> Build::check_network(Call call) {
    const Draft draft(state_of(gateway_));
    const std::string program = host::own_program("holder");
    const sys::Strings step{program, "in", holder_.network_namespace};
    sys::create_file(draft.path + "/Dockerfile",
                     sys::cat("FROM scratch\nLABEL ", holder_label, "=", gateway_.config.session.id,
                              "\nCOPY . /\nRUN ", Json(step).dump(), "\n"),
                     0644);
    const sys::Strings words =
        sys::concat({"tar", "--create", "--dereference", "--directory=" + draft.path, "Dockerfile", program},
                    own_libraries());
    const std::vector fds{-1, sys::captured, -1};
    const sys::ProgramOutput archive = co_await run_program(words, fds, max_context_size);
    call.query.insert({{"nocache", "1"}, {"forcerm", "1"}});
    const std::string target = call.target();
    try {
        co_await engine_.work(target, archive.text);
    } catch (const sys::Error& error) {
        sys::fail("this engine cannot give a build the session's network: ", error.what());
    }
}

Task<> Build::choose_network(Call& call) {
    const std::string wanted = call.query["networkmode"];
    if (!wanted.empty() && !sys::is_one_of(wanted, "default none")) network_name(state_of(gateway_), wanted);
    const std::string no_name;
    co_await holder_.start(engine_, no_name, false);
    holder_.inside->trusts_authority = false;
    if (wanted != "none") holder_.capture();

    Call network{
        Action::build, call.version, call.collection, "", "", {{"networkmode", "container:" + holder_.id}}};
    if (is_podman_) {
        const std::string target = sys::cat("/containers/", holder_.id, "/json");
        const Json holder = co_await engine_.call("GET", target);
        const Json option = {
            {"Name", "network"},
            {"Path", sys::cat("/proc/", holder.at("State").at("Pid").get<long>(), "/ns/net")}};
        network.query = {
            {"nsoptions", Json::array({option}).dump()}, {"httpproxy", "false"}, {"layers", "true"}};
    }
    if (!state_of(gateway_).builds_are_captured) co_await check_network(network);
    state_of(gateway_).builds_are_captured = true;
    call.query.erase("networkmode");
    call.query.merge(network.query);
}

Task<> Build::prepare(Call& call, Connection& client, MessageParser& parser) {
    auto& query = call.query;
    if (query["version"] == "2") sys::fail("BuildKit cannot be filtered, so keep DOCKER_BUILDKIT=0");
    co_await receive(client, parser);
    const Json version = co_await engine_.call("GET", "/version");
    is_podman_ = sys::includes(version.dump(), "Podman");
    const std::string name =
        query["dockerfile"].empty() ? "Dockerfile" : sys::join(sys::components(query["dockerfile"]), "/");
    const std::string text = co_await read_member(name);
    if (text.empty())
        sys::fail("the build's context has no ", name, ", or that is a link or larger than 1 MiB");
    std::map<std::string, std::string> arguments = texts_in(query["buildargs"]);
    const Dockerfile dockerfile(text, arguments, query["target"]);
    std::map<std::string, Dockerfile::Base> bases;
    for (const auto& image : dockerfile.images()) {
        const Dockerfile::Base base = co_await base_for(image, sys::is_one_of(query["pull"], "1 true"));
        bases[image] = base;
    }

    // Podman writes a label into the Dockerfile, so these go in by the same way as the rest.
    const std::string label = sys::cat(session_label, "=", gateway_.config.session.id);
    std::string labels = "LABEL";
    for (const auto& [key, value] : texts_in(query["labels"]))
        labels += sys::cat(" ", Json(key).dump(), "=", sys::replace_all(Json(value).dump(), "$", "\\$"));
    const std::string own_name = own_name_prefix + sys::random_token();
    const std::string rewritten = sys::cat(dockerfile.text(bases, label), labels, " ", label, "\n");
    const std::string ignore_file = ".dockerignore";
    const std::string ignored = co_await read_member(ignore_file);
    co_await add_dockerfile(own_name, rewritten, ignored);

    for (const auto& [key, value] : proxy_variables(gateway_)) arguments.emplace(key, value);
    sys::Strings tags = sys::words(query["t"]);
    for (auto& tag : tags) tag = images_.own_tag(tag);
    for (const char* key : {"pull", "labels", "target", "version", "rm"}) query.erase(key);
    query["t"] = sys::join(tags, " ");
    query["dockerfile"] = own_name;
    query["buildargs"] = Json(arguments).dump();
    query["forcerm"] = "1";
    co_await choose_network(call);
}

} // namespace gateway::docker
