#include "sandbox/granter/requests.hpp"

#include "audit/audit.hpp"
#include "sys/clock.hpp"

namespace sandbox {
namespace {

using Kind = policy::Request::Kind;
constexpr size_t max_connections = 256, max_waiting = 20, max_recent = 100, max_in_session = 500;
constexpr std::chrono::minutes recent_time{5};
constexpr std::chrono::seconds time_to_send{10};

// Where a link of the host's leads is told only with the grant.
std::string in_agents_words(const std::string& text, const policy::Target& target, const std::string& asked) {
    return target.is_host ? text : sys::replace_all(text, target.text, asked);
}

// The socket does not block, and the agent may have closed it.
void reply(sys::Fd& socket, const policy::Reply& answer, const std::vector<int>& fds = {}) {
    sys::error_of([&] { sys::send(socket.get(), answer, fds); });
    socket.close();
}

} // namespace

// The listener comes last, so that a flood of connections keeps no request from being read.
std::vector<sys::Watch> Requests::watches() {
    std::erase_if(connections_, [](const Connection& it) { return !it.socket; });
    std::vector<sys::Watch> all;
    for (auto& connection : connections_)
        all.push_back({connection.socket.get(), [this, &connection] { read(connection); }});
    all.push_back({listener_, [this] { accept(); }});
    return all;
}

void Requests::accept() {
    sys::Fd socket(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket && connections_.size() < max_connections)
        connections_.push_back({std::move(socket), std::chrono::steady_clock::now() + time_to_send});
    else
        reply(socket, {false, "too many programs are waiting for an answer"});
}

void Requests::read(Connection& connection) {
    std::string bytes(policy::max_request_size, '\0');
    const ssize_t size = recv(connection.socket.get(), bytes.data(), bytes.size(), 0);
    if (size <= 0 || !connection.file.empty()) {
        leave(connection, "was withdrawn");
        return;
    }
    bytes.resize(static_cast<size_t>(size));
    if (const std::string error =
            sys::error_of([&] { take(connection, sys::decode<policy::Request>(bytes)); });
        !error.empty())
        reply(connection.socket, {false, error});
}

void Requests::take(Connection& connection, const policy::Request& request) {
    if (request.kind == Kind::rules) {
        const sys::Fd rules =
            grants_.has_changed() ? sys::memory_file("rules", sys::encode(grants_.rules())) : sys::Fd();
        reply(connection.socket, {}, rules ? std::vector{rules.get()} : std::vector<int>{});
        return;
    }
    const Time now = std::chrono::steady_clock::now();
    connection.deadline = now + std::chrono::seconds(std::min(request.seconds, policy::max_request_seconds));
    for (const auto& [name, waiting] : waiting_)
        if (waiting.asked == request.target && waiting.target.write == request.write) connection.file = name;
    if (!connection.file.empty()) return;

    while (!recent_.empty() && recent_.front() + recent_time < now) recent_.pop_front();
    if (recent_.size() >= max_recent)
        sys::fail("too many requests: the limit is ", max_recent, " in ", recent_time.count(), " minutes");
    recent_.push_back(now);
    calls_.catch_up();
    auto [refusal, is_granted, examined] = grants_.examine(request);
    if (is_granted) {
        reply(connection.socket, {true, examined.target.describe() + " is granted already"});
        return;
    }
    examined.why = sys::join(sys::words(request.why.substr(0, policy::max_reason_size)), " ");
    const std::string subject = refusal.empty() ? examined.target.text : request.target;
    audit::record(audit::Event::request, subject,
                  sys::cat(refusal.empty() ? examined.target.describe() : subject, " is requested",
                           examined.why.empty() ? "" : ": ", examined.why));
    if (refusal.empty())
        refusal =
            sys::error_of([&, &ready = examined] { connection.file = file(request, std::move(ready)); });
    if (refusal.empty()) return;
    audit::record(audit::Event::request_denial, subject, refusal);
    sys::fail(refusal);
}

std::string Requests::file(const policy::Request& request, mailbox::Request examined) {
    for (const auto& [name, waiting] : waiting_)
        if (waiting.target.text == examined.target.text && waiting.target.write == examined.target.write)
            return name;
    const std::string sandbox = calls_.announce();
    if (waiting_.size() >= max_waiting ||
        mailbox_.names(sys::before(sandbox, '.'), ".request").size() >= max_in_session)
        sys::fail("too many requests are waiting; ask again when those have been answered");
    examined.asked = request.target;
    examined.time = sys::seconds_now();
    std::string name = sys::cat(sandbox, ".", ++count_, ".request");
    mailbox_.put(name, sys::encode(examined));
    waiting_[name] = std::move(examined);
    calls_.ring();
    return name;
}

void Requests::leave(Connection& connection, const std::string& reason) {
    const std::string name = std::exchange(connection.file, {});
    const auto found = waiting_.find(name);
    const std::string text =
        found == waiting_.end() ? "no request came" : sys::cat(found->second.target.describe(), " ", reason);
    const std::string told =
        found == waiting_.end() ? text : in_agents_words(text, found->second.target, found->second.asked);
    if (found != waiting_.end() && std::ranges::count(connections_, name, &Connection::file) == 0) {
        audit::record(audit::Event::request_denial, found->second.target.text, text);
        mailbox_.remove(name);
        waiting_.erase(found);
    }
    reply(connection.socket, {false, told});
}

void Requests::answer(const mailbox::Decision& decision, const mailbox::Result& result) {
    const bool is_allowed = decision.kind == mailbox::Decision::Kind::allow && result.is_done;
    std::erase_if(waiting_, [&](const auto& entry) {
        const policy::Target& target = entry.second.target;
        const bool is_covered = decision.target.covers(target);
        policy::Reply answer{is_allowed &&
                                 (target.is_host ? is_covered : policy::is_granted(grants_.rules(), target)),
                             result.text};
        if (!answer.granted && !is_covered) return false;
        if (is_allowed && !answer.granted) answer.text = "only " + answer.text;
        if (!is_allowed) answer.text = in_agents_words(answer.text, target, entry.second.asked);
        if (result.needs_launch)
            answer.text += decision.is_saved
                               ? "; it is saved for the next launch"
                               : "; `agent-sandbox allow --save` outside grants it from the next launch on";
        mailbox_.remove(entry.first);
        for (auto& connection : connections_)
            if (connection.file == entry.first) reply(connection.socket, answer);
        return true;
    });
}

std::optional<Requests::Time> Requests::expire(Time now) {
    std::optional<Time> next;
    for (auto& connection : connections_)
        if (connection.socket && connection.deadline <= now)
            leave(connection,
                  "got no answer in time; the user sees requests with `agent-sandbox requests` outside");
        else if (connection.socket)
            next = std::min(next.value_or(Time::max()), connection.deadline);
    return next;
}

} // namespace sandbox
