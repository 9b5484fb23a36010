// The agents' logins that stay outside. The agent inside decides when to refresh or to log in, as it always
// does. The gateway makes that request for it, saves the tokens in the real file, and answers with
// placeholders.
#pragma once

#include "gateway/credentials/login_file.hpp"
#include "gateway/credentials/secrets.hpp"

#include <list>

namespace gateway {

class Logins {
public:
    Logins(const std::vector<policy::Login>& logins, const Dialler& dialler, TlsContexts& tls);

    // Each SERVER is as policy::is_among takes it. This returns what to call if that answers 401.
    std::function<void()> inject(Head& request, const std::string& server, Echoes& echoes);

    // Whether the answer may hold a new secret, so that the request must go through exchange().
    [[nodiscard]] bool may_issue_secret(const Head& request, const std::string& server);
    Task<Response> exchange(Head request, std::string body, std::string server);
    // Waits for those under way, whose new tokens would otherwise be lost.
    [[nodiscard]] Task<> await_exchanges() const;

private:
    LoginFile* file_for(const Head& request, const std::string& server);
    Task<Response> make_key(LoginFile& file, Head request, std::string body);
    Task<Response> get_tokens(LoginFile& file, Head request, std::string body);

    std::list<LoginFile> files_;
    const Dialler& dialler_;
    TlsContexts& tls_;
    size_t exchanges_ = 0;
};

} // namespace gateway
