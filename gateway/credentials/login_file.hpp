// An agent's real login file, which the agent outside and the gateways of other sessions use too.
#pragma once

#include "gateway/io/io.hpp"
#include "policy/model/login.hpp"

#include <memory>

namespace gateway {

class LoginFile {
public:
    explicit LoginFile(const policy::Login& rules) : login(rules) {}

    // An empty object if it is missing. It is read again once it has changed, or after forget().
    const sys::Json& read();
    // An NFS client may not see a change until it opens the file.
    void forget() { stamp_.clear(); }
    // Sets the members that CHANGES names by JSON pointers.
    void write(const sys::Json& changes);

    // A server may accept each refresh token only once, so those who refresh take turns. The turn lasts as
    // long as the result.
    [[nodiscard]] Task<std::shared_ptr<void>> await_turn() const;

    const policy::Login& login;
    std::string refused; // the access token to which a server last answered 401

private:
    std::string stamp_;
    std::shared_ptr<sys::Json> content_;
};

} // namespace gateway
