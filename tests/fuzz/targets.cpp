// One libFuzzer program for all our parsers; $FUZZ_TARGET picks one. Each may refuse its input with an error
// of ours, and anything else is a fault. ci/fuzz builds and runs it.
#include "channel/bridge/acp.hpp"
#include "channel/bridge/chat.hpp"
#include "chaperon/budget/ledger.hpp"
#include "chaperon/commands/foreign_directives.hpp"
#include "chaperon/commands/script.hpp"
#include "chaperon/options/options.hpp"
#include "chaperon/protocol.hpp"
#include "chaperon/scope/report_rows.hpp"
#include "chaperon/scope/scope.hpp"
#include "chaperon/scope/stored_texts.hpp"
#include "gateway/credentials/injection.hpp"
#include "gateway/docker/docker_rules.hpp"
#include "gateway/docker/dockerfile.hpp"
#include "gateway/filter/inspector.hpp"
#include "gateway/listeners/proxy_request.hpp"
#include "gateway/listeners/question.hpp"
#include "held/git_settings.hpp"
#include "launcher/editor/messages.hpp"
#include "policy/config/toml_edit.hpp"
#include "policy/model/git_remote.hpp"
#include "policy/plan/live_grants.hpp"
#include "policy/plan/mounts/secret_filter.hpp"
#include "policy/wire/request.hpp"
#include "policy/wire/ticket.hpp"
#include "slurm/node_list.hpp"
#include "slurm/time.hpp"
#include "sys/json.hpp"
#include "sys/record.hpp"
#include "sys/syn.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

void require(bool holds) {
    if (!holds) std::abort();
}

// What is written out again must be read as the same.
void options(const std::string& input) {
    sys::Strings words = sys::split(input, '\0');
    if (words.empty()) return;
    const std::string command = policy::slurm_commands.at(words[0].size() % 13);
    words.erase(words.begin());
    chaperon::Options first(command);
    first.parse(words);
    chaperon::Options again(command);
    require(again.parse(first.words()).empty() && again.words() == first.words());
}

// The bridge catches no error of the parser's, and each line that goes back must be JSON.
void acp(const std::string& input) noexcept {
    channel::AcpClient client("/p", input.size() % 2 == 0 ? "" : "s");
    channel::Outbox outbox;
    for (const auto& line : sys::lines(input)) {
        for (const auto& event : client.take(line + "\n")) {
            outbox.add_to_answer("1", event.text);
            outbox.add_tool_call("1", event.text);
        }
        if (client.is_idle()) client.prompt(line);
    }
    for (const auto& line : sys::lines(client.output)) require(sys::parse_object(line).has_value());
    for (const auto& note : outbox.notes) require(note.quoted.size() <= channel::Outbox::page_size);
}

// What the relay passes on is one line, and would pass again.
void editor(const std::string& input) {
    launcher::for_agent(input);
    const std::string passed = launcher::judge_agents_line(input).for_editor;
    require(passed.empty() ||
            (passed.find('\n') == passed.size() - 1 && launcher::judge_agents_line(passed).problem.empty()));
}

void tag(const std::string& input) {
    if (const auto first = slurm::read_tag(input); first && input.size() < slurm::max_tag_size / 4)
        require(slurm::read_tag(slurm::write_tag(*first)) == first);
}

void lists(const std::string& input) {
    for (const auto& reference : chaperon::split_references(input)) chaperon::job_of(reference);
    slurm::count_tasks(input);
    slurm::count_gpus(input);
    slurm::parse_time(input);
    slurm::expand_node_list(input);
}

void config(policy::Layer (*parse)(std::string_view, const std::string&), const std::string& input) {
    policy::Policy merged;
    sys::Strings warnings;
    policy::merge(merged, parse(input, "file"), {policy::Author::user, "/home/alice", {{"A", "/a"}}},
                  warnings);
    require(sys::decode<policy::Policy>(sys::encode(merged)) == merged);
}

void stream(const std::string& input) {
    gateway::Inspector inspector(443);
    const size_t cut = input.empty() ? 0 : static_cast<unsigned char>(input.back()) % input.size();
    inspector.feed(input.substr(0, cut));
    inspector.feed(input.substr(cut));
}

void http(std::string input) {
    require(gateway::FrameScrubber(gateway::Echoes{{"secret", "P"}}).feed(input).size() <= input.size());
    gateway::MessageParser parser(gateway::MessageParser::Kind::request);
    auto head = parser.take_head(input);
    if (!head) return;
    gateway::Echoes echoes;
    gateway::inject(*head, "PLACE", "secret", true, echoes);
    parser.take_body(input);
    parser.take_body(input);
}

