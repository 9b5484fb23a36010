#include "gateway/filter/dialler.hpp"

#include "audit/log.hpp"
#include "gateway/io/message.hpp"

namespace gateway {
namespace {

constexpr Duration timeout{60'000}, time_before_next_address{30'000};
constexpr std::string_view private_ranges =
    "127.0.0.0/8 ::1 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7";
constexpr std::string_view local_ranges = "0.0.0.0/8 :: 100.64.0.0/10 169.254.0.0/16 fe80::/10";

Task<std::vector<sys::IpAddress>> look_up(std::string name) {
    std::vector<sys::IpAddress> addresses;
    const std::function<void()> work = [&] { addresses = sys::look_up(name); };
    co_await off_thread(work);
    co_return addresses;
}

Task<Socket> connect_to_first(std::vector<sys::IpAddress> addresses, std::uint16_t port, std::string name) {
    std::string failure = "there is no address for " + name;
    int code = 0;
    for (const auto& address : addresses) {
        try {
            Socket socket(sys::ip_socket(address.family(), SOCK_STREAM));
            const sys::IpEndpoint endpoint{address, port};
            co_await socket.connect(endpoint,
                                    &address == &addresses.back() ? Duration{} : time_before_next_address);
            co_return socket;
        } catch (const std::exception& error) {
            failure = error.what();
            code = errno_of(error);
        }
    }
    audit::log(audit::Level::warn, failure);
    throw sys::Error(failure, code);
}

// ENTRY is a domain or a range, as in no_proxy.
bool covers(const std::string& entry, const policy::Destination& destination) {
    const std::string domain =
        policy::plain_name(entry.substr(std::min(entry.find_first_not_of("*."), entry.size())));
    if (entry == "*" || (!domain.empty() && ("." + destination.name).ends_with("." + domain))) return true;
    if (!destination.address || !sys::IpAddress::parse(sys::before(entry, '/'))) return false;
    const policy::NetworkRule range = policy::parse_network_rule(entry).at(0);
    return destination.address->masked(range.bits) == range.address;
}

} // namespace

Dialler::Dialler(const policy::Policy& policy, const Judge& judge)
    : judge_(judge), bypass_(sys::words(private_ranges)) {
    if (const std::string& url = policy.text("network_upstream_proxy"); !url.empty())
        proxy_ = policy::parse_upstream_proxy(url);
    sys::append(bypass_, policy.texts("network_upstream_bypass"));
}

bool Dialler::goes_through_proxy(const policy::Destination& destination) const {
    return proxy_ && std::ranges::none_of(
                         bypass_, [&](const std::string& entry) { return covers(entry, destination); });
}

Task<std::vector<sys::IpAddress>> Dialler::addresses_of(policy::Destination destination) {
    if (destination.address) co_return std::vector{*destination.address};
    co_return co_await look_up(destination.name);
}

// A name with one denied address is denied whole, since the site's proxy might choose that one.
Task<std::vector<sys::IpAddress>> Dialler::allowed_addresses(policy::Destination destination) const {
    std::vector<sys::IpAddress> addresses = co_await addresses_of(destination);
    for (const auto& address : addresses) judge_.check({destination.name, address, destination.port});
    co_return addresses;
}

Task<bool> Dialler::is_site_proxy(sys::IpEndpoint endpoint) const {
    if (!proxy_ || endpoint.port != proxy_->port) co_return false;
    const std::vector<sys::IpAddress> addresses = co_await look_up(proxy_->host);
    co_return sys::contains(addresses, endpoint.address);
}

Task<Dialler::Outbound> Dialler::dial(policy::Destination destination, bool forwarded) const {
    judge_.check(destination);
    const std::vector<sys::IpAddress> addresses = co_await allowed_addresses(destination);
    for (const auto& address : addresses) {
        const sys::IpEndpoint endpoint{address, destination.port};
        const bool is_proxy = co_await is_site_proxy(endpoint);
        if (is_proxy)
            deny(destination,
                 "the built-in rule for the site's proxy, which would lead past the other rules");
    }
    co_return co_await connect(destination, addresses, forwarded);
}

Task<Dialler::Outbound> Dialler::dial_for_itself(policy::Destination destination, bool allow_private) const {
    const std::string host = destination.address ? destination.address->text() : destination.name;
    const std::vector<sys::IpAddress> addresses = co_await look_up(host);
    for (const auto& address : addresses)
        for (const auto& range : sys::words(sys::cat(private_ranges, " ", local_ranges)))
            if (!allow_private && covers(range, {"", address, destination.port}))
                sys::fail(host, " has the private address ", address.text(),
                          "; set oauth.allow_private if that is meant");
    co_return co_await connect(destination, addresses, false);
}

Task<Dialler::Outbound> Dialler::connect(policy::Destination destination,
                                         std::vector<sys::IpAddress> addresses, bool forwarded) const {
    if (!addresses.empty()) destination.address = addresses[0];
    audit::log(audit::Level::debug, "connecting to " + destination.text());
    if (goes_through_proxy(destination)) co_return co_await dial_proxy(destination, forwarded);
    Socket socket = co_await connect_to_first(addresses, destination.port, destination.name);
    if (addresses.size() > 1)
        destination.address = sys::peer_endpoint(socket.get()).value_or(sys::IpEndpoint{}).address;
    co_return Outbound{std::move(socket), destination, std::nullopt};
}

Task<Dialler::Outbound> Dialler::dial_proxy(policy::Destination destination, bool forwarded) const {
    const policy::UpstreamProxy proxy = proxy_.value_or(policy::UpstreamProxy{});
    const std::vector<sys::IpAddress> addresses = co_await look_up(proxy.host);
    Socket socket = co_await connect_to_first(addresses, proxy.port, proxy.host);
    const std::string login =
        proxy.credentials.empty() ? "" : "Basic " + sys::to_padded_base64(proxy.credentials);
    if (forwarded) co_return Outbound{std::move(socket), destination, login};

    const std::string target =
        destination.name.empty() ? destination.text() : sys::cat(destination.name, ":", destination.port);
    Head request{"CONNECT", target};
    request.set("Host", target);
    if (!login.empty()) request.set("Proxy-Authorization", login);
    co_await socket.write(request.text());
    const std::string response = co_await socket.read_head(timeout);
    const std::string status = sys::before(response, '\r');
    if (const sys::Strings words = sys::words(status); words.size() < 2 || !words[1].starts_with('2')) {
        const std::string message = sys::cat("the site's proxy refused ", target, ": ", status);
        audit::log(audit::Level::warn, message);
        sys::fail(message);
    }
    co_return Outbound{std::move(socket), destination, std::nullopt, false, true, !destination.name.empty()};
}

} // namespace gateway
