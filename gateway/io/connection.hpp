// A Connection carries HTTP, in the clear or in TLS. One task may read while another writes.
#pragma once

#include "gateway/io/io.hpp"
#include "gateway/io/message.hpp"
#include "gateway/io/tls.hpp"

namespace gateway {

class Connection {
public:
    explicit Connection(Socket connected) : socket(std::move(connected)) {}

    Task<> start_tls(Tls tls);

    // Adds to `unread`. False at the end.
    Task<bool> fill(Duration timeout = {});
    Task<Head> read_head(MessageParser& parser, Duration timeout = {});
    // What there is of the body, once there is any or the parser is done.
    Task<std::string> read_body(MessageParser& parser, Duration timeout = {});
    Task<std::string> read_whole_body(MessageParser& parser, size_t limit, Duration timeout = {});

    Task<> write(std::string bytes);
    // Says that no more will be written.
    void finish();
    // Sends a last message, and closes without a reset, which could make the peer discard that.
    Task<> send_and_close(std::string message);

    // Sends a request, with BODY, as the only one on this connection.
    Task<> ask(Head request, const std::string& body);

    Socket socket;
    std::string unread;

private:
    // After a call of OpenSSL's that did not succeed. False at the end of the stream.
    Task<bool> wait_for_tls(int result, Duration timeout);

    Tls tls_;
};

} // namespace gateway