void socks(const std::string& input) {
    const policy::Destination destination = gateway::parse_socks_request(input);
    require(destination.address || sys::is_made_of(destination.name, ".-"));
}

// The next hop must find one head in it, for the host that was judged.
void proxy(const std::string& input) {
    const gateway::ProxyRequest request(input);
    if (request.tunnel) return;
    const std::string head = request.next_head("");
    require(head.find("\r\n\r\n") == head.size() - 4 &&
            gateway::ProxyRequest(head).destination.text() == request.destination.text());
}

void docker(const std::string& input) {
    using namespace gateway::docker;
    static const std::unique_ptr<FakeHost> host = std::make_unique<FakeHost>();
    static const policy::Plan plan = host->plan();
    if (input.starts_with('/')) {
        const std::string target = parse_call("POST", input).target();
        require(parse_call("POST", target).target() == target);
    } else if (const Json request = Json::parse(input); sys::is_shallow(request)) {
        const Json body =
            judge_container(request, {*host, plan.layout, plan.restrictions, "ours", true}).body;
        require(body["HostConfig"]["NetworkMode"] == "none" && body["Labels"][session_label] == "ours");
    }
}

using Target = void (*)(const std::string&);

Target chosen() {
    using Text = const std::string&;
    const std::map<std::string, Target> targets{
        {"protocol", [](Text input) { sys::decode<chaperon::Request>(input); }},
        {"options", options},
        {"directives",
         [](Text input) { chaperon::check_script(input), chaperon::read_directives(input, "file", true); }},
        {"pbs",
         [](Text input) {
             const sys::Strings words =
                 chaperon::read_foreign_lines(input, "#", "file", true).value_or(sys::Strings{});
             input.ends_with('b') ? chaperon::translate_bsub(words)
                                  : chaperon::translate_pbs(words, chaperon::Options("sbatch"));
         }},
        {"reports",
         [](Text input) {
             chaperon::rows_in_scope(input, chaperon::Scope(chaperon::Context{}, {}), "~");
             for (const bool is_script : {true, false})
                 chaperon::unmask_stored_texts(input, {}, is_script, true);
         }},
        {"tag", tag},
        {"lists", lists},
        {"ticket", [](Text input) { policy::decode_session(input); }},
        {"ledger", [](Text input) { (void)chaperon::read_ledger(input).usage(1'000'000); }},
        {"shell", [](Text input) { config(policy::parse_shell, input); }},
        {"toml", [](Text input) { config(policy::parse_toml, input); }},
        {"rules", [](Text input) { policy::parse_network_rule(input); }},
        {"dns",
         [](Text input) {
             require(gateway::question_of(input).value_or(gateway::Question{}).end <= input.size());
         }},
        {"secrets",
         [](Text input) {
             sys::Strings known;
             for (const auto syntax : {policy::Syntax::shell, policy::Syntax::code, policy::Syntax::other})
                 policy::without_secrets(input, syntax, {}, known);
         }},
        {"git",
         [](Text input) {
             const auto yes = [](Text) { return true; };
             const std::string before = sys::before(input, '\0');
             held::with_changes(held::with_harmless_changes(before, sys::after(input, '\0'), {yes, yes}),
                                before, input);
         }},
        {"remote",
         [](Text input) {
             if (const auto remote = policy::GitRemote::parse(input))
                 require(sys::is_made_of(remote->url(), "-./~+@=,:") && remote->url()[0] != '-');
         }},
        {"limits",
         [](Text input) {
             policy::check_request(sys::before(input, '\0'));
             policy::covers_request({sys::before(input, '\0')}, "GET", "a", sys::after(input, '\0'));
         }},
        {"login", [](Text input) { policy::with_placeholders(input, {{.keys = {"/a/0", "/b"}}}); }},
        {"syn", [](Text input) { require(sys::tcp_header_in(input, true).size() % 4 == 0); }},
        {"edit", [](Text input) { policy::with_entry(input, "f", "readonly_mounts", "/new"); }},
        {"request", [](Text input) { policy::host_target(sys::decode<policy::Request>(input).target); }},
        {"dockerfile", [](Text input) { (void)gateway::docker::Dockerfile(input, {}, "").images(); }},
        {"acp", acp},
        {"editor", editor},
        {"telegram", [](Text input) { channel::read_telegram_updates(input, "5"); }},
        {"hello", stream},
        {"http", [](Text input) { http(input); }},
        {"socks", socks},
        {"proxy", proxy},
        {"docker", docker},
    };
    return targets.at(sys::lookup(sys::current_environment(), "FUZZ_TARGET"));
}

} // namespace

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    static const Target target = chosen();
    try {
        target({data, size});
    } catch (const std::runtime_error&) {
        return 0;
    } catch (const nlohmann::json::exception&) {
        return 0;
    }
    return 0;
}
