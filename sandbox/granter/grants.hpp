// What a running sandbox has been granted so far, and the carrying out of one more decision.
#pragma once

#include "mailbox/mailbox.hpp"
#include "policy/wire/request.hpp"
#include "sandbox/granter/granter.hpp"

namespace sandbox {

class Grants {
public:
    explicit Grants(const Served& served) : served_(served), session_(served.session) {}

    // A request as the user is to see it.
    struct Examined {
        std::string refusal; // by a rule
        bool is_granted = false;
        mailbox::Request request;
    };
    [[nodiscard]] Examined examine(const policy::Request& request);
    mailbox::Result apply(const mailbox::Decision& decision, unsigned long number);

    [[nodiscard]] bool has_changed() const { return session_.last_decision != served_.session.last_decision; }
    [[nodiscard]] policy::Rules& rules();
    // For the supervisor, whose services are to follow.
    [[nodiscard]] Order order();
    // For the ports on the host's loopback that have been granted since the last call.
    [[nodiscard]] std::vector<sys::Fd> take_listeners() { return std::exchange(listeners_, {}); }
    [[nodiscard]] const policy::Session& session() const { return session_; }

private:
    [[nodiscard]] Examined examine_host(const std::string& asked);
    [[nodiscard]] Examined examine_path(const std::string& asked, bool write);
    [[nodiscard]] Examined examine_repository(const std::string& asked, bool write);
    void allow_host(const policy::Target& target);
    mailbox::Result allow_path(const policy::Target& target);

    const Served& served_;
    policy::Session session_;
    std::optional<policy::Rules> rules_;
    sys::Strings open_loopback_ = served_.plan.network.loopback;
    std::vector<sys::Fd> listeners_;
};

} // namespace sandbox
